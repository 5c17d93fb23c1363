"""How and where our programs are compiled and run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax

from racefit.errors import InputError
import os, json

CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512} | json.loads(os.environ.get("XO", "{}"))


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function, compiler_options=CPU_OPTIONS)


@contextmanager
def on_device(name: str) -> Iterator[None]:
    try:
        device = jax.devices(name)[0]
    except RuntimeError:
        raise InputError(f"JAX finds no device '{name}'. Use 'cpu', or install JAX for your GPU and use 'gpu'.") from None
    with jax.default_device(device):
        yield
