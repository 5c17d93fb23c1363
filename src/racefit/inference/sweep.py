"""The compiled program: sweeps of the three moves, with step sizes that adapt while the learning rate is above zero."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from racefit.inference.compiler import compiled
from racefit.inference.frames import frame_of, straightened
from racefit.inference.jumps import Jumps, Mixture, jump
from racefit.inference.moves import Kick, Point, Slopes, Tuning, move_in_frames, move_population
from racefit.inference.population import Pooled
from racefit.inference.target import Target

EASY_ANGLE = 0.85
CAREFUL_SHARE = 0.06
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
    def draw(cls, rng: np.random.Generator, sweeps: int, shape: tuple[int, int], hyper: int) -> "Noise":
        subjects, size = shape
        # Now and then small steps, which get a chain out of a place too sharp for its usual ones.
        careful = rng.random((sweeps, 1)) < CAREFUL_SHARE
        return cls(
            subjects=rng.standard_normal((sweeps, 2, subjects, size)),
            hyper=rng.standard_normal((sweeps, 2, hyper)),
            log_uniform=-rng.standard_exponential((sweeps, subjects + 2)),
            stretch=rng.uniform(0.7, 1.3, (sweeps, subjects + 2)) * np.where(careful, 0.3, 1.0),
            length=rng.uniform(0.6, 1.4, sweeps),
        )


class Trace(NamedTuple):
    """Where each sweep ended, and what tuning needs to know of it."""

    hyper: Any
    position: Any
    probe: Any
    own_gradient: Any
    hyper_gradient: Any


def _sweeps(
    target: Target,
    tuning: Tuning,
    point: Point,
    angles: Array,
    steps: Array,
    aim: Array,
    learning_rate: Array,
    noise: Noise,
    mixture: Mixture | None,
    jumps: Jumps | None,
) -> tuple[tuple[Point, Array], Trace]:
    """`angles` and the acceptance rates they `aim` for have one entry a subject, then one for each other move."""
    pooled = isinstance(target.population, Pooled)

    def sweep(carried: tuple[Point, Array], random: Any) -> tuple[tuple[Point, Array], Trace]:
        (start, angles), (noise, jumps) = carried, random
        if mixture is not None:
            start = jump(target, mixture, start, jumps)
        stretched = angles * noise.stretch
        own, joint, last = stretched[:-2, None], stretched[-2], stretched[-1]
        joint_steps = jnp.maximum(jnp.round(steps[1] * noise.length).astype(int), 1)

        def move(number: Array, carried: Any) -> Any:
            point, z, own_chance, *_ = carried
            together = number == 1
            # In the joint move a subject who needs small steps takes them, so that nobody else has to.
            sizes = (
                jnp.where(together, joint, 0.0),
                jnp.where(together, joint * jnp.minimum(angles[:-2, None] / EASY_ANGLE, 1), own),
            )
            log_uniform = jnp.where(together, noise.log_uniform[-2], noise.log_uniform[:-2])
            kick = Kick(
                (noise.hyper[0], noise.subjects[number]), log_uniform, sizes, jnp.where(together, joint_steps, steps[0])
            )
            point, z, chance, slopes = move_in_frames(target, tuning, point, frame, z, kick, together)
            return point, z, jnp.where(together, own_chance, chance), chance[:1], slopes

        outline = straightened(target.population.gaussian(start.hyper)[0], target.warp, tuning.evidence)
        frame, z = frame_of(tuning.stand_in, outline, start.position)
        blank = (start, z, start.log_likelihood, angles[:1], Slopes(start.position, start.position, start.hyper))
        point, _, own_chance, joint_chance, slopes = lax.fori_loop(0, 1 + pooled, move, blank)
        last_chance = aim[-1]
        if pooled:
            point, last_chance = move_population(
                target, point, Kick(noise.hyper[1], noise.log_uniform[-1], last, steps[2])
            )
        chance = jnp.concatenate([own_chance, joint_chance, jnp.reshape(last_chance, 1)])
        angles = jnp.clip(angles * jnp.exp(learning_rate * (chance - aim)), *ANGLE_RANGE)
        return (point, angles), Trace(point.hyper, point.position, *slopes)

    return lax.scan(sweep, (point, angles), (noise, jumps))


run_sweeps = {large: compiled(_sweeps, large) for large in (False, True)}
