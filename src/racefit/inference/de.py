"""Blocked differential-evolution MCMC (ter Braak, 2006; Turner et al., 2013), vectorised over an ensemble.

Two halves of the ensemble move in turn, each along differences between members of the resting half. A member's
population stays matched to its subjects, and migration, which breaks detailed balance, happens only in warm-up.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from racefit.inference.compiler import compiled
from racefit.inference.population import Pooled, Population
from racefit.inference.sampler import Draws, ForEachChain, State
from racefit.inference.start import Start, scatter
from racefit.inference.target import Target
from racefit.models.race import Floats

WARM_UP = 30
JITTER = 0.001
MIGRATION_RATE = 0.05
LEAST_MEMBERS = 12
LEAST_ITERATIONS_A_SWEEP = 20
PAIRS_A_BLOCK = 6


class Members(NamedTuple):
    hyper: Any
    position: Any
    log_likelihood: Any


class Offers(NamedTuple):
    """The random numbers of proposals `base + gamma (plus - minus) + jitter`, as ... x member x unit.

    A unit is a subject, or a block of the population. `base` is the member itself, unless it migrates.
    """

    base: Any
    plus: Any
    minus: Any
    gamma: Any
    jitter: Any
    log_uniform: Any

    @classmethod
    def draw(
        cls, rng: np.random.Generator, shape: tuple[int, ...], sizes: Floats, width: int, migrate: bool
    ) -> "Offers":
        *steps, half, _ = shape
        plus = rng.integers(half, size=shape)
        minus = (plus + rng.integers(1, half, size=shape)) % half
        base = np.broadcast_to(np.arange(half)[:, None], shape).copy()
        gamma = np.broadcast_to(2.38 / np.sqrt(2 * sizes), shape) * rng.uniform(0.5, 1.2, shape)
        for step in map(tuple, np.argwhere(rng.random(steps) < MIGRATION_RATE * migrate)):
            cycle = rng.permutation(half)[: rng.integers(2, half + 1)]
            base[step][cycle], gamma[step][cycle] = np.roll(cycle, 1)[:, None], 0.0
        return cls(
            base, plus, minus, gamma, rng.uniform(-JITTER, JITTER, (*shape, width)), -rng.standard_exponential(shape)
        )


def hyper_blocks(population: Population) -> Floats:
    """Block x entry of `hyper`, as indicators: each mean with an SD, then the correlations a few at a time."""
    if not isinstance(population, Pooled):
        return np.zeros((0, 0))
    pairs = 0 if population.lkj is None else population.size * (population.size - 1) // 2
    later = max(population.means, population.sds) + np.arange(pairs) // PAIRS_A_BLOCK
    block = np.concatenate([np.arange(population.means), np.arange(population.sds), later])
    return np.eye(block.max() + 1)[:, block]


def _over_members(population: Population) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """One at a time if correlations need LAPACK, whose large batches can deadlock jaxlib 0.10."""
    if isinstance(population, Pooled) and population.lkj is not None:
        return lambda function: lambda *arrays: lax.map(lambda each: function(*each), arrays)
    return jax.vmap


def _move_populations(target: Target, moving: Members, resting: Members, offers: Offers) -> Members:
    coefficients, _ = target.warp(moving.position)

    @_over_members(target.population)
    def density(hyper: Array, own: Array) -> Array:
        gaussian, log_prior = target.population.gaussian(hyper)
        total: Array = log_prior + target.population.log_density(gaussian, own).sum()
        return total

    def one_block(carried: tuple[Array, Array], inputs: tuple[Array, Offers]) -> tuple[tuple[Array, Array], None]:
        (hyper, before), (block, offer) = carried, inputs
        step = offer.gamma[:, None] * (resting.hyper[offer.plus] - resting.hyper[offer.minus]) + offer.jitter
        proposal = jnp.where(block > 0, hyper[offer.base] + step, hyper)
        after = density(proposal, coefficients)
        accepted = offer.log_uniform < after - before
        return (jnp.where(accepted[:, None], proposal, hyper), jnp.where(accepted, after, before)), None

    by_block = jax.tree.map(lambda numbers: numbers.swapaxes(0, 1), offers)
    first = (moving.hyper, density(moving.hyper, coefficients))
    (hyper, _), _ = lax.scan(one_block, first, (jnp.asarray(hyper_blocks(target.population)), by_block))
    return moving._replace(hyper=hyper)


def _move_subjects(target: Target, moving: Members, resting: Members, offers: Offers) -> Members:
    @_over_members(target.population)
    def log_population(hyper: Array, position: Array) -> Array:
        return target.log_population(target.population.gaussian(hyper)[0], position)

    subject = np.arange(moving.position.shape[1])
    difference = resting.position[offers.plus, subject] - resting.position[offers.minus, subject]
    proposal = moving.position[offers.base, subject] + offers.gamma[..., None] * difference + offers.jitter
    likelihood = lax.map(target.likelihood, target.warp(proposal)[0])
    gain = likelihood - moving.log_likelihood
    gain += log_population(moving.hyper, proposal) - log_population(moving.hyper, moving.position)
    accepted = (offers.log_uniform < gain) & (gain < jnp.inf)
    position = jnp.where(accepted[..., None], proposal, moving.position)
    return Members(moving.hyper, position, jnp.where(accepted, likelihood, moving.log_likelihood))


def _iterate(target: Target, halves: tuple[Members, Members], offers: tuple[Offers, Offers]) -> tuple[Members, Members]:
    def turn(halves: tuple[Members, Members], offers: tuple[Offers, Offers]) -> tuple[tuple[Members, Members], None]:
        moving, resting = halves
        if isinstance(target.population, Pooled):
            moving = _move_populations(target, moving, resting, offers[0])
        return (resting, _move_subjects(target, moving, resting, offers[1])), None

    return lax.scan(turn, halves, offers)[0]


run_turns = compiled(_iterate, large=True)


class EvolutionSampler:
    """A sweep is a run of iterations, of which the last is kept."""

    name = "de"

    def __init__(self, size: int) -> None:
        """`size` is the number of coefficients a subject has."""
        self.members = max(3 * size + size % 2, LEAST_MEMBERS)
        self.least_draws, self.most_draws = 20 * self.members, 2000 * self.members
        self._iterations = max(3 * size, LEAST_ITERATIONS_A_SWEEP)

    def begin(self, target: Target, start: Start, rngs: Sequence[np.random.Generator]) -> State:
        ensembles = [[scatter(target, start, rng, 1.5) for _ in range(self.members)] for rng in rngs]
        hyper, position = (np.array([[member[part] for member in one] for one in ensembles]) for part in (0, 1))
        return {"hyper": hyper, "position": position, "warm_until": np.array(WARM_UP)}

    def try_harder(self, state: State, done: int, draws_needed: float, positions: Callable[[], Floats]) -> None:
        return None

    def advance(
        self, target: Target, state: State, done: int, rngs: Sequence[np.random.Generator], each: ForEachChain
    ) -> tuple[State, Draws]:
        _, _, subjects, size = state["position"].shape
        blocks, half = hyper_blocks(target.population), self.members // 2
        # Migration shrinks the ensemble, so the rest of warm-up lets it spread again.
        turns, migrate = 2 * self._iterations, done < WARM_UP // 3

        def sweep(members: Members, rng: np.random.Generator) -> Members:
            offers = (
                Offers.draw(rng, (turns, half, len(blocks)), blocks.sum(axis=1), blocks.shape[1], migrate),
                Offers.draw(rng, (turns, half, subjects), np.array(size), size, migrate),
            )
            halves = tuple(Members(*(array[part] for array in members)) for part in (slice(half), slice(half, None)))
            return Members(*map(np.concatenate, zip(*run_turns(target, halves, offers), strict=True)))

        def run(chain: int) -> Members:
            first = sweep(Members(*(state[name][chain] for name in Members._fields)), rngs[chain])
            return Members(*map(np.stack, zip(first, sweep(first, rngs[chain]), strict=True)))

        both = Members(*map(np.stack, zip(*each(run, range(len(rngs))), strict=True)))
        return state | {name: array[:, -1] for name, array in both._asdict().items()}, Draws(both.hyper, both.position)
