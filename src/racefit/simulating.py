"""`simulate`: trials from a fit, or from a model and its values, in the columns that the model reads."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
import pandas as pd

from racefit.data.export import as_user_table
from racefit.errors import InputError
from racefit.fitted import Fit, load
from racefit.inference.settings import Settings
from racefit.model import Model, as_model
from racefit.studies.plans import Factors
from racefit.studies.sources import Source
from racefit.studies.values import read_values

ModelOrFit = Model | Fit | str | Path
"""A path is a model file or the folder of a saved fit."""


class Options(TypedDict, total=False):
    """What is simulated, besides how much of it. `simulate` describes each."""

    design: Any
    groups: Factors | None
    sd: float | Mapping[str, float] | None
    people: str | None
    estimate: str


def opened(model: ModelOrFit) -> Model | Fit:
    if isinstance(model, Model | Fit):
        return model
    if not isinstance(model, str | Path):
        raise InputError(f"Give a model, a fit or the path of one, not {type(model).__name__}.")
    return load(model) if Path(model).is_dir() or Path(model).suffix == ".nc" else as_model(model)


def source_of(model: ModelOrFit, values: Any, **options: Unpack[Options]) -> Source:
    found, given = opened(model), None if values is None else read_values(values)
    if isinstance(found, Fit):
        return Source(found.design.description, found, given, **options)
    if given is None:
        raise InputError('A model that has not been fitted needs values, such as {"v[match=yes]": 3, "t0": 0.2}.')
    return Source(found.description, None, given, **options)


class _Sized(Options, total=False):
    subjects: int | None
    trials: int | None
    seed: int


@overload
def simulate(
    model: ModelOrFit, values: Any = None, *, truth: Literal[False] = False, **options: Unpack[_Sized]
) -> pd.DataFrame: ...
@overload
def simulate(
    model: ModelOrFit, values: Any = None, *, truth: Literal[True], **options: Unpack[_Sized]
) -> tuple[pd.DataFrame, pd.DataFrame]: ...
def simulate(
    model: ModelOrFit,
    values: Any = None,
    *,
    design: Any = None,
    groups: Factors | None = None,
    subjects: int | None = None,
    trials: int | None = None,
    sd: float | Mapping[str, float] | None = None,
    people: str | None = None,
    estimate: str = "mean",
    seed: int = 1,
    truth: bool = False,
) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
    """One row a trial. With `truth`, also the true coefficients, labelled as in `Fit.summary`.

    `values` are on the natural scale, by cell: `{"v[match=yes]": 3, "t0": 0.2, "d": [0.4, 0.7]}`, or a table like
    `Fit.cells`. `sd` spreads people around them, on the link scale: one number, or one for each parameter.
    `design` is factors to cross, `{"stimulus": ["left", "right"]}`, or a table of planned trials; a fit has its own.
    `groups` are factors between subjects. `subjects` is the number in all; `trials` is per subject and cell.
    `people` is "same", or "new" as when `subjects` is given. `estimate` is a fit's posterior "mean" or a "draw".
    """
    source = source_of(model, values, design=design, groups=groups, sd=sd, people=people, estimate=estimate)
    scenario, spec = source.scenario(subjects, trials), source.description.spec
    simulated, coefficients = scenario.simulate(np.random.default_rng(Settings(seed).seed))
    if lost := len(scenario.trials) - len(simulated):
        raise InputError(
            f"{lost:,} of {len(scenario.trials):,} trials gave no response within [data] rt_range at any try. "
            "Check the values, which are in seconds, or widen the range."
        )
    table = as_user_table(simulated, spec.columns, spec.data)
    return (table, scenario.table(coefficients)) if truth else table
