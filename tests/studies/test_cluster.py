"""Real schedulers and worker processes, on loopback."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import racefit
from tests.studies.examples import LNR, LNR_VALUES, RECOVERY

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
# It has no __main__ guard, and calls from a running event loop as a notebook does.
SCRIPT = """
import asyncio, multiprocessing, sys
import racefit
from tests.studies.examples import LNR, LNR_VALUES, RECOVERY

print("started")
multiprocessing.set_start_method("spawn")

async def cell():
    racefit.recover(LNR, LNR_VALUES, runs=8, **RECOVERY, workers=1, folder=sys.argv[1], report=False)

asyncio.run(cell())
"""


def until(condition, seconds=180):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "gave up waiting"
        time.sleep(0.02)
    return found


@pytest.fixture
def two_workers(tmp_path):
    """Each works in an empty folder of its own."""
    with LocalCluster(n_workers=0, **LOOPBACK, scheduler_kwargs={"dashboard": False}, silence_logs=50) as cluster:
        processes = {}
        for name in ("first", "second"):
            (tmp_path / name).mkdir()
            command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--name", name]
            command += ["--nthreads", "1", "--no-nanny", "--no-dashboard"]
            command += ["--host", LOOPBACK["host"], "--dashboard-address", LOOPBACK["dashboard_address"]]
            processes[name] = subprocess.Popen(command, cwd=tmp_path / name, stderr=subprocess.DEVNULL)
        try:
            with Client(cluster, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=120)
                yield client, processes
        finally:
            for process in processes.values():
                process.kill()
                process.wait()


def test_a_killed_workers_replicate_is_run_again(recovery, two_workers, tmp_path):
    client, processes = two_workers
    options = {"scheduler": client.scheduler.address, "folder": tmp_path / "study", "report": False}
    with ThreadPoolExecutor(1) as pool:
        study = pool.submit(racefit.recover, LNR, LNR_VALUES, runs=8, **RECOVERY, **options)
        until(lambda: all(client.processing().values()))
        processes["first"].kill()
        study = study.result(timeout=300)
    assert any(
        event["action"] == "remove-worker" and event["processing-tasks"] for _, event in client.get_events("all")
    )
    pd.testing.assert_frame_equal(study.estimates, recovery.estimates, check_exact=True)
    assert not [path for name in processes for path in (tmp_path / name).iterdir()]


def test_the_local_cluster_serves_a_plain_script_and_survives_deaths(recovery, recovery_folder, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}

    def start():
        return psutil.Popen(
            [sys.executable, "script.py", "study"], cwd=tmp_path, env=environment, stdout=subprocess.PIPE
        )

    script = start()
    try:
        until(lambda: list(tmp_path.glob("study/.replicates/*-1.json")))
        (worker,) = script.children()
        sockets = [socket for process in (script, worker) for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        script.kill()
        script.communicate()
        until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
        assert not (tmp_path / "study" / "recovery.csv").exists()

        script = start()
        until(script.children)[0].kill()
        assert script.communicate(timeout=300)[0].split() == [b"started"]
    finally:
        if script.poll() is None:
            script.kill()
    assert script.returncode == 0
    for name in ("recovery.csv", "estimates.csv", "replicates.csv"):
        assert (tmp_path / "study" / name).read_bytes() == (recovery_folder / name).read_bytes()


def test_a_lost_scheduler_ends_the_study_with_a_message(tmp_path):
    with LocalCluster(n_workers=0, **LOOPBACK, scheduler_kwargs={"dashboard": False}, silence_logs=50) as cluster:
        file = tmp_path / "scheduler.json"
        file.write_text(json.dumps({"address": cluster.scheduler_address}))
        study = ThreadPoolExecutor(1).submit(racefit.recover, LNR, LNR_VALUES, **RECOVERY, scheduler=file)
        until(lambda: len(cluster.scheduler.tasks) == 2)
    with pytest.raises(OSError, match="scheduler was lost"):
        study.result(timeout=120)
