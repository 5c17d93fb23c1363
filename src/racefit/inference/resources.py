"""Spreading chains over the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import jax
from threadpoolctl import ThreadpoolController

from racefit.inference.compiler import CONFIG
from racefit.inference.sampler import ForEachChain, Result


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (JAX's LAPACK, which must be loaded to be found)

    return ThreadpoolController()


@contextmanager
def chain_threads(chains: int) -> Iterator[ForEachChain]:
    """Compiled code releases the GIL, so threads suffice. BLAS's own would only spin on matrices this small."""
    device = CONFIG.jax_default_device

    with ThreadPoolExecutor(min(chains, usable_cores())) as pool, _libraries().limit(limits=1, user_api="blas"):

        def each(function: Callable[[int], Result], numbers: Iterable[int], /) -> list[Result]:
            def on_device(number: int) -> Result:
                with jax.default_device(device):
                    return function(number)

            return list(pool.map(on_device, numbers))

        yield each
