"""Non-decision time: a fixed t0, or uniform from t0 to t0 + st0."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from racefit.models.quadrature import log_mean
from racefit.models.race import Parameter, Values

T0 = Parameter(
    "t0",
    "non-decision time (its lower edge, with st0)",
    per_accumulator=False,
    mean="normal(-1.3, 1)",
    effect="normal(0, 0.5)",
    unit="s",
)
ST0 = Parameter(
    "st0",
    "range of the non-decision time",
    default=0.0,
    per_accumulator=False,
    mean="normal(-2.3, 1)",
    effect="normal(0, 0.5)",
    unit="s",
)

OfDecisionTime = Callable[[Array], Array]


def _decision_time(rt: Array, values: Values) -> tuple[Array, Array]:
    """The time since t0, replaced by a harmless one where there is none, and where there is some."""
    started = rt > values["t0"]
    return jnp.where(started, rt - values["t0"], 1.0), started


def delay_density(log_density: OfDecisionTime, rt: Array, values: Values, order: int) -> Array:
    t, started = _decision_time(rt, values)
    if "st0" not in values:
        return jnp.where(started, log_density(t), -jnp.inf)
    share = t / jnp.maximum(values["st0"], t)
    mean = log_mean(lambda u: log_density(t - share * values["st0"] * u), t.ndim, order)
    return jnp.where(started, jnp.log(share) + mean, -jnp.inf)


def delay_survivor(log_survivor: OfDecisionTime, rt: Array, values: Values, order: int) -> Array:
    t, started = _decision_time(rt, values)
    if "st0" not in values:
        return jnp.where(started, log_survivor(t), 0.0)
    share = t / jnp.maximum(values["st0"], t)
    mean = log_mean(lambda u: log_survivor(t - share * values["st0"] * u), t.ndim, order)
    return jnp.where(started, jnp.where(share < 1, jnp.log(1 - share + share * jnp.exp(mean)), mean), 0.0)
