"""Integrals over several log g at once, by importance sampling on scrambled Sobol points with a fixed seed.

The proposal is a product of the integrand's own profiles along the axes of its Laplace approximation. That follows
the long right tails and any second mode, which make a normal or t proposal's weights heavy-tailed.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import qmc

from racefit.analysis.bayes_tests.priors import LOG_G_LIMITS
from racefit.data.labels import Floats

LogDensity = Callable[[Floats], Floats]
"""Takes points in rows."""

REPLICATES = 8
POINTS = (128, 256, 512, 1024, 2048, 4096)
"""In each replicate, tried in turn."""
FLATTENING = 0.8
"""The power to which profiles are raised, so that the proposal is wider than the integrand."""

# In SDs from the mode: close together near it, and reaching far.
_PROFILE_AT = np.sinh(np.linspace(-4, 4, 33))
_EDGES = np.sinh(np.linspace(-4, 4, 2049))


class Integral(NamedTuple):
    log_value: float
    error: float
    """The standard error, relative to the value."""


def find_mode(log_density: LogDensity, dimensions: int) -> Floats:
    step = 1e-3
    stencil = step * np.vstack([np.zeros(dimensions), np.eye(dimensions), -np.eye(dimensions)])

    def value_and_slope(point: Floats) -> tuple[float, Floats]:
        values = -log_density(point + stencil)
        return values[0], (values[1 : dimensions + 1] - values[dimensions + 1 :]) / (2 * step)

    # Two large effects hide each other until both g are large, so the start is chosen along the diagonal.
    diagonal = np.outer(np.arange(-2.0, 24.0, 2.0), np.ones(dimensions))
    start = diagonal[np.argmax(log_density(diagonal))]
    bounds = [LOG_G_LIMITS] * dimensions
    return minimize(value_and_slope, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"gtol": 0.01}).x


def _laplace_axes(log_density: LogDensity, mode: Floats) -> Floats:
    """Rows one SD long: the symmetric root of the covariance, which stays nearest to the separate g."""
    step = 0.02
    moves = step * np.eye(len(mode))
    first, second = np.triu_indices(len(mode))
    pairs = moves[first] + moves[second]
    centre, singly, jointly = (
        log_density(mode + offsets) + log_density(mode - offsets) for offsets in (0 * moves[:1], moves, pairs)
    )
    curvature = np.zeros_like(moves)
    curvature[second, first] = (singly[first] + singly[second] - jointly - centre) / (2 * step**2)
    precisions, vectors = np.linalg.eigh(curvature)
    return np.asarray(vectors / np.sqrt(np.maximum(precisions, 0.2)) @ vectors.T)


def _cell_probabilities(profile: Floats) -> Floats:
    """The proposal along one axis, as a histogram on _EDGES."""
    heights = np.maximum(FLATTENING * (profile - profile.max()), -25.0)
    masses = np.exp(PchipInterpolator(_PROFILE_AT, heights)((_EDGES[1:] + _EDGES[:-1]) / 2)) * np.diff(_EDGES)
    return np.asarray(masses / masses.sum())


@cache
def _sobol(dimensions: int) -> Floats:
    """Dimension x point x replicate."""
    rng = np.random.default_rng(0)
    return np.array([qmc.Sobol(dimensions, rng=rng).random(POINTS[-1]) for _ in range(REPLICATES)]).T


def integrate(log_density: LogDensity, mode: Floats, tolerance: float) -> Integral:
    """The integral of exp(log_density), refined until its error is within `tolerance` or the points run out."""
    axes = _laplace_axes(log_density, mode)
    histograms = [_cell_probabilities(log_density(mode + np.outer(_PROFILE_AT, axis))) for axis in axes]

    def log_weights(uniforms: Floats) -> Floats:
        positions = np.empty_like(uniforms)
        log_proposal = np.full(uniforms.shape[1], -np.linalg.slogdet(axes)[1])
        for axis, histogram in enumerate(histograms):
            cumulative = np.append(0.0, np.cumsum(histogram))
            positions[axis] = np.interp(uniforms[axis], cumulative, _EDGES)
            log_proposal += np.log(histogram / np.diff(_EDGES))[np.searchsorted(_EDGES[1:-1], positions[axis])]
        return np.asarray(log_density(mode + positions.T @ axes) - log_proposal)

    sums = np.full(REPLICATES, -np.inf)
    for done, count in zip((0, *POINTS), POINTS, strict=False):
        weights = log_weights(_sobol(len(mode))[:, done:count].reshape(len(mode), -1))
        sums = np.logaddexp(sums, logsumexp(weights.reshape(-1, REPLICATES), axis=0))
        estimates = np.exp(sums - sums.max())
        error = float(estimates.std(ddof=1) / estimates.mean()) / math.sqrt(REPLICATES)
        if error <= tolerance:
            break
    return Integral(float(sums.max()) + math.log(estimates.mean() / count), error)
