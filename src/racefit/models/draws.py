"""Normal draws that are conditioned on being positive, however unlikely that is."""

import math

import numpy as np

from racefit.models.race import Floats

PLAIN_ROUNDS = 8
# A tilted round accepts about a third or more, so the chance of a draw being left after these is under 1e-30.
TILTED_ROUNDS = 200
# This far below zero, the tail of a normal is exponential to 1e-8.
FAR = 1e4


def positive_normal(rng: np.random.Generator, mean: Floats) -> Floats:
    """Draws from N(mean, 1) given that they are positive: one plain try, then inversion for those that fail."""
    from scipy.special import log_ndtr, ndtri_exp

    draws = mean + rng.standard_normal(mean.shape)
    failed = draws <= 0
    low = mean[failed]
    exponential = rng.standard_exponential(low.shape)
    inverted = low - ndtri_exp(log_ndtr(low) - exponential)
    draws[failed] = np.where(low < -FAR, exponential / np.maximum(-low, FAR), inverted)
    return draws


def correlated_pair(rng: np.random.Generator, rho: Floats) -> Floats:
    """Standard normal pairs (2, *rho.shape)."""
    pair = rng.standard_normal((2, *rho.shape))
    pair[1] = rho * pair[0] + np.sqrt((1 - rho) * (1 + rho)) * pair[1]
    return pair


def positive_pair(rng: np.random.Generator, means: Floats, rho: Floats) -> Floats:
    """Pairs with unit SDs and correlation `rho`, given that both are positive."""
    flat_means, flat_rho = means.reshape(2, -1), rho.ravel()
    pairs = flat_means + correlated_pair(rng, flat_rho)
    left = np.flatnonzero((pairs <= 0).any(axis=0))
    for _ in range(PLAIN_ROUNDS):
        pairs[:, left] = again = flat_means[:, left] + correlated_pair(rng, flat_rho[left])
        left = left[(again <= 0).any(axis=0)]
    if left.size:
        pairs[:, left] = _unlikely_pair(rng, flat_means[:, left], flat_rho[left])
    return pairs.reshape(means.shape)


def _hazard(z: Floats) -> Floats:
    """φ(z) / Φ(z)."""
    from scipy.special import erfcx

    hazard: Floats = math.sqrt(2 / math.pi) / erfcx(-z / math.sqrt(2))
    return hazard


def _unlikely_pair(rng: np.random.Generator, means: Floats, rho: Floats) -> Floats:
    """Exact draws by rejection from an exponentially tilted proposal (Botev, 2017).

    The member with the lower mean has density ∝ φ(x - lower) Φ(intercept + slope x) on x > 0. Putting a tangent
    in place of log Φ bounds that by a shifted normal, most tightly when it touches at that normal's own mean.
    """
    from scipy.special import log_ndtr

    lower, sd = means.min(axis=0), np.sqrt((1 - rho) * (1 + rho))
    intercept, slope = (means.max(axis=0) - rho * lower) / sd, rho / sd
    lo, hi = np.zeros_like(lower), np.abs(lower) + 10
    for _ in range(60):
        touch = (lo + hi) / 2
        tilt = slope * _hazard(intercept + slope * touch)
        centre = lower + tilt
        above = np.where(centre < -FAR, 1 / np.maximum(-centre, FAR), centre + _hazard(centre)) > touch
        lo, hi = np.where(above, touch, lo), np.where(above, hi, touch)

    at_touch = log_ndtr(intercept + slope * touch)
    first, left = np.empty_like(lower), np.arange(lower.size)
    for _ in range(TILTED_ROUNDS):
        first[left] = x = positive_normal(rng, centre[left])
        shortfall = at_touch[left] + tilt[left] * (x - touch[left]) - log_ndtr(intercept[left] + slope[left] * x)
        left = left[rng.standard_exponential(left.size) < shortfall]
        if not left.size:
            break
    pair = np.stack([first, sd * positive_normal(rng, intercept + slope * first)])
    return np.where(means[0] <= means[1], pair, pair[::-1])
