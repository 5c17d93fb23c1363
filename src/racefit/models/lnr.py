"""The lognormal race: independent lognormal finishing times."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import log_ndtr

from racefit.models.normal import log_phi
from racefit.models.race import Context, Floats, Parameter, Race, Values


def log_density(t: Array, values: Values, context: Context) -> Array:
    z = (jnp.log(t) - values["mu"]) / values["sigma"]
    losers = log_ndtr(-z[1:])
    if context.racing is not None:
        losers = jnp.where(context.racing[1:], losers, 0.0)
    return log_phi(z[0]) - jnp.log(values["sigma"][0] * t) + losers.sum(0)


def log_survivor(t: Array, values: Values, context: Context) -> Array:
    each = log_ndtr((values["mu"] - jnp.log(t)) / values["sigma"])
    return (each if context.racing is None else jnp.where(context.racing, each, 0.0)).sum(0)


def simulate(rng: np.random.Generator, values: Values, context: Context) -> Floats:
    return np.exp(values["mu"] + values["sigma"] * rng.standard_normal(values["mu"].shape))


def start(decision_time: float) -> dict[str, float]:
    return {"mu": math.log(decision_time) + 0.35, "sigma": 0.6}


LNR = Race(
    name="lnr",
    title="Lognormal race",
    parameters=(
        Parameter("mu", "mean of the log finishing time", "identity", "match", unit="log s"),
        Parameter("sigma", "SD of the log finishing time", mean="normal(-0.5, 1)", effect="normal(0, 0.5)"),
    ),
    log_density=log_density,
    log_survivor=log_survivor,
    simulate=simulate,
    maskable=True,
    start=start,
    references=(
        "Heathcote, A., & Love, J. (2012). Linear deterministic accumulator models of simple choice. "
        "Frontiers in Psychology, 3, 292.",
        "Rouder, J. N., Province, J. M., Morey, R. D., Gomez, P., & Heathcote, A. (2015). The lognormal race: "
        "A cognitive-process model of choice and latency with desirable psychometric properties. "
        "Psychometrika, 80, 491–513.",
    ),
)
