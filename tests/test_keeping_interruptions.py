"""Fits that are really killed, or really run out of disk, and then repeated."""

import os
import shutil
import signal

import numpy as np
import pytest

import racefit
from racefit.inference import checkpoint
from racefit.inference.checkpoint import Checkpoint, DamagedCheckpointError, Snapshot
from racefit.results.folder import CHECKPOINT
from tests.keeping import PATIENCE, contents, run, run_here, start_until
from tests.keeping import study as study
from tests.keeping import unbroken as unbroken

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def stop(process, name):
    process.send_signal(getattr(signal, name))
    process.wait(PATIENCE)
    errors = process.communicate()[1]
    assert process.returncode == -getattr(signal, name)
    return errors


def assert_same_fit(folder, unbroken):
    np.testing.assert_array_equal(racefit.load(folder).run.draws, racefit.load(unbroken).run.draws)
    assert sorted(contents(folder)) == ["cells.csv", "fit.nc", "summary.csv"]
    for table in ("summary.csv", "cells.csv"):
        assert (folder / table).read_bytes() == (unbroken / table).read_bytes()


@pytest.fixture(scope="module")
def killed(study, unbroken, tmp_path_factory):
    """The folder of a run that was killed half way through writing a checkpoint, in sampling."""
    folder = tmp_path_factory.mktemp("killed")
    stop(start_until("wait in a checkpoint", *study.command(folder)), "SIGKILL")
    return folder


@posix
@pytest.mark.parametrize(
    ("name", "moment"), [("SIGINT", "warm-up"), ("SIGKILL", "warm-up"), ("SIGTERM", "sampling"), ("SIGINT", "saving")]
)
def test_a_stopped_fit_resumes_to_the_same_draws(study, unbroken, tmp_path, name, moment):
    process = start_until(f"wait in {moment}", *study.command(tmp_path))
    try:
        with pytest.raises(racefit.InputError, match="Another run is writing"):
            run_here(*study.command(tmp_path, "--overwrite"))
    finally:
        errors = stop(process, name)
    assert "Traceback" not in errors
    assert ("Repeat the command to resume" in errors) == (name != "SIGKILL")
    with pytest.raises(racefit.InputError, match="unfinished"):
        racefit.load(tmp_path)

    again = run_here(*study.command(tmp_path)).stderr
    assert "Resuming from the checkpoint" in again
    assert ("Warming up" in again) == (moment == "warm-up")
    assert_same_fit(tmp_path, unbroken)


@posix
def test_a_new_process_resumes_after_a_kill_inside_a_checkpoint(study, unbroken, killed, tmp_path):
    folder = shutil.copytree(killed, tmp_path / "moved")
    again = run(*study.command(folder))
    assert again.returncode == 3
    assert "Resuming from the checkpoint" in again.stderr
    assert "Warming up" not in again.stderr
    assert_same_fit(folder, unbroken)


@posix
@pytest.mark.parametrize("moment", ["sampling", "saving"])
def test_a_full_disk_costs_neither_the_old_fit_nor_the_new_run(study, unbroken, tmp_path, moment):
    run_here(*study.command(tmp_path, "--prior-only"))
    old = contents(tmp_path)
    failed = run(*study.command(tmp_path, "--overwrite"), trap=f"fill in {moment}")
    assert failed.returncode == 1
    assert "Traceback" not in failed.stderr
    assert failed.stderr.splitlines()[-1].startswith(f"Error: {tmp_path}")
    assert {name: file for name, file in contents(tmp_path).items() if not name.startswith(CHECKPOINT)} == old

    assert "already holds" in run_here(*study.command(tmp_path, "--prior-only")).stderr
    assert "Resuming from the checkpoint" in run_here(*study.command(tmp_path, "--overwrite")).stderr
    assert_same_fit(tmp_path, unbroken)


@posix
def test_an_interrupted_extension_equals_an_unbroken_one(study, unbroken, tmp_path):
    broken, whole = (shutil.copytree(unbroken, tmp_path / name) for name in ("broken", "whole"))
    run_here(*study.command(whole, "--draws", 200))
    stop(start_until("wait in sampling", *study.command(broken, "--draws", 200)), "SIGKILL")
    np.testing.assert_array_equal(racefit.load(broken).run.draws, racefit.load(unbroken).run.draws)
    assert "already holds" in run_here(*study.command(broken)).stderr
    assert "Resuming from the checkpoint" in run_here(*study.command(broken, "--draws", 200)).stderr
    assert_same_fit(broken, whole)


