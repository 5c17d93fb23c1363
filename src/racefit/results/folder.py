"""A fit's folder: who may write it, what it holds, and how one fit takes the place of another."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from racefit.data.sources import data_files
from racefit.errors import InputError
from racefit.files import flush, replacing
from racefit.models.race import Race
from racefit.results.identity import fingerprint as fingerprint
from racefit.results.result import Result
from racefit.results.storage import read_fit, write_fit
from racefit.spreadsheet import write_csv

FIT, SUMMARY, CELLS, REPORT = "fit.nc", "summary.csv", "cells.csv", "report.html"
CHECKPOINT, LOCK = ".racefit-checkpoint", ".racefit-lock"
DIGITS = "%.6g"
REPORT_SIGNATURE = b'<meta name="generator" content="racefit">'

Tables = Mapping[str, Callable[[], pd.DataFrame]]
"""By file name, how to make each table."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when its process ends, however it ends."""
    from filelock import FileLock, Timeout

    if in_the_way := [path for path in (folder, *folder.parents) if os.path.lexists(path) and not path.is_dir()]:
        raise InputError(f"{in_the_way[0]} is a file. Name a folder for the results.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    except PermissionError:
        raise InputError(f"You may not write to {folder}. Choose another folder.") from None
    with lock:
        yield


def refusal(folder: Path, holds: str) -> InputError:
    return InputError(
        f"{folder} holds {holds}. Choose another folder, or replace it with --overwrite (overwrite=True in Python)."
    )


def check_apart(folder: Path, inputs: Iterable[Path]) -> None:
    """Results must neither replace the files that they come from, nor be read as data by the next run."""
    place = folder.resolve()
    outputs = [place / name for name in (FIT, SUMMARY, CELLS, REPORT) if (place / name).exists()]
    for given in inputs:
        files = data_files(given) if given.exists() else []
        searched_deep = given.is_dir() and all(file.parent != given for file in files)
        if place == given.resolve() or (searched_deep and place.is_relative_to(given.resolve())):
            remedy = "Name another folder for the results."
            raise InputError(f"Results in {folder} would be read as data, since {given} is an input. {remedy}")
        if clashes := [output for output in outputs if any(output.samefile(file) for file in files)]:
            raise InputError(f"{clashes[0]} is an input, and the results would replace it. Name another folder.")


def is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return REPORT_SIGNATURE in file.read(1000)


def earlier_fit(folder: Path, wanted: str, race: Race, overwrite: bool) -> Result | None:
    """The folder's fit if it is of the run `wanted`. Anything else that would be replaced needs `overwrite`."""
    present = [name for name in (FIT, SUMMARY, CELLS, REPORT) if (folder / name).exists()]
    if odd := [name for name in present if not (folder / name).is_file()]:
        raise InputError(f"{folder / odd[0]} is in the way of a file of that name. Move it, or choose another folder.")
    if not present:
        return None
    holds = f"a {present[0]} that belongs to no fit"
    if FIT in present:
        try:
            found = read_fit(folder / FIT, race)
        except InputError as error:
            holds = f"a {FIT} that this run cannot continue ({str(error).rstrip('.')})"
        else:
            if fingerprint(found.design, found.trials, found.run.settings) == wanted:
                return found
            holds = "a fit of other data, another model or other settings"
    if not overwrite:
        raise refusal(folder, holds)
    return None


def _write_all(result: Result, tables: Tables, folder: Path) -> None:
    """Nothing is replaced until everything is on disk, and no table or report of an earlier fit outlives it."""
    with ExitStack() as stack:
        for name, table in tables.items():
            partial = stack.enter_context(replacing(folder / name))
            write_csv(table(), partial, DIGITS)
            flush(partial)
        partial = stack.enter_context(replacing(folder / FIT))
        write_fit(result, partial)
        flush(partial)
        for name in (*tables, REPORT) if is_report(folder / REPORT) else tables:
            (folder / name).unlink(missing_ok=True)


def _is_saved(result: Result, earlier: Result) -> bool:
    """Runs of one fingerprint can differ in length, in rounding between machines, and in what the model ignores."""
    new, old = result.trials, earlier.trials
    return (
        result.run.draws.shape == earlier.run.draws.shape
        and np.allclose(result.run.draws[:, -1], earlier.run.draws[:, -1], rtol=1e-12, atol=0)
        and result.design.explicit_spec() == earlier.design.explicit_spec()
        and list(new.factors) == list(old.factors)
        and all(new.factors[name].equals(old.factors[name]) for name in new.factors)
        and new.excluded.to_dict("list") == old.excluded.to_dict("list")
    )


def update_folder(result: Result, tables: Tables, folder: Path, earlier: Result | None) -> None:
    """Save `result` over `earlier`, from `earlier_fit`. If they are the same, only missing tables are written."""
    if not earlier or not _is_saved(result, earlier):
        _write_all(result, tables, folder)
        return
    for name, table in tables.items():
        if not (folder / name).exists():
            with replacing(folder / name) as partial:
                write_csv(table(), partial, DIGITS)


def read_folder(folder: Path, race: Race | None = None) -> Result:
    path = folder if folder.is_file() else folder / FIT
    if not folder.exists():
        raise InputError(f"There is no folder {folder}.")
    if not path.is_file():
        unfinished = " Its run is unfinished: repeat the fit command to resume it." * (folder / CHECKPOINT).exists()
        raise InputError(f"{folder} holds no saved fit ({FIT}).{unfinished}")
    return read_fit(path, race)
