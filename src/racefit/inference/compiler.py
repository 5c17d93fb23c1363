"""How and where our programs are compiled and run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import field
from typing import Any

import jax
from platformdirs import user_cache_path

from racefit.errors import InputError

CONFIG: Any = jax.config
LARGE = 8000
"""From this many nodes in a likelihood, faster code is worth compiling twice as long."""
_WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
_QUICK = {"xla_backend_optimization_level": 1, "xla_cpu_parallel_codegen_split_count": 1}
if jax.__version_info__ < (0, 11):
    _QUICK["xla_cpu_use_fusion_emitters"] = False


def static() -> Any:
    """Marks a field that is part of the compiled program. All others are its arguments, so new data reuse it."""
    return field(metadata={"static": True})


def compiled(function: Callable[..., Any], large: bool = False) -> Callable[..., Any]:
    return jax.jit(function, compiler_options=_WIDE_VECTORS if large else _WIDE_VECTORS | _QUICK)


def keep_compiled_programs() -> None:
    """Use JAX's persistent cache, in the user's cache folder unless JAX has been given another."""
    if CONFIG.jax_compilation_cache_dir is None:
        CONFIG.update("jax_compilation_cache_dir", str(user_cache_path("racefit") / "jax"))
    CONFIG.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@contextmanager
def on_device(name: str) -> Iterator[None]:
    try:
        device = jax.devices(name)[0]
    except RuntimeError:
        raise InputError(
            f"JAX finds no device '{name}'. Use 'cpu', or install JAX for your GPU and use 'gpu'."
        ) from None
    with jax.default_device(device):
        yield
