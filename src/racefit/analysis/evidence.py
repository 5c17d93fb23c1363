"""The marginal likelihood of a hierarchical fit.

A plain bridge over hundreds of dimensions would hardly overlap. But given the population, subjects are independent,
so each is integrated out by importance sampling with a few particles, from a normal stand-in for its likelihood. The
bridge then spans the population alone. It stays exact for any number of particles, because at a posterior draw the
subject's own coefficients count as one of them (Andrieu & Roberts, 2009). Each chain meets a proposal fitted to the
others.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import logsumexp

from racefit.analysis.bridge import Copula, Evidence, bridge
from racefit.analysis.trial_likelihood import in_batches
from racefit.inference.accuracy import Accuracy, Resolution
from racefit.inference.compiler import compiled
from racefit.inference.frames import StandIn, add_precision, times, transposed_times
from racefit.inference.layout import Layout
from racefit.inference.population import Gaussian, Pooled, population_of
from racefit.inference.problem import subject_warp
from racefit.inference.target import Target, with_gradient
from racefit.inference.tuning import refit_stand_in
from racefit.models.race import Floats
from racefit.results.result import Result

FOLDS = 4
MOST_DRAWS = 800
PARTICLES_A_ROUND = 8
MOST_ROUNDS = 8
AIM = 0.08
"""Particles are added until the standard error of the log evidence is below this."""
DRAWS_AT_ONCE = 10
LEAST_FREEDOM = 8


def _densities(target: Target, hyper: Array, particles: Array) -> Any:
    """The population's log prior, and the log density of each particle x subject."""
    gaussian, log_prior = target.population.gaussian(hyper)

    def density(at: Array) -> Any:
        value = target.likelihood(at) + target.population.log_density(gaussian, at)
        for bound, side in ((target.warp.lower, 1), (target.warp.upper, -1)):
            if bound is not None:
                value = jnp.where((bound.present & (side * (at - bound.at) < 0)).any(axis=-1), -jnp.inf, value)
        return value

    return log_prior, jax.lax.map(density, particles)


_gradients_of = compiled(lambda likelihood, draws: jax.lax.map(lambda at: with_gradient(likelihood, at), draws))
_densities_of = compiled(lambda target, *draws: jax.lax.map(lambda draw: _densities(target, *draw), draws))


class _Side(NamedTuple):
    """One fold's posterior draws, or the proposals that face them."""

    is_posterior: bool
    stand_in: StandIn
    hyper: Floats
    individual: Floats
    log_proposal: Floats


def _stand_in(target: Target, hyper: Floats, individual: Floats, gradient: Floats) -> StandIn:
    own = (individual - individual.mean(axis=0)).swapaxes(0, 1)
    covariance = own.mT @ own / len(individual)
    rough = np.linalg.inv(covariance + 0.01 * covariance * np.eye(own.shape[-1]))
    precision = target.population.gaussian(hyper.mean(axis=0))[0].precision
    return refit_stand_in(StandIn(rough, times(rough, individual.mean(axis=0))), precision, individual, gradient)


def _sides(
    target: Target, hyper: Floats, individual: Floats, gradient: Floats, rng: np.random.Generator
) -> list[_Side]:
    sides = []
    for fold in np.split(np.arange(len(hyper)), FOLDS):
        rest = [np.delete(draws, fold, axis=0) for draws in (hyper, individual, gradient)]
        proposal, stand_in = Copula.fitted(rest[0]), _stand_in(target, *rest)
        for is_posterior, at in ((True, hyper[fold]), (False, proposal.draw(rng, len(fold)))):
            sides.append(_Side(is_posterior, stand_in, at, individual[fold], proposal.log_density(at)))
    return sides


