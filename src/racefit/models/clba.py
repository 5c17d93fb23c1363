"""The correlated LBA: two drift rates that are bivariate normal, given that both are positive."""

from collections.abc import Callable
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import Array

from racefit.models.correlation import REYNOLDS, log_both_above, log_mean_over_winner, residual_sd, rho_of
from racefit.models.draws import positive_pair
from racefit.models.lba import LBA, run, standardised
from racefit.models.logarithm import log
from racefit.models.mtlba import weight_of_travel
from racefit.models.normal import TINY, log_expectation
from racefit.models.quadrature import RULES, log_sum
from racefit.models.race import Context, Run, Values


def _log_mean_over_travel(
    log_weight: Callable[[Array], Array],
    nearest: Array,
    spread: Array,
    points: int,
    t: Array,
    values: Values,
    context: Context,
) -> Array:
    """Average over accumulator 0 having travelled nearest + spread u by time t, with accumulator 1 in its band.

    What is averaged is the density of the rate that this takes, times exp(log_weight(u)).
    """
    (v, A, B), rho, rule = standardised(values), values["rho"], RULES[context.order]
    travel, per_t = weight_of_travel(A[1], B[1], context.band), 1 / t
    per_sd = per_t * (1 / residual_sd(rho))

    def integrand(u: Array, z: Array) -> Array:
        return log_weight(u) + log_expectation(travel, (v[1] + rho * z) * t, per_sd)

    loser = travel.knots[0] * per_t - v[1], travel.knots[-1] * per_t - v[1]
    mean = log_mean_over_winner(integrand, nearest * per_t - v[0], spread * per_t, loser, rho, points, rule.depth)
    return mean - log_both_above(-v, rho, rule)


def log_density(t: Array, values: Values, context: Context) -> Array:
    _, (A, _), (B, _) = standardised(values)
    # Start points span more of their bell than st0 does of its own.
    points = RULES[context.order].points + 1
    return _log_mean_over_travel(lambda u: log(B + A * u), B, A, points, t, values, context) - 2 * log(t)


def log_survivor(t: Array, values: Values, context: Context) -> Array:
    # Accumulator 0 is surely unfinished if it has travelled less than B, and ever less likely to be over the next A.
    _, (A, _), (B, _) = standardised(values)
    A, B = jnp.broadcast_arrays(A, B)
    nearest, spread = jnp.stack([jnp.zeros_like(B), B]), jnp.stack([B, A])
    fall = np.array([0.0, 1 - 1e-15]).reshape(-1, *[1] * t.ndim)
    points = RULES[context.order].wide_points
    pieces = _log_mean_over_travel(lambda u: log(1 - fall * u), nearest, spread, points, t, values, context)
    return log_sum(pieces, spread + TINY) - log(t)


def simulate(rng: np.random.Generator, values: Values, context: Context) -> Run:
    return run(rng, values, positive_pair(rng, values["v"] / values["sv"], values["rho"]))


CLBA = replace(
    LBA,
    name="clba",
    title="Correlated linear ballistic accumulator",
    parameters=(*LBA.parameters, rho_of("drift rates, before truncation")),
    log_density=log_density,
    log_survivor=log_survivor,
    simulate=simulate,
    accumulators=2,
    maskable=False,
    untruncated=False,
    quadrature=("density", "survivor"),
    start=lambda decision_time: LBA.start(decision_time) | {"rho": 0.0},
    references=(REYNOLDS, *LBA.references),
)
