"""The compiled program: sweeps of the three moves, with step sizes that adapt while the learning rate is above zero."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from racefit.inference.compiler import compiled
from racefit.inference.frames import StandIn
from racefit.inference.moves import Kick, Point, move_jointly, move_population, move_subjects
from racefit.inference.population import Pooled
from racefit.inference.target import Target
from racefit.models.race import Floats
import os
K = lambda n, d: float(os.environ.get(n, d))

ACCEPTANCE = {"subjects": K("A1", 0.8), "joint": K("A2", 0.8), "population": 0.8}
TURN = {"subjects": K("T1", 1.6), "joint": K("T2", 1.6), "population": K("T3", 1.6)}
"""The mean length of a trajectory, in radians of a standard normal's orbit. A quarter turn forgets the start."""
MOST_STEPS = {"subjects": K("M1", 3), "joint": 40, "population": 6}
ANGLE_RANGE = (1e-4, K("AM", 1.0))


class Noise(NamedTuple):
    """The random numbers of some sweeps. NumPy makes them faster than a generator could be compiled."""

    subjects: Any
    hyper: Any
    log_uniform: Any
    stretch: Any

    @classmethod
    def draw(cls, rng: np.random.Generator, sweeps: int, subjects: int, size: int, hyper: int) -> "Noise":
        return cls(
            subjects=rng.standard_normal((sweeps, 2, subjects, size)),
            hyper=rng.standard_normal((sweeps, 2, hyper)),
            log_uniform=-rng.standard_exponential((sweeps, subjects + 2)),
            stretch=rng.uniform(0.7, 1.3, (sweeps, subjects + 2)),
        )


class Trace(NamedTuple):
    """Where each sweep started, and what tuning needs to know of it."""

    hyper: Any
    position: Any
    own_gradient: Any
    hyper_gradient: Any
    chance: Any


def step_counts(angles: Floats) -> np.ndarray[Any, Any]:
    """For the three moves. `angles` holds one step size for each subject, then those of the other two moves."""
    typical = (np.quantile(angles[:-2], 0.25), *angles[-2:])
    return np.array([min(max(round(TURN[m] / a), 1), int(MOST_STEPS[m])) for m, a in zip(TURN, typical, strict=True)])


def _sweeps(
    target: Target,
    stand_in: StandIn,
    spread: Array,
    point: Point,
    angles: Array,
    steps: Array,
    learning_rate: Array,
    noise: Noise,
) -> tuple[tuple[Point, Array], Trace]:
    aim = np.array([ACCEPTANCE["subjects"]] * (len(angles) - 2) + [ACCEPTANCE["joint"], ACCEPTANCE["population"]])

    def sweep(carried: tuple[Point, Array], noise: Noise) -> tuple[tuple[Point, Array], Trace]:
        start, angles = carried
        stretched = angles * noise.stretch
        own, joint, last = stretched[:-2, None], stretched[-2], stretched[-1]
        kick = Kick(noise.subjects[0], noise.log_uniform[:-2], own, steps[0])
        point, chance, own_gradient = move_subjects(target, stand_in, start, kick)
        chances, hyper_gradient = [chance, aim[-2:]], start.hyper
        if isinstance(target.population, Pooled):
            # A subject who needs small steps takes them, so that nobody else has to.
            sizes = (joint, jnp.minimum(joint, K("C", 0.7) * own))
            kick = Kick((noise.hyper[0], noise.subjects[1]), noise.log_uniform[-2], sizes, steps[1])
            point, chance, hyper_gradient = move_jointly(target, stand_in, spread, point, kick)
            kick = Kick(noise.hyper[1], noise.log_uniform[-1], last, steps[2])
            point, last_chance = move_population(target, point, kick)
            chances[1:] = chance[None], last_chance[None]
        chance = jnp.concatenate(chances)
        angles = jnp.clip(angles * jnp.exp(learning_rate * (chance - aim)), *ANGLE_RANGE)
        return (point, angles), Trace(start.hyper, start.position, own_gradient, hyper_gradient, chance)

    return lax.scan(sweep, (point, angles), noise)


run_sweeps = compiled(_sweeps)
