"""The default sampler: sweeps of three Hamiltonian moves, tuned in warm-up on all chains together."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from racefit.inference.compiler import LARGE
from racefit.inference.frames import Evidence, StandIn, straightened
from racefit.inference.jumps import Jumps, Mixture, fit_mixture
from racefit.inference.moves import Point, Tuning
from racefit.inference.sampler import Draws, ForEachChain, State, chunk_length
from racefit.inference.start import Start, scatter
from racefit.inference.sweep import Noise, Trace, run_sweeps
from racefit.inference.target import Target
from racefit.inference.tuning import refit_spread, refit_stand_in
from racefit.models.race import Floats


class Effort(NamedTuple):
    """One way to run. Triples are for the three moves: subjects, joint, population."""

    refits: tuple[int, ...]
    """The sweeps of warm-up after which the coordinates are fitted again, to the draws since the last time."""
    warm_up: int
    acceptance: float
    turns: tuple[float, float, float]
    """The mean length of a trajectory, in radians of a standard normal's orbit. A quarter turn forgets the start."""
    most_steps: tuple[int, int, int]
    patience: float
    """If convergence looks like taking this many more draws, the next effort is tried."""


# Most posteriors are nearly normal in our coordinates. The others have long bent tails, which need long trajectories,
# or several modes, which need jumps.
EFFORTS = (
    Effort((20, 40, 80), 100, 0.8, (0.9, 2.2, 1.6), (6, 30, 6), 1100),
    Effort((100,), 120, 0.88, (3.0, 6.0, 1.6), (12, 60, 6), 2000),
    Effort((200,), 240, 0.94, (6.0, 12.0, 1.6), (24, 100, 6), np.inf),
)
FIRST_ANGLE = 0.3
SWEEPS_TO_ARRIVE = 5


def _step_counts(effort: Effort, angles: Floats) -> Any:
    typical = (np.quantile(angles[:-2], 0.05), *angles[-2:])
    return np.clip(np.round(np.divide(effort.turns, typical)), 1, effort.most_steps).astype(int)


def _pooled(angles: Floats) -> Floats:
    return np.exp(np.log(angles).mean(axis=0))  # type: ignore[no-any-return]


def _tuning(state: State) -> Tuning:
    return Tuning(StandIn(state["hessian"], state["linear"]), Evidence(*state["evidence"]), state["spread"])


class HamiltonianSampler:
    name = "hmc"
    members = 1
    least_draws = 200
    most_draws = 5000

    def __init__(self, cost: float) -> None:
        """`cost` is the number of nodes in one evaluation of the likelihood."""
        self._cost = cost

    def begin(self, target: Target, start: Start, rngs: Sequence[np.random.Generator]) -> State:
        hyper, position = map(np.stack, zip(*(scatter(target, start, rng, 1.5) for rng in rngs), strict=True))
        state = {"hyper": hyper, "position": position, "spread": start.spread, **start.stand_in._asdict()}
        state["angles"] = np.full((len(rngs), position.shape[1] + 2), FIRST_ANGLE)
        state["evidence"] = np.stack(start.evidence(target))
        return state | {"effort": np.array(0), "warm_until": np.array(EFFORTS[0].warm_up)}

    def try_harder(self, state: State, done: int, draws_needed: float, positions: Callable[[], Floats]) -> State | None:
        level = int(state["effort"])
        if draws_needed <= EFFORTS[level].patience:
            return None
        state = state | {f"mixture_{name}": part for name, part in fit_mixture(positions())._asdict().items()}
        return state | {"effort": np.array(level + 1), "warm_until": np.array(done + EFFORTS[level + 1].warm_up)}

    def advance(
        self, target: Target, state: State, done: int, rngs: Sequence[np.random.Generator], each: ForEachChain
    ) -> tuple[State, Draws]:
        effort, tuning = EFFORTS[int(state["effort"])], _tuning(state)
        warmed = done - int(state["warm_until"]) + effort.warm_up
        steps, aim = (
            _step_counts(effort, _pooled(state["angles"])),
            np.full(state["angles"].shape[1], effort.acceptance),
        )
        rate = np.array(0.0 if warmed >= effort.warm_up else 0.15 if warmed >= effort.refits[-1] else 0.3)
        count = chunk_length(self._cost * effort.most_steps[1] / 3, (20, 10, 4, 2))
        mixture = Mixture(*(state[f"mixture_{name}"] for name in Mixture._fields)) if state["effort"] else None

        def run(chain: int) -> Any:
            point = Point(*(state[name][chain] for name in Point._fields))
            noise = Noise.draw(rngs[chain], count, point.position.shape, len(point.hyper))
            jumps = mixture and Jumps.draw(rngs[chain], mixture, count)
            result = run_sweeps[self._cost > LARGE](
                target, tuning, point, state["angles"][chain], steps, aim, rate, noise, mixture, jumps
            )
            return jax.tree.map(np.asarray, result)

        (point, angles), trace = jax.tree.map(lambda *chains: np.stack(chains), *each(run, range(len(rngs))))
        state = state | point._asdict() | {"angles": angles}
        if warmed < effort.warm_up:
            _learn(target, state, trace, effort, warmed + count)
        return state, Draws(trace.hyper[:, :, None], trace.position[:, :, None])


def _learn(target: Target, state: State, trace: Trace, effort: Effort, warmed: int) -> None:
    if warmed in (*effort.refits, effort.warm_up):
        state["angles"] = np.tile(_pooled(state["angles"]), (len(state["angles"]), 1))
    if warmed > effort.refits[-1]:
        return
    for name, new in trace._asdict().items():
        state[f"window_{name}"] = np.concatenate([state.get(f"window_{name}", new[:, :0]), new], axis=1)
    if warmed not in effort.refits:
        return
    skipped = SWEEPS_TO_ARRIVE if warmed == effort.refits[0] else 0
    window = Trace(*(np.concatenate(state.pop(f"window_{name}")[:, skipped:]) for name in Trace._fields))
    old, (gaussian, _) = _tuning(state), target.population.gaussian(window.hyper.mean(axis=0))
    precision = straightened(gaussian, target.warp, old.evidence).precision
    stand_in = refit_stand_in(old.stand_in, precision, window.probe, window.own_gradient)
    state |= stand_in._asdict()
    state["evidence"] = np.stack(Evidence.of(stand_in, target.warp, gaussian, window.position.mean(axis=0)))
    if window.hyper.size:
        state["spread"] = refit_spread(old.spread, window.hyper, window.hyper_gradient)
