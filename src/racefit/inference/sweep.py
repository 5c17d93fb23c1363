"""The compiled program: sweeps of the three moves, with step sizes that adapt while the learning rate is above zero."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from racefit.inference.compiler import compiled
from racefit.inference.frames import StandIn, frame_of
from racefit.inference.moves import Kick, Point, Slopes, move_in_frames, move_population
from racefit.inference.population import Pooled
from racefit.inference.target import Target
from racefit.models.race import Floats

ACCEPTANCE = {"subjects": 0.8, "joint": 0.8, "population": 0.8}
TURN = {"subjects": 0.9, "joint": 2.2, "population": 1.6}
"""The mean length of a trajectory, in radians of a standard normal's orbit. A quarter turn forgets the start."""
MOST_STEPS = {"subjects": 6, "joint": 40, "population": 6}
JOINT_SHARE = 0.7
ANGLE_RANGE = (1e-4, 1.0)


class Noise(NamedTuple):
    """The random numbers of some sweeps. NumPy makes them faster than a generator could be compiled."""

    subjects: Any
    hyper: Any
    log_uniform: Any
    stretch: Any
    length: Any
    """Of the joint move. One length would leave some function of the draws, such as a square, nearly unchanged."""

    @classmethod
    def draw(cls, rng: np.random.Generator, sweeps: int, subjects: int, size: int, hyper: int) -> "Noise":
        return cls(
            subjects=rng.standard_normal((sweeps, 2, subjects, size)),
            hyper=rng.standard_normal((sweeps, 2, hyper)),
            log_uniform=-rng.standard_exponential((sweeps, subjects + 2)),
            stretch=rng.uniform(0.7, 1.3, (sweeps, subjects + 2)),
            length=rng.uniform(0.6, 1.4, sweeps),
        )


class Trace(NamedTuple):
    """Where each sweep ended, and what tuning needs to know of it."""

    hyper: Any
    position: Any
    probe: Any
    own_gradient: Any
    hyper_gradient: Any
    chance: Any


def step_counts(angles: Floats) -> np.ndarray[Any, Any]:
    """For the three moves. `angles` holds one step size for each subject, then those of the other two moves."""
    typical = (np.quantile(angles[:-2], 0.1), *angles[-2:])
    return np.array([min(max(round(TURN[m] / a), 1), MOST_STEPS[m]) for m, a in zip(TURN, typical, strict=True)])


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
    pooled = isinstance(target.population, Pooled)

    def sweep(carried: tuple[Point, Array], noise: Noise) -> tuple[tuple[Point, Array], Trace]:
        start, angles = carried
        stretched = angles * noise.stretch
        own, joint, last = stretched[:-2, None], stretched[-2], stretched[-1]
        joint_steps = jnp.maximum(jnp.round(steps[1] * noise.length).astype(int), 1)

        def move(number: Array, carried: Any) -> Any:
            point, z, own_chance, *_ = carried
            together = number == 1
            # In the joint move a subject who needs small steps takes them, so that nobody else has to.
            sizes = jnp.where(together, joint, 0.0), jnp.where(together, jnp.minimum(joint, JOINT_SHARE * own), own)
            log_uniform = jnp.where(together, noise.log_uniform[-2], noise.log_uniform[:-2])
            kick = Kick(
                (noise.hyper[0], noise.subjects[number]), log_uniform, sizes, jnp.where(together, joint_steps, steps[0])
            )
            point, z, chance, slopes = move_in_frames(target, stand_in, spread, point, frame, z, kick, together)
            return point, z, jnp.where(together, own_chance, chance), chance[:1], slopes

        frame, z = frame_of(stand_in, target.population.gaussian(start.hyper)[0], start.position)
        blank = (start, z, start.log_likelihood, angles[:1], Slopes(start.position, start.position, start.hyper))
        point, _, own_chance, joint_chance, slopes = lax.fori_loop(0, 1 + pooled, move, blank)
        last_chance = aim[-1]
        if pooled:
            point, last_chance = move_population(
                target, point, Kick(noise.hyper[1], noise.log_uniform[-1], last, steps[2])
            )
        chance = jnp.concatenate([own_chance, joint_chance, jnp.reshape(last_chance, 1)])
        angles = jnp.clip(angles * jnp.exp(learning_rate * (chance - aim)), *ANGLE_RANGE)
        return (point, angles), Trace(point.hyper, point.position, *slopes, chance)

    return lax.scan(sweep, (point, angles), noise)


run_sweeps = {large: compiled(_sweeps, large) for large in (False, True)}
