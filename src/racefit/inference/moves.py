"""The three exact moves of a sweep. Each is Hamiltonian Monte Carlo in coordinates that are nearly standard normal."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from racefit.inference.frames import StandIn, frame_at, place, times, transposed_times
from racefit.inference.population import Pooled
from racefit.inference.target import Target, likelihood_and_gradient, with_gradient


class Point(NamedTuple):
    hyper: Any
    position: Any
    log_likelihood: Any
    gradient: Any
    """Of the log likelihood, in the coefficients. It is kept because it is the costly part of every gradient."""


class Kick(NamedTuple):
    """What one move is given: its random numbers and the size and number of its steps."""

    momentum: Any
    log_uniform: Any
    angle: Any
    steps: Any


Known = tuple[Array, Array] | None
Evaluation = tuple[Any, Any, Any]
"""The log density, its gradient, and whatever else should be kept of the point."""


def _trajectory(evaluate: Callable[[Any], Evaluation], start: Any, at_start: Evaluation, kick: Kick) -> Evaluation:
    """The log density, momentum and kept values where a leapfrog trajectory ends.

    Steps of 2 tan(angle / 2) in momentum and sin(angle) in position rotate a standard normal exactly, so error comes
    only from the target's departure from one, and not from the number of dimensions.
    """
    from blackjax.mcmc.integrators import IntegratorState, generalized_two_stage_integrator

    push = jax.tree.map(lambda angle: 2 * jnp.tan(angle / 2), kick.angle)
    drift = jax.tree.map(jnp.sin, kick.angle)

    def update_momentum(momentum: Any, gradient: Any, _: Any, share: float, __: Any, is_last_call: bool) -> Any:
        momentum = jax.tree.map(lambda p, g, size: p + share * size * g, momentum, gradient, push)
        return momentum, momentum, None

    def update_position(position: Any, momentum: Any, *_: Any) -> Any:
        position = jax.tree.map(lambda q, p, size: q + size * p, position, momentum, drift)
        density, gradient, kept = evaluate(position)
        return position, (density, kept), gradient, None

    step = generalized_two_stage_integrator(
        update_momentum, update_position, [0.5, 1.0, 0.5], lambda *parts: IntegratorState(*parts[:4])
    )
    density, gradient, kept = at_start
    first = IntegratorState(start, kick.momentum, (density, kept), gradient)
    last = lax.fori_loop(0, kick.steps, lambda _, state: step(state, 1.0), first)
    return last.logdensity[0], last.momentum, last.logdensity[1]


def _metropolis(before: Array, after: Array, log_uniform: Array, old: Any, new: Any) -> tuple[Any, Array]:
    """Choose by the log joint densities, for all at once or by subject. Also returns the chance of moving."""
    from blackjax.mcmc.proposal import safe_energy_diff

    gain = safe_energy_diff(-before, -after)
    accepted = (log_uniform < gain) & (after < jnp.inf)
    chosen = jax.tree.map(lambda a, b: jnp.where(accepted.reshape(*gain.shape, *(1,) * (a.ndim - gain.ndim)), b, a), old, new)
    return chosen, jnp.exp(jnp.minimum(gain, 0.0))


def _kinetic(momentum: Any) -> Array:
    return sum(jnp.sum(part * part) for part in jax.tree.leaves(momentum)) / 2  # type: ignore[return-value]


def _likelihood(target: Target, position: Array, known: Known) -> tuple[Array, tuple[Array, Array]]:
    """The log likelihood with its gradient attached, and the two as plain values."""
    coefficients, _ = target.warp(position)
    fixed = lax.stop_gradient(coefficients)
    value, gradient = known or likelihood_and_gradient(target.likelihood, fixed)
    return value + jnp.sum(gradient * (coefficients - fixed), axis=-1), (value, gradient)


def move_subjects(target: Target, stand_in: StandIn, point: Point, kick: Kick) -> tuple[Point, Array, Array]:
    """Each subject given the population, with its own step size and acceptance.

    Also returns what the stand-in should match: the gradient at the start, less that of the Gaussian population.
    """
    gaussian, _ = target.population.gaussian(point.hyper)
    frame, _ = frame_at(stand_in, gaussian, point.position)

    def evaluate(shift: Array, known: Known = None) -> Evaluation:
        def density(position: Array) -> tuple[Array, Any]:
            likelihood, kept = _likelihood(target, position, known)
            each = likelihood + target.log_population(gaussian, position)
            return each.sum(), (each, kept)

        position = point.position if known else point.position + times(frame, shift)
        gradient, (each, kept) = jax.grad(density, has_aux=True)(position)
        return each, transposed_times(frame, gradient), (position, *kept, gradient)

    origin = jnp.zeros_like(point.position)
    first = evaluate(origin, point[2:])
    density, momentum, kept = _trajectory(evaluate, origin, first, kick)
    before, after = first[0] - jnp.sum(kick.momentum**2, axis=-1) / 2, density - jnp.sum(momentum**2, axis=-1) / 2
    chosen, chance = _metropolis(before, after, kick.log_uniform, point[1:], kept[:3])
    return Point(point.hyper, *chosen), chance, first[2][3] + gaussian.times_precision(point.position - gaussian.mean)


def move_jointly(target: Target, stand_in: StandIn, spread: Array, point: Point, kick: Kick) -> tuple[Point, Array, Array]:
    """The population and every subject's z together. `spread` turns a standard normal into a step in `hyper`.

    The frames follow the population, which removes the funnel at small SDs and follows curved ridges.
    Also returns the starting gradient of the population, in the units of `spread`.
    """

    def evaluate(at: tuple[Array, Array], known: Known = None) -> Evaluation:
        def density(at: tuple[Array, Array]) -> tuple[Array, Point]:
            hyper = point.hyper + times(spread, at[0])
            gaussian, log_prior = target.population.gaussian(hyper)
            position, log_volume = place(stand_in, gaussian, at[1])
            likelihood, kept = _likelihood(target, position, known)
            each = likelihood + target.log_population(gaussian, position)
            return log_prior + log_volume + each.sum(), Point(hyper, position, *kept)

        (value, kept), gradient = jax.value_and_grad(density, has_aux=True)(at)
        return value, gradient, kept

    _, z = frame_at(stand_in, target.population.gaussian(point.hyper)[0], point.position)
    start = (jnp.zeros_like(point.hyper), z)
    first = evaluate(start, point[2:])
    density, momentum, kept = _trajectory(evaluate, start, first, kick)
    before, after = first[0] - _kinetic(kick.momentum), density - _kinetic(momentum)
    return *_metropolis(before, after, kick.log_uniform, point, kept), first[1][0]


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

    def evaluate(shift: Array) -> Evaluation:
        def density(hyper: Array) -> Array:
            gaussian, log_prior = population.gaussian(hyper)
            return log_prior + population.log_density(gaussian, coefficients).sum()  # type: ignore[no-any-return]

        hyper = point.hyper + sds * shift
        value, gradient = with_gradient(density, hyper)
        return value, sds * gradient, hyper

    origin = jnp.zeros_like(point.hyper)
    first = evaluate(origin)
    density, momentum, kept = _trajectory(evaluate, origin, first, kick)
    before, after = first[0] - _kinetic(kick.momentum), density - _kinetic(momentum)
    hyper, chance = _metropolis(before, after, kick.log_uniform, point.hyper, kept)
    return point._replace(hyper=hyper), chance
