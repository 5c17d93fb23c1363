"""The exact moves of a sweep. Each is Hamiltonian Monte Carlo in coordinates that are nearly standard normal.

Compiling takes longer than sampling, so each density has one call site: the first two moves share their code, and a
trajectory gets its starting values from a step of length zero.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from racefit.inference.frames import Evidence, StandIn, place, straightened, times
from racefit.inference.population import Pooled
from racefit.inference.target import Target, likelihood_and_gradient


class Point(NamedTuple):
    hyper: Any
    position: Any
    log_likelihood: Any
    gradient: Any
    """Of the log likelihood, in the coefficients. It is kept because it is the costly part of every gradient."""


class Tuning(NamedTuple):
    """What shapes the moves. None of it changes their target."""

    stand_in: StandIn
    evidence: Evidence
    spread: Any
    """Turns a standard normal into a step of the population."""


class Kick(NamedTuple):
    """What one move is given: its random numbers, and the size and number of its steps."""

    momentum: Any
    log_uniform: Any
    angle: Any
    steps: Any


class Slopes(NamedTuple):
    """Gradients where a move began, from which warm-up learns."""

    position: Any
    own: Any
    """In each subject's position, less that of the Gaussian population: what the stand-in should match."""
    hyper: Any
    """In units of the spread."""


def _trajectory(evaluate: Callable[[Any, Array], tuple[Any, Any, Any]], start: Any, kick: Kick) -> Any:
    """Leapfrog from `start`. Returns what was noted at the start, and the last position, momentum and findings.

    `evaluate(position, is_first)` gives the gradient, findings, and a note. Steps of 2 tan(angle / 2) in momentum and
    sin(angle) in position rotate a standard normal exactly, so that error comes only from the target's departure
    from one, and not from the number of dimensions.
    """
    from blackjax.mcmc.integrators import generalized_two_stage_integrator

    evaluate = jax.jit(evaluate)  # Traced once, both to learn the shapes and to loop.
    push = jax.tree.map(lambda angle: 2 * jnp.tan(angle / 2), kick.angle)
    drift = jax.tree.map(jnp.sin, kick.angle)

    def update_momentum(momentum: Any, gradient: Any, moving: Array, share: float, _: Any, is_last_call: bool) -> Any:
        momentum = jax.tree.map(
            lambda p, g, size: p + jnp.where(moving, share * size, 0.0) * g, momentum, gradient, push
        )
        return momentum, momentum, None

    def update_position(position: Any, momentum: Any, moving: Array, *_: Any) -> Any:
        position = jax.tree.map(lambda q, p, size: q + jnp.where(moving, size, 0.0) * p, position, momentum, drift)
        gradient, findings, note = evaluate(position, ~moving)
        return position, findings, gradient, note

    leapfrog = generalized_two_stage_integrator(
        update_momentum, update_position, [0.5, 1.0, 0.5], lambda *parts: (parts[:4], parts[5])
    )

    def body(count: Array, carried: Any) -> Any:
        state, note = leapfrog(carried[0], count > 0)
        return state, jax.tree.map(lambda old, new: jnp.where(count > 0, old, new), carried[1], note)

    blank = jax.tree.map(jnp.zeros_like, start)
    _, findings, note = jax.tree.map(jnp.zeros_like, jax.eval_shape(evaluate, start, jnp.array(True)))
    (position, momentum, findings, _), note = lax.fori_loop(
        0, kick.steps + 1, body, ((start, kick.momentum, findings, blank), note)
    )
    return note, position, momentum, findings


def metropolis(gain: Array, log_uniform: Array) -> tuple[Array, Array]:
    """Whether to accept, and the chance of it. A trajectory that left the support gains NaN or an infinity."""
    gain = jnp.where(gain < jnp.inf, gain, -jnp.inf)
    return log_uniform < gain, jnp.exp(jnp.minimum(gain, 0.0))


def _kinetic_gain(before: Array, after: Array) -> Array:
    return jnp.sum(before * before - after * after, axis=-1) / 2


