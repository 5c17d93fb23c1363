"""Where a model misses: statistics of the data that lie far outside their predictions, by enough to matter.

Trials are pooled over people here, because the quantiles of many trials are close to normal and those of few are not.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from racefit.analysis.grouping import (
    Categories,
    Grouping,
    cell_count,
    determines,
    factor_names,
    is_scored,
    modelled_factors,
    usual_factors,
)
from racefit.analysis.predictions import Predictions
from racefit.analysis.statistics import QUANTILES, Band, quantile_name, tally
from racefit.errors import InputError
from racefit.models.race import Floats

FALSE_ALARMS = 0.01
"""The chance, over all statistics together, of finding a miss in data that came from the model."""
LEAST_PROPORTION_MISS = 0.01
LEAST_TIME_MISS = 0.02
"""As a share of the time."""
LEAST_TRIALS_BEYOND = 10
"""A quantile is tested if this many trials lie on each side of it."""
LEAST_DRAWS = 30
MOST_CELLS = 48
COLUMNS = ("by", "cell", "left_out", "outcome", "statistic", "observed", "predicted", "q2.5", "q97.5", "z")


class Scope(NamedTuple):
    by: tuple[str, ...]
    left_out: bool = False
    """Whether the model lacks this factor. Then a level must also miss differently from the other levels."""


class Misfit(NamedTuple):
    table: pd.DataFrame
    """The misses, worst first."""
    tested: int
    left_out: list[str]
    """The factors that were checked although the model does not use them."""


def _scopes(predictions: Predictions) -> list[Scope]:
    design, trials = predictions.design, predictions.trials
    modelled = modelled_factors(design)
    scopes = [Scope(()), *(Scope((name,)) for name in modelled)]
    if len(crossed := usual_factors(design, trials, MOST_CELLS)) > 1:
        scopes.append(Scope(tuple(crossed)))
    seen = list(modelled)
    for name in factor_names(trials):
        is_new = not any(determines(trials, [other], name) and determines(trials, [name], other) for other in seen)
        if name == "subject" and len(trials.subjects) > 1:
            scopes.append(Scope((name,)))
        elif is_new and 1 < cell_count(trials, [name]) <= MOST_CELLS:
            # The model knows the stimulus through `match`, and a person's group through that person's own parameters.
            known = name == "stimulus" or any(determines(trials, by, name) for by in (crossed, ["subject"]))
            scopes.append(Scope((name,), left_out=not known))
            seen.append(name)
    return scopes


def _views(predictions: Predictions) -> Iterator[tuple[Categories, tuple[float, ...]]]:
    design, trials = predictions.design, predictions.trials
    outcome = "accuracy" if is_scored(trials) else "response"
    yield Categories.of(design, trials, outcome), QUANTILES
    if len(trials.confidence_levels) > 1:
        yield Categories.of(design, trials, outcome, confidence=True), QUANTILES
    if outcome == "accuracy":
        yield Categories.of(design, trials, "response"), ()


def _scores(steadied: Floats, least_sd: Floats) -> Floats:
    """How many SDs the data lie from the predictions: t-distributed if they are just one more replicate."""
    simulated = steadied[1:]
    sd = np.maximum(simulated.std(axis=0, ddof=1), least_sd) * np.sqrt(1 + 1 / len(simulated))
    return np.asarray((steadied[0] - simulated.mean(axis=0)) / sd)


def _against_others(values: Floats, weight: Floats) -> Floats:
    """Each cell less the weighted mean of the other cells."""
    weighted = np.where(weight > 0, weight * values, 0)
    return np.asarray(values - (weighted.sum(axis=1, keepdims=True) - weighted) / (weight.sum(axis=0) - weight))


def _tests(
    predictions: Predictions, scope: Scope, categories: Categories, quantiles: tuple[float, ...]
) -> pd.DataFrame:
    """One row for each statistic that has enough trials. `large` is whether it misses by enough to matter."""
    grouping = Grouping.of(predictions.trials, scope.by, pooled=True)
    found = tally(predictions, grouping, categories, quantiles)
    values = np.concatenate([found.proportion[..., None], found.quantiles], axis=-1)
    is_time = np.arange(values.shape[-1]) > 0
    trials = found.trials[0].sum(axis=-1)[:, None, None]
    beyond = found.trials.min(axis=0)[..., None] * np.array([0, *(min(p, 1 - p) for p in quantiles)])
    testable = (np.where(is_time, beyond, trials) >= LEAST_TRIALS_BEYOND) & np.isfinite(values).all(axis=0)
    if len(categories) <= 2:
        testable[:, -1, 0] = False  # The last proportion is the complement of the first.

    # On these scales a statistic's SD hardly depends on its value. A count cannot be steadier than chance allows.
    sized = np.where(is_time, np.log(values), values)
    steadied = np.where(is_time, sized, np.arcsin(np.sqrt((values * trials + 3 / 8) / (trials + 3 / 4))))
    least_sd = np.where(is_time, 1e-3, 0.5 / np.sqrt(trials))
    least_miss = np.where(is_time, LEAST_TIME_MISS, LEAST_PROPORTION_MISS)
    z, miss = _scores(steadied, least_sd), np.abs(sized[0] - sized[1:].mean(axis=0))
    if scope.left_out:
        weight = np.where(is_time, found.trials[0, ..., None], trials) * testable
        steadied, sized = _against_others(steadied, weight), _against_others(sized, weight)
        z, miss = (
            np.copysign(_scores(steadied, least_sd), z),
            np.minimum(miss, np.abs(sized[0] - sized[1:].mean(axis=0))),
        )
    cell, category, statistic = np.nonzero(testable & np.isfinite(z))
    cells = [", ".join(f"{name} = {level}" for name, level in labels.items()) for labels in grouping.labels]
    outcomes = [
        f"response {label}"
        if categories.outcome == "response" and at < len(categories.answers) * max(len(categories.ratings), 1)
        else label
        for at, label in enumerate(categories.labels)
    ]
    columns = (
        [scope.by] * len(cell),
        np.array(cells, object)[cell],
        np.full(len(cell), scope.left_out),
        np.array(outcomes, object)[category],
        np.array(["proportion", *map(quantile_name, quantiles)], object)[statistic],
        *Band.of(values[:, cell, category, statistic]),
        z[cell, category, statistic],
    )
    return pd.DataFrame(
        dict(zip(COLUMNS, columns, strict=True)) | {"large": (miss >= least_miss)[cell, category, statistic]}
    )


def find_misfit(predictions: Predictions) -> Misfit:
    """Test all trials together, each factor, the model's cells and each person."""
    if predictions.draws < LEAST_DRAWS:
        raise InputError(f"Finding misfits takes at least {LEAST_DRAWS} draws, not {predictions.draws}.")
    scopes, views = _scopes(predictions), list(_views(predictions))
    with np.errstate(all="ignore"):
        parts = [_tests(predictions, scope, *view) for scope in scopes for view in views]
    tests = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    tests = tests.drop_duplicates(["by", "cell", "outcome", "statistic"])
    limit = -stdtrit(predictions.draws - 1, FALSE_ALARMS / 2 / max(len(tests), 1))
    misses = tests[tests["large"] & (tests["z"].abs() > limit)].drop(columns="large")
    misses = misses.sort_values("z", key=np.abs, ascending=False, kind="stable", ignore_index=True)
    return Misfit(misses, len(tests), [scope.by[0] for scope in scopes if scope.left_out])
