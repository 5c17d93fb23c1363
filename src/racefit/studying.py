"""`recover`, `crossfit` and `calibrate`: many simulated experiments, each fitted."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

import numpy as np

from racefit.design.description import Description, about
from racefit.errors import InputError, suggest
from racefit.fitted import Fit
from racefit.inference.settings import Settings
from racefit.progress import progress_bar
from racefit.results.folder import locked
from racefit.simulating import ModelOrFit, Options, opened, source_of
from racefit.studied import Calibration, Crossfit, Recovery, Shown
from racefit.studies.calibration import calibration_job
from racefit.studies.crossfit import UNDECIDED, crossfit_jobs, with_predictors_of
from racefit.studies.jobs import Job
from racefit.studies.plans import Factors
from racefit.studies.recovery import Grid, recovery_jobs
from racefit.studies.refits import Refit
from racefit.studies.sources import Source
from racefit.studies.store import Store, refuse_a_fits_folder
from racefit.studies.study import Execution, run_jobs

Kind = TypeVar("Kind", bound=Shown)
Sizes = int | Iterable[int] | None


class Running(TypedDict, total=False):
    """The keywords that every study takes."""

    seed: int
    folder: str | Path | None
    """For the tables, figures and report. An interrupted study resumes there, and a finished one can be extended."""
    overwrite: bool
    report: bool
    """Whether the folder gets the figures and the report."""
    workers: int | None
    """Local processes: by default one a core. 0 fits in this process, without Dask."""
    scheduler: Any
    """A Dask scheduler's address or file, a cluster or a client."""
    progress: bool
    draws: int | None
    max_draws: int | None
    exact: bool
    sampler: str


def _settings(running: Running) -> Settings:
    for name in running:
        if name not in Running.__annotations__:
            raise TypeError(f"A study takes no '{name}'. {suggest(name, Running.__annotations__)}")
    return Settings(**{key: value for key, value in running.items() if key in Settings.__annotations__})  # type: ignore[arg-type]


def _execution(runs: int, conditions: int, running: Running) -> Execution:
    execution = Execution(runs, running.get("scheduler"), running.get("workers"))
    execution.check(conditions)
    return execution


def _run(kind: type[Kind], jobs: Sequence[Job], execution: Execution, running: Running) -> Kind:
    with ExitStack() as stack:
        store = None
        if (folder := running.get("folder")) is not None:
            store = Store(Path(folder))
            refuse_a_fits_folder(store.folder)
            stack.enter_context(locked(store.folder))
            store.claim(jobs, kind.outputs(), running.get("overwrite", False))
        with progress_bar(running.get("progress", True)) as report:
            study = kind(jobs, run_jobs(jobs, execution, store, report))
        if store:
            store.clear(kind.outputs())
            study.write(store.folder, running.get("report", True))
    return study


def _description(model: Any) -> Description:
    return model.design.description if isinstance(model, Fit) else model.description


def _named(models: Any) -> dict[str, Any]:
    """Unless a mapping names them, models are called after their files, or their races."""
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    named: dict[str, Any] = {}
    for model in models if isinstance(models, list | tuple) else [models]:
        first = model[0] if isinstance(model, tuple) else model
        if isinstance(first, str | Path):
            path = Path(first).resolve()
            name = path.name if path.is_dir() else path.stem
        else:
            name = _description(opened(first)).race.name
        if name in named:
            raise InputError(f"Two models would be called '{name}'. Rename a file or folder, or give a dict of names.")
        named[name] = model
    return named


def _lent(source: Source, models: Iterable[Any]) -> Source:
    if source.fit is None:
        return source
    trials = with_predictors_of(source.fit.trials, [model.trials for model in models if isinstance(model, Fit)])
    return replace(source, fit=replace(source.fit, trials=trials))


def _grid(sizes: Sizes) -> Grid:
    return (list(dict.fromkeys(sizes)) or [None]) if np.iterable(sizes) and not isinstance(sizes, str) else [sizes]


