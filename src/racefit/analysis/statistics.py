"""Statistics of the data and of each simulated experiment, computed alike. Their first axis is the replicate."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from racefit.analysis.grouping import (
    Categories,
    Grouping,
    Names,
    as_list,
    chosen_outcome,
    of_subjects,
    ratio,
    usual_factors,
)
from racefit.analysis.predictions import Predictions
from racefit.design.predictors import Indices
from racefit.models.race import Floats

QUANTILES = (0.1, 0.5, 0.9)
TABLE_COLUMNS = ("outcome", "statistic", "trials", "observed", "predicted", "q2.5", "q97.5")


class Tally(NamedTuple):
    """Replicate x unit x category. Times are NaN where there are no trials."""

    trials: Floats
    mean: Floats
    quantiles: Floats
    """With a last axis of probabilities."""

    @property
    def proportion(self) -> Floats:
        return ratio(self.trials, self.trials.sum(axis=2, keepdims=True))


class Band(NamedTuple):
    """A statistic of the data, with the median and 95% interval of its predictions."""

    observed: Floats
    predicted: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, values: Floats) -> "Band":
        ordered = np.sort(values[1:], axis=0)
        known = (~np.isnan(ordered)).sum(axis=0)

        def at(probability: float) -> Floats:
            # At rank p (n + 1), a new replicate falls below with probability p, however few there are.
            rank = np.clip(probability * (known + 1) - 1, 0, np.maximum(known - 1, 0))[None]
            below, above = (np.take_along_axis(ordered, r.astype(int), 0) for r in (np.floor(rank), np.ceil(rank)))
            return np.asarray((below + rank % 1 * (above - below))[0])

        return cls(values[0], at(0.5), at(0.025), at(0.975))

    def at(self, *index: object) -> "Band":
        return Band(*(array[index] for array in self))  # type: ignore[index]


def _sorted_quantiles(key: Indices, rt: Floats, count: Indices, probabilities: Sequence[float]) -> Floats:
    # Positive floats sort as their bits do, so one sort of integers orders by key and then by time.
    packed = key << 32
    packed |= np.abs(rt).astype(np.float32).view(np.int32)
    packed.sort()
    rank = np.maximum(count - 1, 0)[:, None] * np.array(probabilities)
    start = (np.cumsum(count) - count)[:, None]
    below, above = (
        packed.take(start + r.astype(int), mode="clip").astype(np.int32).view(np.float32).astype(float)
        for r in (np.floor(rank), np.ceil(rank))
    )
    return np.where(count[:, None] > 0, below + rank % 1 * (above - below), np.nan)


def _replicates(predictions: Predictions, unit: Indices, categories: Categories) -> Iterator[tuple[Indices, Floats]]:
    """Each replicate's times, and its trials' places in a table of unit x (category, then dropped)."""
    stimuli, responses, levels = categories.table.shape
    # Rolling puts the negative codes of responses first, so that a place in the table is a sum.
    specials = responses - len(predictions.trials.responses)
    table = np.roll(categories.table, specials, axis=1).ravel()
    base = (predictions.trials.stimulus % stimuli * responses + specials) * levels
    row = unit * (len(categories) + 1)
    for response, confidence, rt in zip(predictions.response, predictions.confidence, predictions.rt, strict=True):
        yield row + table.take(base + (response * np.int16(levels) + confidence)), rt


def tally(
    predictions: Predictions, grouping: Grouping, categories: Categories, probabilities: Sequence[float] = ()
) -> Tally:
    shape = len(predictions.rt), len(grouping.cell), len(categories) + 1
    size = shape[1] * shape[2]
    counts, sums = [], []
    quantiles = np.empty((shape[0], size, len(probabilities)))
    with np.errstate(over="ignore", invalid="ignore"):  # A prior can predict times too long for single precision.
        for at, (key, rt) in enumerate(_replicates(predictions, grouping.unit, categories)):
            counts.append(np.bincount(key, minlength=size))
            sums.append(np.bincount(key, rt, size))
            if probabilities:
                quantiles[at] = _sorted_quantiles(key, rt, counts[-1], probabilities)
    count, total = (np.reshape(values, shape)[..., :-1].astype(float) for values in (counts, sums))
    return Tally(count, ratio(total, count), np.reshape(quantiles, (*shape, len(probabilities)))[:, :, :-1])


def defective_cdfs(predictions: Predictions, grouping: Grouping, categories: Categories, times: Floats) -> Floats:
    """Replicate x cell x category x time: P(category and RT <= time), averaged over people. Times are evenly spaced."""
    size, steps, rate = len(categories) + 1, len(times) + 1, 1 / (times[1] - times[0])
    cell = grouping.cell[grouping.unit]
    weight = 1 / np.bincount(grouping.unit)[grouping.unit]
    curves = []
    for key, rt in _replicates(predictions, cell, categories):
        step = np.fmin(np.ceil((rt - times[0]) * rate).clip(0), steps - 1).astype(int)
        curves.append(np.bincount(key * steps + step, weight, len(grouping) * size * steps))
    cumulative = np.reshape(curves, (-1, len(grouping), size, steps))[:, :, :-1].cumsum(axis=-1)
    return ratio(cumulative[..., :-1], cumulative[..., -1:].sum(axis=2, keepdims=True))


def conditional_proportions(
    predictions: Predictions, grouping: Grouping, categories: Categories, bins: int
) -> tuple[Floats, Floats]:
    """In each of a person's `bins` equal parts from fast to slow: the mean time, and each category's proportion.

    They are averaged over people: replicate x cell x bin, and replicate x cell x bin x category.
    """
    everything = Categories.of(predictions.design, predictions.trials, "any")
    edges = tally(predictions, grouping, everything, list(np.arange(1, bins) / bins)).quantiles[:, :, 0]
    units, size, timed = len(grouping.cell), len(categories) + 1, len(categories.timed)
    counts, sums = [], []
    for (key, rt), own in zip(_replicates(predictions, grouping.unit, categories), edges, strict=True):
        with np.errstate(over="ignore"):
            single = rt.astype(np.float32)
        part = sum((single > edge.take(grouping.unit)).view(np.int8) for edge in own.T.astype(np.float32))
        counts.append(np.bincount(key * bins + part, minlength=units * size * bins))
        sums.append(np.bincount(key * bins + part, rt, units * size * bins))
    count, total = (
        np.reshape(x, (-1, units, size, bins))[:, :, :timed].swapaxes(2, 3).astype(float) for x in (counts, sums)
    )
    trials = count.sum(axis=-1)
    return grouping.average(ratio(total.sum(axis=-1), trials)), grouping.average(ratio(count, trials[..., None]))


def selection(predictions: Predictions, by: Names, subject: Names) -> tuple[Predictions, list[str]]:
    """The predictions for `subject`, and the factors to show them by."""
    if subject is not None:
        predictions = predictions.take(of_subjects(predictions.trials, subject)[predictions.trials.subject])
    return predictions, usual_factors(predictions.design, predictions.trials) if by is None else as_list(by)


def quantile_name(probability: float) -> str:
    return f"rt_q{100 * probability:g}"


def statistics_table(
    predictions: Predictions, by: Names = None, subject: Names = None, outcome: str | None = None, pooled: bool = False
) -> pd.DataFrame:
    """Each outcome's proportion, mean time and quantiles by cell: averaged over those who have it, or `pooled`."""
    predictions, factors = selection(predictions, by, subject)
    trials = predictions.trials
    grouping = Grouping.of(trials, factors, pooled)
    categories = Categories.of(predictions.design, trials, chosen_outcome(trials, factors, outcome), confidence=True)
    found = tally(predictions, grouping, categories, QUANTILES)
    values = np.concatenate([found.proportion[..., None], found.mean[..., None], found.quantiles], axis=-1)
    band = Band.of(grouping.average(values))
    cell, category, statistic = np.nonzero(~np.isnan(band.observed) | ~np.isnan(band.predicted))
    names = np.array(["proportion", "rt_mean", *map(quantile_name, QUANTILES)], object)
    table = {
        f"{name} (factor)" if name in TABLE_COLUMNS else name: np.array(levels, object)[codes[cell]]
        for name, levels, codes in zip(grouping.by, grouping.levels, grouping.codes.T, strict=True)
    }
    count = grouping.total(found.trials[:1])[0, cell, category].astype(int)
    own = np.array(categories.labels, object)[category], names[statistic], count, *band.at(cell, category, statistic)
    return pd.DataFrame(table | dict(zip(TABLE_COLUMNS, own, strict=True)))
