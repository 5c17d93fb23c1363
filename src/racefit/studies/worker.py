"""What runs on a Dask worker. It imports little, since the scheduler must import it too."""

import os
import pickle
import sys
import threading
import zlib
from functools import lru_cache
from typing import Any

import racefit

QUIET = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}
"""Dask's settings for our own cluster: no web pages, and no CPU spent on watching itself."""


def packed(job: Any) -> bytes:
    import cloudpickle  # type: ignore[import-untyped]

    return zlib.compress(cloudpickle.dumps(job), 1)


@lru_cache(maxsize=8)
def _unpacked(job: bytes) -> Any:
    """Unpacking a user's own race again would make new functions, which JAX would compile again."""
    return pickle.loads(zlib.decompress(job))


def run_replicate(job: bytes, run: int, version: str) -> Any:
    if racefit.__version__ != version:
        raise RuntimeError(f"a worker has racefit {racefit.__version__}. Install {version} there")
    return _unpacked(job).replicate(run)


def _end_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)


def serve() -> None:
    """Be a worker of the local cluster that the parent describes on stdin, for as long as the parent lives."""
    import asyncio
    import logging

    import dask.config
    from distributed import Worker

    address, security, folder = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    dask.config.set(QUIET)
    logging.getLogger("distributed").setLevel(logging.ERROR)

    async def work() -> None:
        place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": folder}
        async with Worker(address, nthreads=1, memory_limit=0, security=security, protocol="tls", **place) as worker:
            await worker.finished()

    asyncio.run(work())