@posix
def test_a_damaged_checkpoint_is_done_again(study, unbroken, killed, tmp_path):
    folder = shutil.copytree(killed, tmp_path / "fit")
    for part in (folder / CHECKPOINT).glob("draws-*"):
        part.write_bytes(part.read_bytes()[:-100])
    assert "checkpoint is damaged" in run_here(*study.command(folder)).stderr
    assert_same_fit(folder, unbroken)


@posix
def test_another_run_may_not_take_an_unfinished_folder(study, killed, tmp_path):
    folder = shutil.copytree(killed, tmp_path / "fit")
    with pytest.raises(racefit.InputError, match=r"unfinished run.*--overwrite"):
        run_here(*study.command(folder, "--seed", 2))
    assert contents(folder) == contents(killed)
    assert run_here(*study.command(folder, "--prior-only", "--overwrite")).exit_code == 0
    assert not (folder / CHECKPOINT).exists()


@posix
def test_a_checkpoint_left_behind_a_finished_fit_is_cleared(study, unbroken, killed, tmp_path):
    folder = shutil.copytree(unbroken, tmp_path / "fit")
    shutil.copytree(killed / CHECKPOINT, folder / CHECKPOINT)
    run_here(*study.command(folder))
    assert contents(folder) == contents(unbroken)


def snapshot_of(*lengths):
    rng = np.random.default_rng(len(lengths))
    state = {"done": np.array(sum(lengths)), "empty": np.zeros((0, 3), int), "flag": np.array(True)}
    return Snapshot(state, [rng.random((2, length, 1, 3)) for length in lengths])


def assert_same_snapshot(found, saved):
    assert found.state.keys() == saved.state.keys()
    for name, array in saved.state.items():
        np.testing.assert_array_equal(found.state[name], array, strict=True)
    np.testing.assert_array_equal(np.concatenate(found.draws, axis=1), np.concatenate(saved.draws, axis=1))


def test_a_checkpoint_appends_draws_and_forgets_discarded_ones(tmp_path):
    saver, snapshot = Checkpoint(tmp_path, "a"), snapshot_of(4)
    saver.save(snapshot)
    first = {name: file for name, file in contents(tmp_path).items() if name.startswith("draws")}
    snapshot.draws += snapshot_of(*range(1, 13)).draws
    saver.save(snapshot)
    assert first.items() < contents(tmp_path).items()
    assert_same_snapshot(Checkpoint(tmp_path, "a").load(), snapshot)
    assert Checkpoint(tmp_path, "b").load() is None

    saver.save(fresh := snapshot_of(2, 2))
    assert_same_snapshot(Checkpoint(tmp_path, "a").load(), fresh)
    assert len(contents(tmp_path)) == 2


def test_no_changed_byte_of_a_checkpoint_goes_unnoticed(tmp_path):
    Checkpoint(tmp_path, "a").save(snapshot := snapshot_of(2, 3))
    noticed = 0
    for path in list(tmp_path.iterdir()):
        whole = path.read_bytes()
        for place in range(0, len(whole), 3):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x5A]) + whole[place + 1 :])
            try:
                assert_same_snapshot(Checkpoint(tmp_path, "a").load(), snapshot)
            except DamagedCheckpointError:
                noticed += 1
        path.write_bytes(whole)
    assert noticed > 300


def test_checkpoints_come_more_often_than_every_ten_seconds(tmp_path, monkeypatch):
    now, saved = 0.0, []
    monkeypatch.setattr(checkpoint, "monotonic", lambda: now)
    saver = Checkpoint(tmp_path, "a")
    for now in range(1, 31):
        saver.save_if_due(snapshot_of(now))
        saved.append(int(found.state["done"]) if (found := Checkpoint(tmp_path, "a").load()) else 0)
    assert max(np.arange(1, 31) - saved) < 5
    assert len(set(saved)) < 10


def test_de_mcmc_resumes_after_an_interrupt_in_python_and_extends(study, tmp_path, monkeypatch):
    def fit(name, sweeps):
        with pytest.warns(racefit.ConvergenceWarning):
            return racefit.fit(study.model, study.data, sampler="de", max_draws=sweeps * 18, folder=tmp_path / name)

    def save_and_stop(self, snapshot):
        if snapshot.draws:
            self.save(snapshot)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save_if_due", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            racefit.fit(study.model, study.data, sampler="de", folder=tmp_path / "broken")
    short = fit("broken", 10)
    longer, whole = fit("broken", 20), fit("whole", 20)
    assert short.run.draws.size < longer.run.draws.size
    np.testing.assert_array_equal(longer.run.draws, whole.run.draws)
