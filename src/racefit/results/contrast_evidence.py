"""Savage-Dickey Bayes factors: the prior density at zero of a linear contrast, over its posterior density there."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from racefit.design.priors import Prior
from racefit.models.race import Floats

GRADIENT_STEP = 1e-4
LONGEST_STEP = 0.5
MOST_STEPS = 40
CHECKED_DRAWS = 24
TOLERANCE = 1e-5
PRIOR_POINTS = 2**14
LEAST_BEYOND = 10
"""With fewer draws on the far side of zero, the density there would be a guess."""
BANDWIDTH = 0.7
"""In posterior SDs."""
NOT_LINEAR = (
    "No Bayes factor: a value of zero is not a linear constraint on the link-scale coefficients. "
    "It is for the median person's differences on that scale, such as log(B)[E=a] - log(B)[E=b]."
)


class BayesFactor(NamedTuple):
    bf10: float = np.nan
    bf10_at_least: float = np.nan
    note: str = ""


def null_plane(function: Callable[[Floats], Floats], draws: Floats, count: int) -> tuple[Floats, float] | None:
    """Weights w on the first `count` quantities, and c, such that `function` has the sign of w'x - c, if there are any.

    A difference of two thresholds, say, is not linear in their logs, but is zero exactly where one that is linear is.
    """
    point, steps = draws.mean(axis=0), GRADIENT_STEP * np.eye(count, draws.shape[1])
    for _ in range(MOST_STEPS):
        values = function(np.concatenate([point[None], point + steps, point - steps]))
        gradient = np.subtract(*values[1:].reshape(2, count)) / (2 * GRADIENT_STEP)
        size = float(np.linalg.norm(gradient))
        if not 0 < size < np.inf:
            return None
        weights, distance = gradient / size, values[0] / size
        point[:count] -= np.clip(distance, -LONGEST_STEP, LONGEST_STEP) * weights
        if abs(distance) < TOLERANCE / 100:
            break
    else:
        return None
    weights = np.where(np.abs(weights) < TOLERANCE / 10, 0.0, weights)
    offset, normal = float(weights @ point[:count]), np.pad(weights, (0, draws.shape[1] - count))
    sample = draws[:: max(len(draws) // CHECKED_DRAWS, 1)]
    on_plane = sample - (sample @ normal - offset)[:, None] * normal
    above, below = (function(on_plane + side * TOLERANCE * normal) for side in (1, -1))
    same_sign = function(sample) * (sample @ normal - offset) > 0
    return (weights, offset) if (above > 0).all() and (below < 0).all() and same_sign.all() else None


def prior_density(priors: Sequence[Prior], weights: Floats, at: float) -> float:
    """Of a weighted sum of independent coefficients: the widest one's density, over a Sobol set of the rest."""
    from scipy.stats import qmc

    *rest, widest = sorted(np.flatnonzero(weights).tolist(), key=lambda i: abs(weights[i]) * priors[i].bulk[1])
    others = np.zeros(1)
    for i, chances in zip(rest, qmc.Sobol(len(rest), rng=1).random(PRIOR_POINTS).T, strict=True):
        others = others + weights[i] * priors[i].distribution().ppf(chances)
    return float(priors[widest].distribution().pdf((at - others) / weights[widest]).mean() / abs(weights[widest]))


def density_at(draws: Floats, at: float) -> float:
    """By a local log-quadratic fit (Hjort & Jones, 1996), which unlike a kernel estimate is unbiased for a normal."""
    lower, upper = np.quantile(draws, [0.16, 0.84])
    width, x = BANDWIDTH * (upper - lower) / 2, draws - at
    kernel = np.exp(-0.5 * (x / width) ** 2)
    centre = np.average(x, weights=kernel)
    variance = np.average((x - centre) ** 2, weights=kernel)
    return float(kernel.mean() * np.exp(-0.5 * centre**2 / variance) / np.sqrt(2 * np.pi * variance))


def savage_dickey(function: Callable[[Floats], Floats], draws: Floats, priors: Sequence[Prior]) -> BayesFactor:
    """For `function` of `draws` not being zero. The first columns of `draws` have these independent `priors`."""
    plane = null_plane(function, draws, len(priors))
    if plane is None:
        return BayesFactor(note=NOT_LINEAR)
    weights, offset = plane
    bounds = np.array([(prior.form.lower, prior.form.upper) for prior in priors])[weights != 0]
    lowest, highest = np.sort(bounds * weights[weights != 0, None], axis=1).sum(axis=0)
    if not lowest + TOLERANCE < offset < highest - TOLERANCE:
        return BayesFactor(note="No Bayes factor: the priors allow only one sign.")
    prior, linear = prior_density(priors, weights, offset), draws[:, : len(priors)] @ weights - offset
    linear = np.sort(linear * np.sign(np.median(linear)))
    edge = linear[min(LEAST_BEYOND, len(linear) // 2) - 1]
    if edge <= 0:
        return BayesFactor(prior / density_at(linear, 0.0))
    # A density that rises from zero to the edge is below its value there, and below the tail's mass (doubled, to
    # allow for chance) spread evenly over that stretch.
    most = min(density_at(linear, edge), 2 * LEAST_BEYOND / len(linear) / edge)
    return BayesFactor(np.nan, prior / most, "Too few draws reach zero to give more than a bound on the Bayes factor.")
