"""The multiple-threshold lognormal race: the correlated race, with confidence from the loser's evidence."""

from dataclasses import replace

import jax.numpy as jnp
from jax import Array

from racefit.models import clnr
from racefit.models.clnr import CLNR, log_evidence_of_loser
from racefit.models.confidence import THRESHOLD_VARIABILITY, THRESHOLDS, trapezoid
from racefit.models.lnr import log_winner
from racefit.models.logarithm import log
from racefit.models.normal import TINY, log_interval
from racefit.models.quadrature import NEGLIGIBLE, log_sum
from racefit.models.race import Context, Values

LOG_ZERO = -1e6


def _log(evidence: Array) -> Array:
    return jnp.where(evidence > 0, log(jnp.maximum(evidence, TINY)), LOG_ZERO)


def _log_between(log_lo: Array, log_hi: Array, mean: Array, sd: Array) -> Array:
    per_sd = 1 / sd
    return log_interval((log_hi - mean) * per_sd, (log_hi - log_lo) * per_sd)


def _log_shifted_band(lo: Array, hi: Array, shift: Array, mean: Array, sd: Array) -> Array:
    """log P(the loser is in a band whose intermediate thresholds are lowered by up to `shift`)."""
    # The choice threshold stays at 1: raise it by the most it could be lowered, and cut the weight off there.
    weight = trapezoid(lo, jnp.where(hi < 1, hi, 1 + shift), shift)
    knots, heights = (jnp.stack(jnp.broadcast_arrays(*part)) for part in weight)
    knots = jnp.where(knots < 1, knots, 1.0)
    log_knots, widths = _log(knots), knots[1:] - knots[:-1]

    # A straight piece of weight contributes its probability times its height at the mean of the evidence on it.
    centres = jnp.stack([mean, mean + sd * sd])[:, None]
    probability, tilted = _log_between(log_knots[:-1], log_knots[1:], centres, sd)
    mean_on_piece = jnp.exp(jnp.minimum(mean + sd * sd / 2 + tilted - probability, 0.0))
    wide = widths > 1e-7 * knots[1:]
    along = jnp.where(wide, (mean_on_piece - knots[:-1]) / jnp.where(wide, widths, 1.0), 0.5)
    height = heights[:-1] + (heights[1:] - heights[:-1]) * jnp.clip(along, 1e-15, 1 - 1e-15)
    return log_sum(jnp.where(widths > 0, probability, NEGLIGIBLE), height)


def log_density(t: Array, values: Values, context: Context) -> Array:
    if context.band is None:
        return clnr.log_density(t, values, context)
    log_t, (lo, hi) = log(t), context.band
    mean, sd = log_evidence_of_loser(log_t, values)
    if "A_d" in values:
        return log_winner(log_t, values) + _log_shifted_band(lo, hi, values["A_d"][1], mean, sd)
    return log_winner(log_t, values) + _log_between(_log(lo), _log(hi), mean, sd)


MTLNR = replace(
    CLNR,
    name="mtlnr",
    title="Multiple-threshold lognormal race",
    parameters=(*CLNR.parameters, THRESHOLDS, THRESHOLD_VARIABILITY),
    log_density=log_density,
    confidence=True,
)
