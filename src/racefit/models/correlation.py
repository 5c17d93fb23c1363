"""Two accumulators whose standard normal variates z (the winner's) and w (the loser's) are correlated."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from racefit.models.logarithm import log
from racefit.models.normal import TINY, log_cdf, log_phi
from racefit.models.quadrature import Rule, log_mean
from racefit.models.race import Parameter

REYNOLDS = (
    "Reynolds, A., Kvam, P. D., Osth, A. F., & Heathcote, A. (2020). Correlated racing evidence accumulator models. "
    "Journal of Mathematical Psychology, 96, 102331."
)


def rho_of(what: str) -> Parameter:
    description = f"correlation of the two {what}"
    return Parameter(
        "rho", description, "atanh", per_accumulator=False, mean="normal(0, 0.75)", effect="normal(0, 0.5)"
    )


def residual_sd(rho: Array) -> Array:
    """The SD of w given z. Its mean is rho z."""
    return jnp.sqrt((1 - rho) * (1 + rho))


def _where_it_matters(box: tuple[Any, ...], rho: Array, depth: float) -> tuple[Array, Array]:
    """The range of z over which the joint density on a box is within `depth` of its highest value there."""
    z_lo, z_hi, w_lo, w_hi = box
    sd = residual_sd(rho)
    z = jnp.clip(rho * jnp.clip(0.0, w_lo, w_hi), z_lo, z_hi)
    residual = (jnp.clip(rho * z, w_lo, w_hi) - rho * z) / sd
    square = (z * z + residual * residual) * (1 + 1e-12) + 2 * depth

    def extreme(side: int) -> Array:
        w = jnp.clip(side * rho * jnp.sqrt(square), w_lo, w_hi)
        return rho * w + side * sd * jnp.sqrt(jnp.maximum(square - w * w, 0.0))

    return extreme(-1), extreme(1)


def log_mean_over_winner(
    log_f: Callable[[Array, Array], Array],
    z_lo: Array,
    width: Array,
    w_range: tuple[Any, Any],
    rho: Array,
    points: int,
    depth: float,
) -> Array:
    """log of the mean over u in [0, 1] of φ(z) exp(log_f(u, z)), where z = z_lo + width u.

    `log_f` holds the expectation, given z, of a weight on w that vanishes outside `w_range`. That tells where the
    integrand lies, so no nodes are spent on finding it.
    """
    fixed_lo, fixed_width, fixed_w, fixed_rho = lax.stop_gradient((z_lo, jnp.maximum(width, TINY), w_range, rho))
    limits = _where_it_matters((fixed_lo, fixed_lo + fixed_width, *fixed_w), fixed_rho, depth)
    lo, hi = (jnp.clip((limit - fixed_lo) / fixed_width, 0.0, 1.0) for limit in limits)

    def integrand(u: Array) -> Array:
        z = z_lo + width * u
        return log_phi(z) + log_f(u, z)

    return log_mean(integrand, lo, hi, points) + log(jnp.maximum(hi - lo, TINY))


def log_both_above(limits: Array, rho: Array, rule: Rule) -> Array:
    """log P(z > limits[0], w > limits[1]), accurate in relative terms however small."""
    # With the higher limit outside, the step that a strong correlation makes is at the end of the range, not inside.
    first_is_higher = limits[0] > limits[1]
    outer, inner = jnp.where(first_is_higher, limits[0], limits[1]), jnp.where(first_is_higher, limits[1], limits[0])
    width, per_sd = lax.stop_gradient(jnp.abs(outer)) + 10, 1 / residual_sd(rho)

    def log_inner(_: Array, z: Array) -> Array:
        return log_cdf((rho * z - inner) * per_sd)

    mean = log_mean_over_winner(log_inner, outer, width, (inner, jnp.inf), rho, rule.wide_points, rule.depth)
    return mean + log(width)