def move_in_frames(
    target: Target, tuning: Tuning, point: Point, frame: Array, z: Array, kick: Kick, together: Array
) -> tuple[Point, Array, Array, Slopes]:
    """Move every subject's z. Returns the new point and z, and each subject's chance of having moved.

    If `together`, the population moves too, and all is accepted or
    refused as one. The frames follow the population, which removes the funnel at small SDs and follows curved ridges.
    Otherwise the population's angle must be zero, and each subject is accepted on its own.
    """

    def evaluate(at: tuple[Array, Array], is_first: Array) -> Any:
        def density(at: tuple[Array, Array], nudge: Array) -> tuple[Array, Any]:
            hyper = point.hyper + times(tuning.spread, at[0])
            gaussian, log_prior = target.population.gaussian(hyper)
            outline = straightened(gaussian, target.warp, tuning.evidence)
            position, log_volume = place(tuning.stand_in, outline, at[1], frame, together & ~is_first, together)
            coefficients, log_slope = target.warp(position + nudge)
            fixed = lax.stop_gradient(coefficients)
            likelihood, gradient = lax.cond(
                is_first, lambda: point[2:], lambda: likelihood_and_gradient(target.likelihood, fixed)
            )
            each = target.population.log_density(gaussian, coefficients) + log_slope.sum(axis=-1)
            shared, pull = log_prior + log_volume, outline.times_precision(position - outline.mean)
            total = shared + each.sum() + jnp.sum(gradient * coefficients)
            return total, (shared, each + likelihood, Point(hyper, position, likelihood, gradient), pull)

        (gradient, own), (shared, each, reached, pull) = jax.grad(density, (0, 1), has_aux=True)(at, jnp.zeros_like(z))
        return gradient, (shared, each, reached), (shared, each, Slopes(reached.position, own + pull, gradient[0]))

    first, (_, last_z), momentum, last = _trajectory(evaluate, (jnp.zeros_like(point.hyper), z), kick)
    gain = last[1] - first[1] + _kinetic_gain(kick.momentum[1], momentum[1])
    joint_gain = gain.sum() + last[0] - first[0] + _kinetic_gain(kick.momentum[0], momentum[0])
    accepted, chance = metropolis(jnp.where(together, joint_gain, gain), kick.log_uniform)
    choices = Point(together & accepted[0], accepted[:, None], accepted, accepted[:, None])
    point = jax.tree.map(jnp.where, choices, last[2], point)
    return point, jnp.where(accepted[:, None], last_z, z), chance, first[2]


def _conditional_sds(population: Pooled, coefficients: Array) -> Array:
    """Roughly how far `hyper` can move given the subjects. It must not depend on `hyper` itself."""
    subjects, ones = len(coefficients), jnp.ones_like(coefficients)
    plain = population.mean_matrix is None
    means = coefficients.mean(axis=0) if plain else times(population.least_squares, coefficients.ravel())
    counts = population.per_sd(ones)
    sds = jnp.sqrt(population.per_sd((coefficients - population.subject_means(means)) ** 2) / counts + 1e-12)
    weights = ones * population.per_subject(sds**-2)
    information = weights.sum(axis=0) if plain else (population.mean_matrix**2 * weights[..., None]).sum(axis=(0, 1))
    slope = -jnp.expm1(-sds / population.warp.width[population.means :])
    prior = population.priors.scale**-2
    parts = [lax.rsqrt(jnp.concatenate([information, 2 * counts * (slope / sds) ** 2]) + prior)]
    if population.lkj is not None:
        size = population.size
        parts.append(jnp.full(size * (size - 1) // 2, (subjects + size + 2 * population.lkj) ** -0.5))
    return jnp.concatenate(parts)


def move_population(target: Target, point: Point, kick: Kick) -> tuple[Point, Array]:
    """The population given the subjects. It needs no likelihood."""
    population = target.population
    assert isinstance(population, Pooled)
    coefficients, _ = target.warp(point.position)
    sds = _conditional_sds(population, coefficients)

    def density(shift: Array) -> Array:
        gaussian, log_prior = population.gaussian(point.hyper + sds * shift)
        total: Array = log_prior + population.log_density(gaussian, coefficients).sum()
        return total

    def evaluate(shift: Array, _: Array) -> Any:
        value, gradient = jax.value_and_grad(density)(shift)
        return gradient, value, value

    first, shift, momentum, last = _trajectory(evaluate, jnp.zeros_like(point.hyper), kick)
    accepted, chance = metropolis(last - first + _kinetic_gain(kick.momentum, momentum), kick.log_uniform)
    return point._replace(hyper=point.hyper + jnp.where(accepted, sds * shift, 0.0)), chance
