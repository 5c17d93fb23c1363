"""Every trial's exact log likelihood at many draws, a few thousand trials at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from racefit.design.predictors import Indices, group_rows
from racefit.inference.compiler import compiled
from racefit.inference.layout import Layout, Shape
from racefit.inference.likelihood import Likelihood
from racefit.models.race import Floats

NODES_AT_ONCE = 2000
DRAWS_AT_ONCE = 32
NONE = -1

_densities = compiled(lambda likelihood, draws: jax.lax.map(likelihood.log_densities, draws))
_masses = compiled(lambda likelihood, draws: jax.lax.map(likelihood.log_masses, draws))


def in_batches(function: Callable[..., Any], size: int, *draws: Floats) -> Any:
    """Batches of one size, so that one compiled program serves any number of draws."""
    count = len(draws[0])
    batches = np.arange(count + -count % size).reshape(-1, size) % count
    parts = [jax.tree.map(np.asarray, function(*(array[batch] for array in draws))) for batch in batches]
    return jax.tree.map(lambda *pieces: np.concatenate(pieces)[:count], *parts)


def _at_draws(program: Callable[..., Any], likelihood: Likelihood, draws: Floats) -> Floats:
    return in_batches(partial(program, jax.device_put(likelihood)), DRAWS_AT_ONCE, draws)  # type: ignore[no-any-return]


class TrialLikelihood:
    """Trials that have the same likelihood whatever the parameters make one unit, which is computed once."""

    def __init__(self, layout: Layout) -> None:
        self.layout, count = layout, len(layout.trials)
        # A trial has a density or, if missed, the mass of an interval. It may be divided by the mass of another.
        node, missed, kept = np.full((3, count), NONE)
        node[layout.answered] = layout.node_of_trial
        if layout.intervals:
            (trial, _, _, sign), (row, _) = layout.interval_terms, layout.intervals[1]
            missed[trial[sign > 0]], kept[trial[sign < 0]] = row[sign > 0], row[sign < 0]
        self.unit_of_trial, first = group_rows([layout.trials.subject, node, missed, kept], count)
        self.subject, self.trials = layout.trials.subject[first], np.bincount(self.unit_of_trial)
        self._node, self._missed, self._kept = node[first], missed[first], kept[first]

    def chunks(self, draws: Floats) -> Iterator[tuple[Indices, Floats]]:
        """Units, and their log likelihoods as unit x draw, for `draws` (draw x subject x coefficient)."""
        layout, room = self.layout, max(NODES_AT_ONCE // draws.shape[1], 1)
        width, rows = layout.cheapest_shape(layout.nodes)
        width = min(width, room)
        shape = Shape(width, min(room // width, rows))
        placed, pages = layout.place(layout.nodes, shape), layout.pages(layout.nodes, shape)
        height = min(room, layout.intervals[0].weight.shape[1]) if layout.intervals else 1

        @lru_cache(maxsize=4)
        def masses(block: int) -> Floats:
            wanted = block * height + np.arange(height)
            part = jax.tree.map(lambda array: array.take(wanted, axis=-2, mode="clip"), pages[0].intervals)
            return _at_draws(_masses, replace(pages[0], intervals=part), draws)[:, 0]

        def with_masses(units: Indices, values: Floats) -> tuple[Indices, Floats]:
            for row, sign in ((self._missed[units], 1), (self._kept[units], -1)):
                for block in np.unique(row[row != NONE] // height):
                    own = row // height == block
                    values[own] += sign * masses(block)[:, row[own] % height, self.subject[units[own]]].T
            return units, values

        page_of_unit = np.where(self._node == NONE, NONE, placed.row[self._node] // shape.rows)
        for number, page in enumerate(pages):
            units = np.flatnonzero(page_of_unit == number)
            densities, node = _at_draws(_densities, replace(page, intervals=None), draws), self._node[units]
            values = densities[:, placed.node[node], placed.row[node] % shape.rows, placed.subject[node]]
            yield with_masses(units, np.ascontiguousarray(values.T))
        for block in np.unique(self._missed[self._missed != NONE] // height):
            units = np.flatnonzero(self._missed // height == block)
            yield with_masses(units, np.zeros((len(units), len(draws))))

    def by_subject(self, units: Indices, values: Floats) -> Floats:
        """Subject x draw: what one of `chunks` adds to each subject's log likelihood."""
        totals = np.zeros((len(self.layout.design.subjects), values.shape[1]))
        subjects, starts = np.unique(self.subject[units], return_index=True)
        totals[subjects] = np.add.reduceat(values * self.trials[units, None], starts)
        return totals
