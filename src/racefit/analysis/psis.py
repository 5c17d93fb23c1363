"""Pareto-smoothed leave-one-out (Vehtari et al., 2024) and WAIC, for thousands of trials at once.

The results equal ArviZ's, which the tests check. ArviZ takes one trial at a time, too slow for 100,000 of them.
"""

import math
from typing import NamedTuple

import numpy as np

from racefit.models.race import Floats

NUMBERS_AT_ONCE = 100_000
PRIOR_TAIL_DRAWS = 10


class Pointwise(NamedTuple):
    elpd_loo: Floats
    p_loo: Floats
    pareto_k: Floats
    elpd_waic: Floats
    p_waic: Floats


def reliable_k(draws: int) -> float:
    """The Pareto k above which so many draws do not give a trustworthy estimate."""
    return min(1 - 1 / math.log10(draws), 0.7)


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """Shape and scale for each sorted row, by Zhang and Stephens (2009), with the shape shrunk towards 0.5."""
    count = excess.shape[1]
    points = 30 + math.isqrt(count)
    grid = 1 - np.sqrt(points / (np.arange(points) + 0.5))
    rates = grid[:, None] / (3 * excess[:, int(count / 4 + 0.5) - 1]) + 1 / excess[:, -1]
    shapes = np.stack([np.log1p(-rate[:, None] * excess).mean(axis=1) for rate in rates])
    log_likelihood = count * (np.log(-rates / shapes) - shapes - 1)
    weights = np.exp(log_likelihood - log_likelihood.max(axis=0))
    rate = (rates * weights).sum(axis=0) / weights.sum(axis=0)
    shape = np.log1p(-rate[:, None] * excess).mean(axis=1)
    return (count * shape + PRIOR_TAIL_DRAWS * 0.5) / (count + PRIOR_TAIL_DRAWS), -shape / rate


def _pointwise(log_likelihood: Floats, efficiency: float) -> Floats:
    draws = log_likelihood.shape[1]
    length = int(3 * math.sqrt(draws / efficiency) if draws * efficiency > 225 else draws / 5)
    ordered = np.sort(log_likelihood, axis=1)
    least, most = ordered[:, 0], ordered[:, -1]
    lppd = most + np.log(np.exp(ordered - most[:, None]).mean(axis=1))
    ratios = np.exp(least[:, None] - ordered)
    tail, cutoff = ratios[:, length - 1 :: -1], ratios[:, length, None]
    k, scale = _fit_pareto(tail - cutoff)
    log_beyond = np.log1p(-(np.arange(length) + 0.5) / length)
    smoothed = np.minimum(cutoff + (scale / k)[:, None] * np.expm1(-k[:, None] * log_beyond), 1.0)
    smoothed = np.where(np.isfinite(k)[:, None], smoothed, tail)
    # Outside the tail, a draw's weight times its likelihood is the same for all: the least likelihood.
    log_gains = np.log(smoothed) + ordered[:, length - 1 :: -1] - least[:, None]
    top = np.maximum(log_gains.max(axis=1), 0.0)
    total = np.exp(log_gains - top[:, None]).sum(axis=1) + (draws - length) * np.exp(-top)
    loo = least + top + np.log(total / (smoothed.sum(axis=1) + ratios[:, length:].sum(axis=1)))
    # No tail can be fitted if the weights are all alike, which is harmless, or if a few of them dwarf the rest.
    k = np.where(np.isfinite(k), k, np.where(cutoff[:, 0] > 0.5, 0.0, np.inf))
    variance = log_likelihood.var(axis=1, ddof=1)
    return np.stack([loo, lppd - loo, k, lppd - variance, variance])


def pointwise(log_likelihood: Floats, efficiency: float = 1.0) -> Pointwise:
    """From trial x draw. `efficiency` is the effective share of the draws."""
    step = max(NUMBERS_AT_ONCE // log_likelihood.shape[1], 1)
    with np.errstate(all="ignore"):
        parts = [
            _pointwise(part, efficiency) for part in np.split(log_likelihood, range(step, len(log_likelihood), step))
        ]
    return Pointwise(*np.concatenate(parts, axis=1))
