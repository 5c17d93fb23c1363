"""The linear ballistic accumulator: uniform start points and normal drift rates, all independent."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from racefit.models.normal import cdf, phi
from racefit.models.race import Context, Floats, Parameter, Race, Values


def _terms(t: Array, values: Values, context: Context) -> tuple[Array, Array]:
    v, sv, A, B = (values[name] for name in ("v", "sv", "A", "B"))
    z0, z1 = (B / t - v) / sv, ((A + B) / t - v) / sv
    f = (v * (cdf(z1) - cdf(z0)) + sv * (phi(z0) - phi(z1))) / A
    s = t * sv / A * (z1 * cdf(z1) + phi(z1) - z0 * cdf(z0) - phi(z0))
    if context.truncated:
        f, s = f / cdf(v / sv), (s - cdf(-v / sv)) / cdf(v / sv)
    return f, s if context.racing is None else jnp.where(context.racing, s, 1.0)


def log_density(t: Array, values: Values, context: Context) -> Array:
    f, s = _terms(t, values, context)
    return jnp.log(f[0]) + jnp.log(s[1:]).sum(0)


def log_survivor(t: Array, values: Values, context: Context) -> Array:
    return jnp.log(_terms(t, values, context)[1]).sum(0)


def positive_normal(rng: np.random.Generator, mean: Floats) -> Floats:
    """Draws from N(mean, 1) given that they are positive: one plain try, then inversion for those that fail."""
    from scipy.special import log_ndtr, ndtri_exp

    draws = mean + rng.standard_normal(mean.shape)
    failed = draws <= 0
    low = mean[failed]
    draws[failed] = low - ndtri_exp(log_ndtr(low) - rng.standard_exponential(low.shape))
    return draws


def simulate(rng: np.random.Generator, values: Values, context: Context) -> Floats:
    mean = values["v"] / values["sv"]
    rates = values["sv"] * (positive_normal(rng, mean) if context.truncated else rng.normal(mean))
    distances = values["B"] + values["A"] * rng.random(mean.shape)
    return np.divide(distances, rates, out=np.full(mean.shape, np.inf), where=rates > 0)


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
    maskable=True,
    untruncated=True,
    scale_parameters=("sv", "A", "B", "v"),
    start=start,
    references=(
        "Brown, S. D., & Heathcote, A. (2008). The simplest complete model of choice response time: "
        "Linear ballistic accumulation. Cognitive Psychology, 57, 153–178.",
    ),
)
