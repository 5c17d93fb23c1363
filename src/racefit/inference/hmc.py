"""The default sampler: sweeps of three Hamiltonian moves, tuned in warm-up on all chains together."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from racefit.inference.compiler import LARGE
from racefit.inference.frames import StandIn
from racefit.inference.moves import Point
from racefit.inference.sampler import Draws, ForEachChain, State, chunk_length
from racefit.inference.start import Start, scatter
from racefit.inference.sweep import Noise, Trace, run_sweeps, step_counts
from racefit.inference.target import Target
from racefit.inference.tuning import refit_spread, refit_stand_in

REFITS = (20, 40, 80)
"""The sweeps after which the coordinates are fitted again, to the draws since the last time."""
WARM_UP = 100
FIRST_ANGLE = 0.3
NODES_A_SWEEP = 10


class HamiltonianSampler:
    name = "hmc"
    warm_up = WARM_UP
    members = 1
    most_draws = 10_000
    least_draws = 200

    def __init__(self, cost: float) -> None:
        """`cost` is the number of nodes in one evaluation of the likelihood."""
        self.chunk = chunk_length(NODES_A_SWEEP * cost, (20, 10, 4, 2))
        self._large = cost > LARGE

    def begin(self, target: Target, start: Start, rngs: Sequence[np.random.Generator]) -> State:
        hyper, position = map(np.stack, zip(*(scatter(target, start, rng, 1.5) for rng in rngs), strict=True))
        state = {"hyper": hyper, "position": position, "spread": start.spread, **start.stand_in._asdict()}
        state["angles"] = np.full((len(rngs), position.shape[1] + 2), FIRST_ANGLE)
        return state

    def advance(
        self, target: Target, state: State, done: int, rngs: Sequence[np.random.Generator], each: ForEachChain
    ) -> tuple[State, Draws]:
        stand_in = StandIn(state["hessian"], state["linear"])
        steps = step_counts(np.exp(np.log(state["angles"]).mean(axis=0)))
        rate = np.array(0.0 if done >= self.warm_up else 0.15 if done >= REFITS[-1] else 0.3)

        def run(chain: int) -> Any:
            point = Point(*(state[name][chain] for name in Point._fields))
            noise = Noise.draw(rngs[chain], self.chunk, *point.position.shape, len(point.hyper))
            result = run_sweeps[self._large](
                target, stand_in, state["spread"], point, state["angles"][chain], steps, rate, noise
            )
            return jax.tree.map(np.asarray, result)

        (point, angles), trace = jax.tree.map(lambda *chains: np.stack(chains), *each(run, range(len(rngs))))
        state = state | point._asdict() | {"angles": angles}
        if done < self.warm_up:
            state = self._tune(target, state, trace, done + self.chunk)
        return state, Draws(trace.hyper[:, :, None], trace.position[:, :, None])

    def _tune(self, target: Target, state: State, trace: Trace, done: int) -> State:
        if done == self.warm_up or done in REFITS:
            state["angles"] = np.tile(np.exp(np.log(state["angles"]).mean(axis=0)), (len(state["angles"]), 1))
        if done > REFITS[-1]:
            return state
        for name, new in trace._asdict().items():
            state[f"window_{name}"] = np.concatenate([state.get(f"window_{name}", new[:, :0]), new], axis=1)
        if done not in REFITS:
            return state
        # The first sweeps are spent getting to the posterior.
        skipped = REFITS[0] // 4 if done == REFITS[0] else 0
        window = Trace(*(np.concatenate(state.pop(f"window_{name}")[:, skipped:]) for name in Trace._fields))
        gaussian, _ = target.population.gaussian(window.hyper.mean(axis=0))
        old = StandIn(state["hessian"], state["linear"])
        state |= refit_stand_in(old, gaussian.precision, window.probe, window.own_gradient)._asdict()
        if window.hyper.size:
            state["spread"] = refit_spread(state["spread"], window.hyper, window.hyper_gradient)
        return state
