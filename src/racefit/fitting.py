"""`fit`: from a model and data to a converged posterior."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from racefit.data.trials import Trials
from racefit.design.design import Design
from racefit.fitted import Fit
from racefit.inference.checkpoint import Checkpoint
from racefit.inference.compiler import on_device
from racefit.inference.run import Progress, sample
from racefit.inference.settings import Settings
from racefit.model import Model, as_model
from racefit.progress import progress_bar
from racefit.results import folder as folders


class ConvergenceWarning(UserWarning):
    """A fit reached its limit of draws without converging."""


def _fit_in_folder(
    design: Design, trials: Trials, settings: Settings, folder: Path, overwrite: bool, report: Callable[[Progress], None]
) -> Fit:
    wanted = folders.fingerprint(design, trials, settings)
    with folders.locked(folder):
        earlier = folders.earlier_fit(folder, wanted, design.description.race, overwrite)
        checkpoint = Checkpoint(folder / folders.CHECKPOINT, wanted)
        if checkpoint.belongs_to_another_run() and not overwrite:
            raise folders.refusal(folder, "an unfinished run of other data, another model or other settings")
        resume = checkpoint.load()
        if earlier and earlier.run.state and (not resume or resume.state["done"] <= earlier.run.state["done"]):
            resume = earlier.run.snapshot()
        if resume:
            report(Progress("Resuming", int(resume.state["done"])))
        result = Fit(design, trials, sample(design, trials, settings, resume, checkpoint, report))
        report(Progress("Saving"))
        folders.write_folder(result, folder)
        checkpoint.remove()
    return result


def fit(
    model: Model | str | Path,
    data: Any,
    *,
    seed: int = 1,
    chains: int = 4,
    draws: int | None = None,
    max_draws: int | None = None,
    exact: bool = False,
    sampler: str = "hmc",
    prior_only: bool = False,
    folder: str | Path | None = None,
    overwrite: bool = False,
    device: str = "cpu",
    progress: bool = True,
) -> Fit:
    """Sample until converged, or until `max_draws` a chain, which gives a `ConvergenceWarning`.

    `data` is a pandas or Polars frame, a file, a folder or a list of files. `draws` is the least number kept per chain.
    `exact` turns off the compression of trials. With `folder`, the fit is saved there, an interrupted run resumes, and
    a finished one is extended to `draws`.
    """
    settings = Settings(seed, chains, draws, max_draws, exact, sampler, prior_only)
    design, trials = as_model(model).read(data)
    with on_device(device), progress_bar(progress) as report:
        if folder is None:
            result = Fit(design, trials, sample(design, trials, settings, report=report))
        else:
            result = _fit_in_folder(design, trials, settings, Path(folder), overwrite, report)
    if not result.converged:
        warnings.warn(result.convergence_text(), ConvergenceWarning, stacklevel=2)
    return result
