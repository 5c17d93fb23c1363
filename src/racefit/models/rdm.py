"""The racing diffusion model: independent Wiener processes with unit SD and uniform start points."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from racefit.models.ballistic import log_term
from racefit.models.independent import total
from racefit.models.logarithm import log
from racefit.models.normal import TINY, Point, log_of, mills, positive
from racefit.models.partials import WithPartials, with_partials
from racefit.models.quadrature import RULES, log_mean
from racefit.models.race import Context, Floats, Parameter, Race, Values


@with_partials
def _log_wald_survivor(distance: Array, drift: Array) -> WithPartials:
    """log P(no passage in unit time): Φ(z) - φ(z) M(distance + drift), for z = distance - drift and Mills ratio M."""
    z, ratio = distance - drift, mills(distance + drift)
    peak = jnp.where(z < 0, z, 0.0)
    point = Point.at(z, peak)
    by_distance = 2 * point.density * (1 - drift * ratio)
    # From very near the threshold the two terms cancel, and the survivor is proportional to the distance.
    near = distance < 1e-8 * jnp.maximum(drift, 1.0)
    scaled = positive(jnp.where(near, 2 * distance * point.tail_area, point.cdf - point.density * ratio))
    inverse = 1 / scaled
    return log_of(scaled, peak), (by_distance * inverse, -2 * distance * point.density * ratio * inverse)


def _in_unit_time(t: Array, values: Values, which: int | slice) -> tuple[Array, Array, Array]:
    """The v, A and B that make the same race with time in units of t."""
    per_root = 1 / jnp.sqrt(t)
    return values["v"][which] * t * per_root, values["A"][which] * per_root, values["B"][which] * per_root


def _log_survivors(t: Array, values: Values, which: slice, order: int) -> Array:
    (v, A, B), rule = _in_unit_time(t, values, which), RULES[order]
    # Only from this share of the start points, the nearest, can it have finished.
    share = lax.stop_gradient(jnp.clip((v + math.sqrt(2 * rule.depth) - B) / jnp.maximum(A, TINY), TINY, 1.0))
    near = log_mean(lambda u: _log_wald_survivor(B + A * u, v), 0.0, share, rule.points)
    return jnp.where(share < 1, log(jnp.maximum(1 - share + share * jnp.exp(near), TINY)), near)


def log_density(t: Array, values: Values, context: Context) -> Array:
    # In unit time, the Wald density averaged over start points is that of an untruncated LBA with sv = 1.
    winner = log_term(jnp.ones(()), *_in_unit_time(t, values, 0), wins=True, truncated=False) - log(t)
    return winner + total(_log_survivors(t, values, slice(1, None), context.order), context.racing, first=1)


def log_survivor(t: Array, values: Values, context: Context) -> Array:
    return total(_log_survivors(t, values, slice(None), context.order), context.racing)


def onset(t: Array, values: Values, depth: float) -> Array:
    v, _, B = _in_unit_time(t, values, slice(None))
    square = jnp.maximum(B - v, 0.0) ** 2 + 2 * depth
    return t * (2 * B / (jnp.sqrt(square) + jnp.sqrt(square + 4 * v * B))) ** 2


def simulate(rng: np.random.Generator, values: Values, context: Context) -> Floats:
    # The method of Michael, Schucany and Haas (1976), arranged so that it holds at v = 0.
    v = values["v"]
    distance = values["B"] + values["A"] * rng.random(v.shape)
    normal = np.abs(rng.standard_normal(v.shape))
    sooner = (2 * distance / (normal + np.sqrt(normal**2 + 4 * v * distance))) ** 2
    later = distance**2 / np.maximum(v * v * sooner, TINY)
    times: Floats = np.where(rng.random(v.shape) * (distance + v * sooner) <= distance, sooner, later)
    return times


def start(decision_time: float) -> dict[str, float]:
    scale = math.sqrt(decision_time)
    return {"v": 1.5 / scale, "A": 0.5 * scale, "B": 1.8 * scale}


RDM = Race(
    name="rdm",
    title="Racing diffusion model",
    parameters=(
        Parameter("v", "drift rate", default="match", mean="normal(0.3, 1.5)", unit="evidence/s"),
        Parameter("A", "range of the start point", mean="normal(-0.7, 1.5)", unit="evidence"),
        Parameter("B", "gap from the highest start point to the threshold", mean="normal(0.3, 1.5)", unit="evidence"),
    ),
    log_density=log_density,
    log_survivor=log_survivor,
    simulate=simulate,
    onset=onset,
    maskable=True,
    quadrature=("density", "survivor"),
    start=start,
    references=(
        "Logan, G. D., Van Zandt, T., Verbruggen, F., & Wagenmakers, E.-J. (2014). On the ability to inhibit thought "
        "and action: General and special theories of an act of control. Psychological Review, 121, 66–95.",
        "Tillman, G., Van Zandt, T., & Logan, G. D. (2020). Sequential sampling models without random between-trial "
        "variability: The racing diffusion model of speeded decision making. Psychonomic Bulletin & Review, 27, "
        "911–936.",
    ),
)
