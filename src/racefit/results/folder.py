"""A fit's folder: who may write it, what it holds, and how one fit takes the place of another."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from racefit.data.trials import Trials
from racefit.design.design import Design
from racefit.errors import InputError
from racefit.files import replacing
from racefit.inference.settings import Settings
from racefit.models.race import Race
from racefit.results.cells import cells_table
from racefit.results.result import Result
from racefit.results.storage import read_fit, write_fit
from racefit.results.summary import summary_table
from racefit.spreadsheet import write_csv

FIT, SUMMARY, CELLS, REPORT = "fit.nc", "summary.csv", "cells.csv", "report.html"
CHECKPOINT = ".checkpoint"


def fingerprint(design: Design, trials: Trials, settings: Settings) -> str:
    """Equal for runs that give the same draws, wherever their files are."""
    spec = design.explicit_spec().model_dump(exclude={"columns", "data"})
    corrected = trials.rt_range and design.description.spec.data.correct_truncation
    labels = (trials.subjects, trials.responses, trials.confidence_levels, list(design.levels.values()))
    digest = hashlib.sha256(repr((spec, corrected, labels, settings.identity)).encode())
    arrays = [trials.subject, trials.stimulus, trials.response, trials.confidence, trials.rt, trials.deadline]
    arrays += [trials.racing, trials.covariates.to_numpy(float), np.array(trials.rt_range or ())]
    for array in (*arrays, *(trials.factors[name].cat.codes for name in design.description.needs.factors)):
        digest.update(np.nan_to_num(np.asarray(array, float)).tobytes())
    return digest.hexdigest()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when its process ends, however it ends."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the fit.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    with lock:
        yield


def refusal(folder: Path, holds: str) -> InputError:
    return InputError(
        f"{folder} holds {holds}. Choose another folder, or replace it with --overwrite (overwrite=True in Python)."
    )


def earlier_fit(folder: Path, wanted: str, race: Race, overwrite: bool) -> Result | None:
    """The folder's fit if it is of the run `wanted`. Anything else that would be replaced needs `overwrite`."""
    if not (folder / FIT).exists():
        if not overwrite and (foreign := [name for name in (SUMMARY, CELLS, REPORT) if (folder / name).exists()]):
            raise refusal(folder, f"a {foreign[0]} that belongs to no fit")
        return None
    try:
        found = read_fit(folder / FIT, race)
        if fingerprint(found.design, found.trials, found.run.settings) == wanted:
            return found
    except InputError:
        pass
    if not overwrite:
        raise refusal(folder, "a fit of other data, another model or other settings")
    return None


def write_folder(result: Result, folder: Path) -> None:
    """Nothing is replaced until everything is written, and no table of an earlier fit outlives it."""
    with ExitStack() as stack:
        summary, cells, fit = (stack.enter_context(replacing(folder / name)) for name in (SUMMARY, CELLS, FIT))
        write_csv(summary_table(result), summary, "%.6g")
        write_csv(cells_table(result), cells, "%.6g")
        write_fit(result, fit)
        for name in (SUMMARY, CELLS, REPORT):
            (folder / name).unlink(missing_ok=True)


def read_folder(folder: Path, race: Race | None = None) -> Result:
    path = folder if folder.is_file() else folder / FIT
    if not path.exists():
        unfinished = " Its run is unfinished: repeat the fit command to resume it." * (folder / CHECKPOINT).exists()
        raise InputError(f"{folder} holds no saved fit ({FIT}).{unfinished}")
    return read_fit(path, race)
