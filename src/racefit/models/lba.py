"""The linear ballistic accumulator: uniform start points and normal drift rates, all independent."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from racefit.models.ballistic import log_term
from racefit.models.draws import positive_normal
from racefit.models.independent import total
from racefit.models.normal import log_cdf
from racefit.models.race import Context, Floats, Parameter, Race, Run, Values


def standardised(values: Values) -> tuple[Array, Array, Array]:
    """v, A and B in units of sv."""
    per_sv = 1 / values["sv"]
    return values["v"] * per_sv, values["A"] * per_sv, values["B"] * per_sv


def _log_joint(t: Array, values: Values, context: Context, winners: int) -> Array:
    v, A, B = standardised(values)
    wins = (np.arange(len(v)) < winners).reshape(-1, *[1] * t.ndim)
    joint = total(log_term(1 / t, v, A, B, wins, context.truncated), context.racing)
    return joint - total(log_cdf(v), context.racing) if context.truncated else joint


def log_density(t: Array, values: Values, context: Context) -> Array:
    return _log_joint(t, values, context, winners=1)


def log_survivor(t: Array, values: Values, context: Context) -> Array:
    return _log_joint(t, values, context, winners=0)


def onset(t: Array, values: Values, depth: float) -> Array:
    v, _, B = standardised(values)
    z = jnp.maximum(B / t - v, 0.0)
    return B / (v + jnp.sqrt(z * z + 2 * depth))


def run(rng: np.random.Generator, values: Values, rates: Floats) -> Run:
    """Race from random start points, at rates given in units of sv."""
    rates = rates * values["sv"]
    starts, thresholds = values["A"] * rng.random(rates.shape), values["A"] + values["B"]
    times = np.divide(thresholds - starts, rates, out=np.full(rates.shape, np.inf), where=~(rates <= 0))
    return Run(times, (starts + rates * times.min(axis=0)) / thresholds)


def simulate(rng: np.random.Generator, values: Values, context: Context) -> Run:
    mean = values["v"] / values["sv"]
    return run(rng, values, positive_normal(rng, mean) if context.truncated else rng.normal(mean))


def start(decision_time: float) -> dict[str, float]:
    return {"v": 2.0, "sv": 1.0, "A": 1.6 * decision_time, "B": 1.8 * decision_time}


LBA = Race(
    name="lba",
    title="Linear ballistic accumulator",
    parameters=(
        Parameter(
            "v",
            "mean drift rate",
            "identity",
            "match",
            mean="normal(2, 3)",
            effect="normal(0, 2)",
            sd="half_t(4, 1)",
            unit="evidence/s",
        ),
        Parameter(
            "sv",
            "SD of the drift rate between trials",
            default=1.0,
            mean="normal(0, 1)",
            effect="normal(0, 0.5)",
            unit="evidence/s",
        ),
        Parameter("A", "range of the start point", unit="evidence"),
        Parameter("B", "gap from the highest start point to the threshold", unit="evidence"),
    ),
    log_density=log_density,
    log_survivor=log_survivor,
    simulate=simulate,
    onset=onset,
    maskable=True,
    untruncated=True,
    scale_parameters=("sv", "A", "B", "v"),
    start=start,
    references=(
        "Brown, S. D., & Heathcote, A. (2008). The simplest complete model of choice response time: "
        "Linear ballistic accumulation. Cognitive Psychology, 57, 153–178.",
    ),
)
