"""Simultaneous bands for the ECDF of uniform ranks, after Säilynoja, Bürkner and Vehtari (2022)."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from racefit.design.predictors import Indices
from racefit.models.race import Floats

SMALLEST_P = 1e-12
"""Rounding hides anything less."""


@dataclass(frozen=True)
class RankTest:
    """For `runs` independent ranks from 0 to `draws`. A path is the number of ranks below 1, 2, ... `draws`."""

    runs: int
    draws: int

    @property
    def points(self) -> Floats:
        return np.arange(1, self.draws + 1) / (self.draws + 1)

    def path(self, ranks: Indices) -> Indices:
        return np.bincount(ranks, minlength=self.draws + 1).cumsum()[:-1]

    @cached_property
    def _tails(self) -> Floats:
        """Point x count: the smaller binomial tail."""
        counts, points = np.arange(self.runs + 1), self.points[:, None]
        return np.minimum(stats.binom.cdf(counts, self.runs, points), stats.binom.sf(counts - 1, self.runs, points))

    def _chance_of(self, tail: float) -> float:
        """That some point of a path has a tail this small: Poisson steps, conditioned on their total."""
        rate = self.runs / (self.draws + 1)
        step = stats.poisson.pmf(np.arange(int(rate + 12 * rate**0.5) + 30), rate)
        inside = np.eye(1, self.runs + 1)[0]
        for allowed in self._tails > tail * (1 + 1e-9):
            inside = np.convolve(inside, step)[: self.runs + 1] * allowed
        return float(1 - np.convolve(inside, step)[self.runs] / stats.poisson.pmf(self.runs, self.runs))

    def p_value(self, ranks: Indices) -> float:
        return max(self._chance_of(self._tails[np.arange(self.draws), self.path(ranks)].min()), SMALLEST_P)

    def band(self, alpha: float) -> tuple[Indices, Indices]:
        """The least and greatest counts at each point. A path leaves them just if its p-value is `alpha` or less."""
        candidates = np.unique(self._tails[self._tails <= alpha])
        rare = bisect_right(candidates, alpha, key=self._chance_of)
        allowed = self._tails > (candidates[rare - 1] * (1 + 1e-9) if rare else -1)
        return allowed.argmax(axis=1), self.runs - allowed[:, ::-1].argmax(axis=1)
