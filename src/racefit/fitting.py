"""`fit`: from a model and data to a converged posterior."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from racefit.data.trials import Trials
from racefit.design.design import Design
from racefit.errors import counted
from racefit.fitted import Fit
from racefit.inference.checkpoint import Checkpoint, DamagedCheckpointError, Snapshot
from racefit.inference.compiler import on_device
from racefit.inference.run import Progress, sample
from racefit.inference.settings import Settings
from racefit.model import Model, as_model
from racefit.progress import progress_bar, tell
from racefit.results import folder as folders
from racefit.results.result import Result

MOST_SUBJECTS_NAMED = 5


class ConvergenceWarning(UserWarning):
    """A fit reached its limit of draws without converging."""


def _reading_note(trials: Trials) -> str:
    people = counted(len(trials.subjects), "subject")
    lines = [f"Read {len(trials):,} trials of {people}, with times in {trials.rt_unit}."]
    for reason, rows in trials.excluded.groupby("reason"):
        most = rows.nlargest(MOST_SUBJECTS_NAMED, "count")
        named = ", ".join(f"{row['subject'] or '?'}: {row['count']}" for _, row in most.iterrows())
        lines.append(
            f"Left out {rows['count'].sum():,}, {reason} (subject {named}{', ...' * (len(rows) > len(most))})."
        )
    return "\n".join(lines)


def _input_paths(model: Model, data: Any) -> list[Path]:
    given = [model.description.source, *(data if isinstance(data, list | tuple) else [data])]
    return [Path(item).expanduser() for item in given if isinstance(item, str | os.PathLike) and item]


def _is_finished(earlier: Result, settings: Settings) -> bool:
    """Whether sampling on would stop at once."""
    kept, limit = earlier.run.draws.shape[1], settings.max_draws
    at_limit = kept >= limit if limit else not earlier.run.settings.max_draws
    return kept >= (settings.draws or 0) and (at_limit or earlier.unconverged.empty)


def _where_to_resume(checkpoint: Checkpoint, earlier: Result | None, say: Callable[[str], None]) -> Snapshot | None:
    try:
        if saved := checkpoint.load():
            say(f"Resuming from the checkpoint, after {int(saved.state['done']):,} sweeps.")
            return saved
    except DamagedCheckpointError:
        say("The checkpoint is damaged, so its part of the run is done again.")
        checkpoint.remove()
    if earlier and earlier.run.state:
        say(f"Extending the saved fit from {earlier.run.draws.shape[1]:,} draws a chain.")
        return earlier.run.snapshot()
    return None


def _fit_in_folder(
    design: Design, trials: Trials, settings: Settings, folder: Path, overwrite: bool, progress: bool
) -> Fit:
    say = tell if progress else lambda text: None
    wanted = folders.fingerprint(design, trials, settings)
    earlier = folders.earlier_fit(folder, wanted, design.description.race, overwrite)
    checkpoint = Checkpoint(folder / folders.CHECKPOINT, wanted)
    if earlier and checkpoint.is_within(earlier.run.state):
        checkpoint.remove()
    if earlier and _is_finished(earlier, settings):
        say(f"{folder} already holds this fit.")
        result = Fit(design, trials, earlier.run)
        folders.update_folder(result, result._tables, folder, earlier)
        return result
    if checkpoint.belongs_to_another_run() and not overwrite:
        raise folders.refusal(folder, "an unfinished run of other data, another model or other settings")
    resume = _where_to_resume(checkpoint, earlier, say)
    with progress_bar(progress) as report:
        result = Fit(design, trials, sample(design, trials, settings, resume, checkpoint, report))
        report(Progress("Saving"))
        folders.update_folder(result, result._tables, folder, earlier)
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
    settings, model = Settings(seed, chains, draws, max_draws, exact, sampler, prior_only), as_model(model)
    folder = None if folder is None else Path(folder).expanduser()
    if folder:
        folders.check_apart(folder, _input_paths(model, data))
    design, trials = model.read(data)
    if progress:
        tell(_reading_note(trials))
    with on_device(device):
        if folder:
            with folders.locked(folder):
                result = _fit_in_folder(design, trials, settings, folder, overwrite, progress)
        else:
            with progress_bar(progress) as report:
                result = Fit(design, trials, sample(design, trials, settings, report=report))
    if not result.converged:
        warnings.warn(result.convergence_text(), ConvergenceWarning, stacklevel=2)
    return result