def _particles(
    stand_in: StandIn, gaussian: Gaussian, own: Floats | None, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Coefficients (particle x subject x coefficient) from a t distribution in each frame, and their log densities.

    The subjects' `own` coefficients, if given, take the place of the first.
    """
    upper = np.linalg.cholesky(add_precision(stand_in.hessian, gaussian.precision)).mT
    frame, (subjects, size) = np.linalg.inv(upper), stand_in.linear.shape
    centre = times(frame, transposed_times(frame, stand_in.linear + gaussian.times_precision(gaussian.mean)))
    nu = LEAST_FREEDOM + size  # Heavy tails cost more in more dimensions.
    z = rng.standard_normal((subjects, PARTICLES_A_ROUND, size))
    z *= np.sqrt(nu / rng.chisquare(nu, (subjects, PARTICLES_A_ROUND, 1)))
    if own is not None:
        z[:, 0] = times(upper, own - centre)
    constant = math.lgamma((nu + size) / 2) - math.lgamma(nu / 2) - size / 2 * math.log(nu * math.pi)
    log_density = constant - (nu + size) / 2 * np.log1p((z * z).sum(axis=-1) / nu).T
    return centre + (z @ frame.mT).swapaxes(0, 1), log_density + np.log(upper.diagonal(0, 1, 2)).sum(axis=-1)


def _round(target: Target, side: _Side, first: bool, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """For each draw, the log of the population's prior over its proposal, and of each subject's summed weights."""
    on_device, with_own = jax.device_put(target), first and side.is_posterior

    def weigh(hyper: Floats, individual: Floats) -> tuple[Array, Floats]:
        drawn = [
            _particles(side.stand_in, target.population.gaussian(at)[0], own if with_own else None, rng)
            for at, own in zip(hyper, individual, strict=True)
        ]
        particles, log_proposal = map(np.stack, zip(*drawn, strict=True))
        log_prior, log_density = _densities_of(on_device, hyper, particles)
        weights = np.asarray(log_density) - log_proposal
        return log_prior, np.logaddexp.reduce(np.where(weights < np.inf, weights, -np.inf), axis=1)

    log_prior, sums = in_batches(weigh, DRAWS_AT_ONCE, side.hyper, side.individual)
    return log_prior - side.log_proposal, sums


def log_evidence(target: Target, population: Floats, individual: Floats, exact: Floats, seed: int) -> Evidence:
    """From posterior draws, chain after chain, at which the log likelihood that `target` approximates is `exact`."""
    count, rng = min(len(individual) // FOLDS * FOLDS, MOST_DRAWS), np.random.default_rng(seed)
    kept = np.linspace(0, len(individual) - 1, count).astype(int)
    pooled = isinstance(target.population, Pooled)
    hyper = (target.population.free(population) if pooled else population)[kept]  # type: ignore[union-attr]
    individual, likelihood = individual[kept], jax.device_put(target.likelihood)
    approximate, gradient = in_batches(lambda at: _gradients_of(likelihood, at), DRAWS_AT_ONCE, individual)
    # The draws follow the approximate likelihood. Their mean weight under the exact one is the ratio of evidences.
    correction = float(logsumexp(exact[kept] - approximate.sum(axis=1), b=1 / count))
    sides, sums = _sides(target, hyper, individual, gradient, rng), np.array(-np.inf)
    for number in range(1, MOST_ROUNDS + 1):
        shared, more = map(np.stack, zip(*(_round(target, side, number == 1, rng) for side in sides), strict=True))
        sums = np.logaddexp(sums, more)
        ratios = shared + (sums - math.log(number * PARTICLES_A_ROUND)).sum(axis=-1)
        found = bridge(ratios[::2], np.where(np.isnan(ratios[1::2]), -np.inf, ratios[1::2]))
        if found.error < AIM:
            break
    return Evidence(found.log_evidence + correction, found.error)


def target_of(result: Result, layout: Layout) -> Target:
    """The density that the draws of `result` follow, with its compressed likelihood."""
    design, state = result.design.population, result.run.state
    likelihood = Accuracy(layout).likelihood(Resolution.of(state))
    sds = result.population[:, len(design.means) :][:, : len(design.sds)]
    return Target(likelihood, subject_warp(layout), population_of(design, sds.std(axis=0)))
