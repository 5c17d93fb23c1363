"""A small study on disk, and ways to run the command on it. Run as a module, it is the command with a trap set."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

import racefit
from racefit.cli.main import app, main

ROOT = Path(__file__).parents[1]
DRAWS = 100
"""Too few to converge, so these fits are quick and end with status 3."""
PATIENCE = 300
WAITING = "waiting to be stopped"


@dataclass(frozen=True)
class Study:
    model: Path
    data: Path

    def command(self, folder, *options):
        return ["fit", self.model, self.data, "-o", folder, "--max-draws", DRAWS, "--no-report", *options]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    from tests.experiments import LBA_MODEL, lba_experiment

    folder = tmp_path_factory.mktemp("study")
    (folder / "model.toml").write_text(racefit.Model("lba", **LBA_MODEL).to_toml())
    lba_experiment()[0].to_csv(folder / "data.csv", index=False)
    return Study(folder / "model.toml", folder / "data.csv")


@pytest.fixture(scope="module")
def unbroken(study, tmp_path_factory):
    """The folder of a run that nothing disturbed. Copy it before writing."""
    folder = tmp_path_factory.mktemp("unbroken")
    assert run_here(*study.command(folder)).exit_code == 3
    return folder


def run_here(*arguments):
    """The command in this process, which is quicker. An `InputError` is raised rather than printed."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def command_line(*arguments, trap=None):
    return [sys.executable, "-m", *(["tests.keeping", trap] if trap else ["racefit"]), *map(str, arguments)]


def run(*arguments, trap=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run(command_line(*arguments, trap=trap), cwd=ROOT, timeout=PATIENCE, **options)


def start_until(trap, *arguments):
    """A running command that has got as far as `trap`, however slow the machine is."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(command_line(*arguments, trap=trap), cwd=ROOT, text=True, **pipes)
    assert process.stdout.readline().strip() == WAITING, process.communicate(timeout=PATIENCE)
    return process


def contents(folder):
    """Enough to tell whether any file was written again."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".racefit-lock"]
    return {str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def _set_trap(trap):
    """`trap` is an action and a moment, such as "wait in warm-up" or "fill in saving"."""
    from racefit.inference import checkpoint
    from racefit.results import folder

    action, moment = trap.split(" in ")

    def spring():
        if action == "wait":
            print(WAITING, flush=True)
            sys.stdin.read()
            os._exit(9)
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    save, pack, write_fit = checkpoint.Checkpoint.save, checkpoint.pack, folder.write_fit
    parts = 0

    def saving(self, snapshot):
        nonlocal parts
        parts = len(snapshot.draws)
        save(self, snapshot)
        if (moment == "warm-up" and snapshot.state["done"] > 20) or (moment == "sampling" and parts):
            spring()

    def packing(arrays, file):
        if moment == "a checkpoint" and parts > 1 and "parts" in arrays:
            file.write(b"PK")
            file.flush()
            spring()
        pack(arrays, file)

    def writing(result, path):
        if moment == "saving":
            spring()
        write_fit(result, path)

    checkpoint.SECONDS_BETWEEN_SAVES = 0
    checkpoint.Checkpoint.save, checkpoint.pack, folder.write_fit = saving, packing, writing


if __name__ == "__main__":
    # A test run in the background inherits an ignored Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    _set_trap(sys.argv.pop(1))
    main()
