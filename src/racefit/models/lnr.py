"""The lognormal race: independent lognormal finishing times."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from racefit.models.independent import total
from racefit.models.logarithm import log
from racefit.models.normal import log_cdf, log_phi
from racefit.models.race import Context, Floats, Parameter, Race, Values


def standardised(log_t: Array, values: Values, which: int | slice = slice(None)) -> Array:
    z: Array = (log_t - values["mu"][which]) * (1 / values["sigma"])[which]
    return z


def log_winner(log_t: Array, values: Values) -> Array:
    return log_phi(standardised(log_t, values, 0)) - log_t - log(values["sigma"][0])


def log_density(t: Array, values: Values, context: Context) -> Array:
    log_t = log(t)
    losers = log_cdf(-standardised(log_t, values, slice(1, None)))
    return log_winner(log_t, values) + total(losers, context.racing, first=1)


def log_survivor(t: Array, values: Values, context: Context) -> Array:
    return total(log_cdf(-standardised(log(t), values)), context.racing)


def onset(t: Array, values: Values, depth: float) -> Array:
    z = jnp.minimum(standardised(log(t), values), 0.0)
    return jnp.exp(values["mu"] - values["sigma"] * jnp.sqrt(z * z + 2 * depth))


def simulate(rng: np.random.Generator, values: Values, context: Context) -> Floats:
    times: Floats = np.exp(values["mu"] + values["sigma"] * rng.standard_normal(values["mu"].shape))
    return times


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
    onset=onset,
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
