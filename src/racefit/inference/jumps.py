"""Independent proposals for each subject from a mixture fitted to earlier draws, which cross between separate modes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from racefit.inference.frames import times
from racefit.inference.moves import Point, metropolis
from racefit.inference.target import Target, likelihood_and_gradient
from racefit.inference.warp import array_module
from racefit.models.race import Floats

EDGES = (0.04, 0.2, 0.8, 0.96)
"""Components start as these slices of the draws along their slowest direction, so that a rare mode gets its own."""
DEGREES_OF_FREEDOM = 10
EM_STEPS = 8
MOST_DRAWS = 1000
BLOCK = 10
JUMPS_A_SWEEP = 3


class Mixture(NamedTuple):
    """Of multivariate t distributions. Arrays start with subject x component."""

    weight: Any
    centre: Any
    whitener: Any

    def log_density(self, position: Any) -> Any:
        """Up to a constant."""
        xp = array_module(position)
        squares = (times(self.whitener, position[:, None] - self.centre) ** 2).sum(axis=-1)
        terms = _log_terms(self, squares[..., None])[..., 0]
        largest = terms.max(axis=1)
        return largest + xp.log(xp.exp(terms - largest[:, None]).sum(axis=1))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """`shape` x subject x coefficient."""
        subject = np.arange(len(self.weight))
        chosen = (rng.random((*shape, len(subject), 1)) > np.cumsum(self.weight, axis=1)[:, :-1]).sum(axis=-1)
        centre = self.centre[subject, chosen]
        tails = np.sqrt(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM, (*chosen.shape, 1)))
        scatter = times(np.linalg.inv(self.whitener)[subject, chosen], rng.standard_normal(centre.shape))
        return centre + tails * scatter  # type: ignore[no-any-return]


def _log_terms(mixture: Mixture, squares: Any) -> Any:
    """From squared distances, as subject x component x draw."""
    xp, size = array_module(squares), mixture.centre.shape[-1]
    height = xp.log(mixture.weight) + xp.log(xp.diagonal(mixture.whitener, axis1=2, axis2=3)).sum(axis=-1)
    return height[..., None] - (DEGREES_OF_FREEDOM + size) / 2 * xp.log(1 + squares / DEGREES_OF_FREEDOM)


def _fit_one(draws: Floats) -> Mixture:
    """For one subject's draw x coefficient, in the order they were made."""
    size = draws.shape[1]
    overall = np.atleast_2d(np.cov(draws.T)) + 1e-12 * np.eye(size)
    z = (draws - draws.mean(axis=0)) @ np.linalg.inv(np.linalg.cholesky(overall)).T
    slow = z[: len(z) // BLOCK * BLOCK].reshape(-1, BLOCK, size).mean(axis=1)
    score = z @ np.linalg.eigh(slow.T @ slow)[1][:, -1]
    draws, score = (x[:: -(-len(draws) // MOST_DRAWS)] for x in (draws, score))
    share = np.eye(len(EDGES) + 1)[np.searchsorted(np.quantile(score, EDGES), score)].T
    for _ in range(EM_STEPS):
        count = share.sum(axis=1) + 1e-9
        centre = share @ draws / count[:, None]
        offsets = draws - centre[:, None]
        sums = (share[..., None] * offsets).mT @ offsets
        covariance = (sums + size * (sums.sum(axis=0) / len(draws) + 1e-6 * overall)) / (count + size)[:, None, None]
        whitener = np.linalg.inv(np.linalg.cholesky(covariance))
        mixture = Mixture(count[None] / count.sum(), centre[None], whitener[None])
        terms = _log_terms(mixture, np.sum((offsets @ whitener.mT) ** 2, axis=-1)[None])[0]
        share = np.exp(terms - terms.max(axis=0))
        share /= share.sum(axis=0)
    # A mode that was seldom visited may be the larger one.
    weight = np.sqrt(mixture.weight)
    return mixture._replace(weight=weight / weight.sum())


def fit_mixture(positions: Floats) -> Mixture:
    """From draw x subject x coefficient."""
    return Mixture(*map(np.concatenate, zip(*map(_fit_one, positions.swapaxes(0, 1)), strict=True)))


class Jumps(NamedTuple):
    proposals: Any
    log_uniform: Any

    @classmethod
    def draw(cls, rng: np.random.Generator, mixture: Mixture, sweeps: int) -> "Jumps":
        proposals = mixture.draw(rng, (sweeps, JUMPS_A_SWEEP))
        return cls(proposals, -rng.standard_exponential(proposals.shape[:-1]))


def jump(target: Target, mixture: Mixture, point: Point, jumps: Jumps) -> Point:
    """Each subject given the population."""
    gaussian, _ = target.population.gaussian(point.hyper)

    def log_weight(position: Array, log_likelihood: Array) -> Array:
        weight: Array = log_likelihood + target.log_population(gaussian, position) - mixture.log_density(position)
        return weight

    def attempt(old: Any, offer: Jumps) -> tuple[Any, None]:
        likelihood, gradient = likelihood_and_gradient(target.likelihood, target.warp(offer.proposals)[0])
        new = (offer.proposals, likelihood, gradient, log_weight(offer.proposals, likelihood))
        accepted, _ = metropolis(new[3] - old[3], offer.log_uniform)
        accepted &= jnp.isfinite(gradient).all(axis=1)
        return jax.tree.map(jnp.where, (accepted[:, None], accepted) * 2, new, old), None

    last, _ = lax.scan(attempt, (*point[1:], log_weight(point.position, point.log_likelihood)), jumps)
    return Point(point.hyper, *last[:3])
