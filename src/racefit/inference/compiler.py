"""How and where our programs are compiled and run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
from platformdirs import user_cache_path

from racefit.errors import InputError
import os, json

CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512} | json.loads(os.environ.get("XO", "{}"))


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function, compiler_options=CPU_OPTIONS)


def keep_compiled_programs() -> None:
    """Use JAX's persistent cache, in the user's cache folder unless JAX has been given another."""
    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", str(user_cache_path("racefit") / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@contextmanager
def on_device(name: str) -> Iterator[None]:
    try:
        device = jax.devices(name)[0]
    except RuntimeError:
        raise InputError(f"JAX finds no device '{name}'. Use 'cpu', or install JAX for your GPU and use 'gpu'.") from None
    with jax.default_device(device):
        yield