def recover(
    model: ModelOrFit,
    values: Any = None,
    *,
    runs: int = 20,
    subjects: Sizes = None,
    trials: Sizes = None,
    levels: Sizes = None,
    fit_with: ModelOrFit | Sequence[ModelOrFit] | Mapping[str, ModelOrFit] | None = None,
    design: Any = None,
    groups: Factors | None = None,
    sd: float | Mapping[str, float] | None = None,
    people: str | None = None,
    estimate: str = "mean",
    **running: Unpack[Running],
) -> Recovery:
    """Simulate `runs` experiments as `simulate` does, fit each, and compare the estimates with the truth.

    `subjects`, `trials` and `levels` (of confidence, after merging) may be lists: every combination is run.
    `fit_with` is a model, or several, to fit in place of the simulated one. From a fit, each run has new people unless
    `people="same"`. `Running` lists the other keywords.
    """
    settings = _settings(running)
    source = source_of(model, values, design=design, groups=groups, sd=sd, people=people, estimate=estimate)
    if source.fit and people is None and source.has_population:
        source = replace(source, people="new")
    if not source.known_subjects and sd is None:
        raise InputError("Recovery needs people who differ. Give sd, their spread on the link scale, such as 0.2.")
    rivals = {name: opened(rival) for name, rival in _named({} if fit_with is None else fit_with).items()}
    fitted = {name: _description(rival) for name, rival in rivals.items()} or {"": source.description}
    grids = [_grid(sizes) for sizes in (subjects, trials, levels)]
    execution = _execution(runs, len(fitted) * prod(map(len, grids)), running)
    return _run(Recovery, recovery_jobs(_lent(source, rivals.values()), fitted, settings, *grids), execution, running)


def crossfit(
    models: Mapping[str, Any] | Sequence[Any],
    *,
    runs: int = 20,
    subjects: int | None = None,
    trials: int | None = None,
    design: Any = None,
    groups: Factors | None = None,
    sd: float | Mapping[str, float] | None = None,
    people: str | None = None,
    estimate: str = "mean",
    **running: Unpack[Running],
) -> Crossfit:
    """Simulate `runs` experiments from each model, and fit every model to each.

    Each of `models` is a fit, or a pair `(model, values)`. A model without values is fitted but not simulated.
    `Running` lists the other keywords.
    """
    settings, named = _settings(running), _named(models)
    if len(named) < 2 or UNDECIDED in named:
        raise InputError("A cross-fit needs at least two models.")
    pairs = {name: entry if isinstance(entry, tuple) else (entry, None) for name, entry in named.items()}
    found = {name: opened(model) for name, (model, _) in pairs.items()}
    fitted = {name: _description(model) for name, model in found.items()}
    simulated = {
        name: values for name, (_, values) in pairs.items() if values is not None or isinstance(found[name], Fit)
    }
    if not simulated:
        raise InputError("None of the models can be simulated. Give fits, or models with their values.")
    execution, scenarios = _execution(runs, len(simulated) * len(fitted), running), {}
    options: Options = {"design": design, "groups": groups, "sd": sd, "people": people, "estimate": estimate}
    for name, values in simulated.items():
        with about(name):
            source = _lent(source_of(found[name], values, **options), found.values())
            scenarios[name] = source.scenario(subjects, trials, list(fitted.values()))
    return _run(Crossfit, crossfit_jobs(scenarios, fitted, settings), execution, running)


def calibrate(
    model: ModelOrFit,
    *,
    runs: int = 200,
    subjects: int | None = None,
    trials: int | None = None,
    levels: int | None = None,
    fit_with: ModelOrFit | None = None,
    design: Any = None,
    groups: Factors | None = None,
    **running: Unpack[Running],
) -> Calibration:
    """Draw `runs` experiments from the model's priors, fit each, and test whether the true values' ranks are uniform.

    A fit lends its model and its design. `levels` is the number of confidence levels, if the model does not list them.
    `fit_with` is another model to fit. `Running` lists the other keywords.
    """
    settings, execution, found = _settings(running), _execution(runs, 1, running), opened(model)
    description = _description(found)
    fitted = description if fit_with is None else _description(opened(fit_with))
    if isinstance(found, Fit):
        design = found.trials if design is None else design
        levels = levels or len(found.trials.confidence_levels) or None
    scenario = Source(description, design=design, groups=groups, levels=levels).scenario(subjects, trials, [fitted])
    return _run(Calibration, [calibration_job(scenario, Refit.of(fitted, scenario), settings)], execution, running)
