"""Confidence from the loser's place among its intermediate thresholds, for any race of two accumulators."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from racefit.models.normal import TINY, Polyline
from racefit.models.race import Floats, Parameter, Run, Values

THRESHOLDS = Parameter(
    "d",
    "confidence thresholds, as proportions of the choice threshold",
    "ordered",
    "accumulator",
    mean="normal(1, 1.5)",
    sd="half_t(4, 1)",
)
THRESHOLD_VARIABILITY = Parameter(
    "A_d", "range of the downward shift of the confidence thresholds", default=0.0, mean="normal(-2, 1)"
)


def band(thresholds: Array, confidence: Array) -> tuple[Array, Array]:
    """The edges between which a loser with these K - 1 thresholds stands. The higher the confidence, the lower."""
    levels = len(thresholds) + 1
    lo, hi = jnp.zeros(()), jnp.ones(())
    for k, threshold in enumerate(thresholds, start=1):
        lo = jnp.where(confidence == levels - k, threshold, lo)
        hi = jnp.where(confidence == levels - k + 1, threshold, hi)
    return lo, hi


def trapezoid(lo: Array, hi: Array, width: Array) -> Polyline:
    """P(lo <= y + U < hi) as a function of y >= 0, where U is uniform from 0 to `width` and lo >= 0."""
    span, divisor = hi - lo, jnp.maximum(width, TINY)
    top = span / jnp.maximum(divisor, span)
    knots = (jnp.maximum(lo - width, 0.0), jnp.clip(hi - width, 0.0, lo), jnp.maximum(lo, hi - width), hi)
    return Polyline(knots, (jnp.clip(1 - lo / divisor, 0.0, top), top, top, 0.0))


def of_loser(pair: Floats, winner: NDArray[np.intp]) -> Floats:
    losers: Floats = np.where(winner == 0, pair[1], pair[0])
    return losers


def rate(rng: np.random.Generator, run: Run, winner: NDArray[np.intp], values: Values) -> NDArray[np.intp]:
    """Simulated confidence, from 1: one more for each threshold that the loser has not reached."""
    evidence = of_loser(run.evidence, winner)
    if "A_d" in values:
        evidence = evidence + of_loser(values["A_d"], winner) * rng.random(winner.shape)
    confidence = np.ones_like(winner)
    for threshold in values["d"]:
        confidence += evidence < of_loser(threshold, winner)
    return confidence
