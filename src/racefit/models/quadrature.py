"""Gauss-Legendre quadrature in logs, at the orders of accuracy from which a sampler chooses."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from racefit.models.logarithm import log
from racefit.models.race import Floats

LogIntegrand = Callable[[Array], Array]
"""Gets its nodes along a new first axis."""

NEGLIGIBLE = -1e300
"""Stands for log 0 where -inf would make a gradient NaN."""
ZOOM_POINTS = 12
ZOOM_ROUNDS = 3


class Rule(NamedTuple):
    points: int
    """For integrals that seldom span more than a few SDs of a bell."""
    wide_points: int
    """For those that may span a whole one."""
    depth: float
    """An integrand is dropped where its log is this far below its peak."""
    resolution: float
    """The smallest difference between two probabilities, relative to them, that the rule can be trusted with."""


RULES = (
    Rule(5, 12, 9.0, 1e-2),
    Rule(7, 16, 11.0, 1e-3),
    Rule(10, 20, 13.0, 1e-4),
    Rule(18, 32, 18.0, 1e-6),
    Rule(32, 56, 25.0, 1e-8),
)


@cache
def _gauss(points: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(points)
    return (nodes + 1) / 2, weights / 2


def _along_new_axis(x: Floats, rank: int) -> Array:
    return jnp.asarray(x.reshape(-1, *[1] * rank))


def log_sum(log_terms: Array, weights: Any = 1.0) -> Array:
    """The log of the weighted sum over the first axis."""
    largest = jnp.maximum(lax.stop_gradient(log_terms).max(axis=0), NEGLIGIBLE)
    return log((weights * jnp.exp(log_terms - largest)).sum(axis=0)) + largest


def log_mean(log_f: LogIntegrand, lo: Any, hi: Array, points: int) -> Array:
    """The log of the mean of exp(log_f) from `lo` to `hi`, which has as many axes as the result."""
    nodes, weights = (_along_new_axis(x, hi.ndim) for x in _gauss(points))
    return log_sum(log_f(lo + (hi - lo) * nodes), weights)


def zoom(log_f: LogIntegrand, end: Array, depth: float) -> tuple[Array, Array]:
    """The part of [0, end] where a single-peaked integrand matters, found on ever finer grids. Not differentiated.

    `end` has the shape of the result. The upper limit is inf if the integrand matters all the way to `end`.
    """
    end = lax.stop_gradient(end)
    index = _along_new_axis(np.arange(ZOOM_POINTS, dtype=float), end.ndim)

    def narrow(_: Array, limits: tuple[Array, Array]) -> tuple[Array, Array]:
        lo, hi = limits
        step = (hi - lo) / ZOOM_POINTS
        heights = lax.stop_gradient(log_f(lo + step * (index + 0.5)))
        matters = heights >= heights.max(axis=0) - depth
        first = jnp.where(matters, index, ZOOM_POINTS - 1).min(axis=0)
        last = jnp.where(matters, index, 0).max(axis=0)
        return jnp.maximum(lo, lo + step * (first - 0.5)), jnp.minimum(hi, lo + step * (last + 1.5))

    lo, hi = lax.fori_loop(0, ZOOM_ROUNDS, narrow, (jnp.zeros_like(end), end))
    return lo, jnp.where(hi < end * (1 - 1e-9), hi, jnp.inf)
