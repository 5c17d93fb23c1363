"""Running replicates on Dask: on a cluster of our own, or on the user's."""

import logging
import os
import pickle
import subprocess
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask.config
from distributed import Client, KilledWorker, LocalCluster, wait
from distributed.system import MEMORY_LIMIT

import racefit
from racefit.errors import InputError
from racefit.inference.resources import usable_cores
from racefit.studies.jobs import Job, Replicate, failure
from racefit.studies.worker import QUIET, packed, run_replicate

BYTES_PER_WORKER = 1_500_000_000
RESTARTS_PER_WORKER = 8
SECONDS_TO_CONNECT = 10
SECONDS_BETWEEN_LOOKS = 1
WORKER_PROGRAM = "import racefit.cli.process as p, racefit.studies.worker as w; p.prepare_process(); w.serve()"


class LocalWorkers:
    """Fresh interpreters, which unlike those of multiprocessing do not run the user's script again."""

    def __init__(self, cluster: LocalCluster, folder: str, count: int) -> None:
        self._greeting = pickle.dumps((cluster.scheduler_address, cluster.security, folder))
        self._count, self._starts_left = count, count * (1 + RESTARTS_PER_WORKER)
        self._processes: list[subprocess.Popen[bytes]] = []

    def replace_lost(self) -> None:
        for process in [process for process in self._processes if process.poll() is not None]:
            process.communicate()
            self._processes.remove(process)
        while len(self._processes) < self._count and self._starts_left:
            self._starts_left -= 1
            self._start()
        if not self._processes:
            raise ChildProcessError("The workers keep dying, perhaps for lack of memory. Try fewer workers")

    def _start(self) -> None:
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", WORKER_PROGRAM],
            stdin=subprocess.PIPE,
            # A worker has one core, so XLA needs one thread. On a GPU, each would claim most of the memory.
            env={**os.environ, "PYTHONPATH": search_path, "PJRT_NPROC": "1", "JAX_PLATFORMS": "cpu"},
            start_new_session=True,  # Ctrl-C is for the parent, which then stops them.
        )
        self._processes.append(process)
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(self._greeting)
            process.stdin.flush()

    def stop(self) -> None:
        for process in self._processes:
            process.kill()
            process.communicate()


def usual_workers() -> int:
    return max(min(usable_cores(), int(MEMORY_LIMIT // BYTES_PER_WORKER)), 1)


@contextmanager
def _own_cluster(count: int) -> Iterator[tuple[Client, Callable[[], None]]]:
    """On loopback only, and under a throwaway key: whoever reaches a Dask scheduler can run code through it."""
    with (
        dask.config.set(QUIET),
        TemporaryDirectory(prefix="racefit-") as folder,
        LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=0,
            host="127.0.0.1",
            security=True,
            protocol="tls",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        ExitStack() as stack,
    ):
        workers = LocalWorkers(cluster, folder, count)
        stack.callback(workers.stop)
        with Client(cluster, set_as_default=False) as client:  # type: ignore[no-untyped-call]
            yield client, workers.replace_lost


@contextmanager
def _users_cluster(scheduler: Any) -> Iterator[tuple[Client, Callable[[], None]]]:
    if isinstance(scheduler, Client):
        yield scheduler, lambda: None
        return
    is_file = isinstance(scheduler, str | Path) and Path(scheduler).is_file()
    if not is_file and isinstance(scheduler, str | Path) and ":" not in str(scheduler):
        raise InputError(f"'{scheduler}' is neither a scheduler file nor an address such as tcp://host:8786.")
    place = {"scheduler_file": str(scheduler)} if is_file else {"address": scheduler}
    try:
        client = Client(**place, timeout=SECONDS_TO_CONNECT, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at '{scheduler}': {error}") from None
    with client:
        yield client, lambda: None


def _outcome(future: Any) -> Replicate:
    if future.status == "cancelled":
        raise ConnectionError("The Dask scheduler was lost, or cancelled the study")
    try:
        return future.result()  # type: ignore[no-any-return]
    except KilledWorker:
        return failure("every worker that tried it died, perhaps for lack of memory")
    except Exception as error:  # Jobs catch their own errors, so this one would befall every replicate.
        raise ChildProcessError(f"A worker cannot run the study ({type(error).__name__}: {error})") from error


def run_on_dask(
    tasks: Sequence[tuple[Job, int]], scheduler: Any, workers: int | None, waiting: Callable[[], None]
) -> Iterator[tuple[Job, int, Replicate]]:
    """Replicates as they finish. Each needs nothing but its job, so Dask can run a lost worker's again."""
    count = min(workers or usual_workers(), len(tasks))
    left, pack = deque(tasks), lru_cache(maxsize=1)(packed)
    running: dict[Any, tuple[Job, int]] = {}
    with _own_cluster(count) if scheduler is None else _users_cluster(scheduler) as (client, replace_lost):
        try:
            while left or running:
                replace_lost()
                threads = sum(client.nthreads().values())  # type: ignore[no-untyped-call]
                if not threads:
                    waiting()
                # Few at a time, so that a death casts suspicion on few, and late workers get their share.
                while left and len(running) < max(threads, 1) + (scheduler is not None):
                    job, run = left.popleft()
                    with warnings.catch_warnings():
                        warnings.filterwarnings("ignore", "Sending large graph")
                        future = client.submit(run_replicate, pack(job), run, racefit.__version__, pure=False)
                    running[future] = job, run
                with suppress(TimeoutError, CancelledError), client.as_current():
                    wait(list(running), SECONDS_BETWEEN_LOOKS, "FIRST_COMPLETED")  # type: ignore[no-untyped-call]
                for future in [future for future in running if future.done()]:
                    yield *running.pop(future), _outcome(future)
        finally:
            for future in running:
                future.release()
