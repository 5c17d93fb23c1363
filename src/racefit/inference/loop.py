"""The run loop: start, warm up, then sample until converged, checking the likelihood's accuracy on the way."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from racefit.data.trials import Trials
from racefit.design.design import Design
from racefit.inference.accuracy import EXACT, TOLERANCE, Accuracy, Resolution
from racefit.inference.checkpoint import Checkpoint, Snapshot
from racefit.inference.convergence import assess
from racefit.inference.de import EvolutionSampler
from racefit.inference.hmc import HamiltonianSampler
from racefit.inference.layout import Layout
from racefit.inference.population import Pooled, population_of
from racefit.inference.problem import first_guess, seated, seats_for, subject_warp
from racefit.inference.sampler import Draws, ForEachChain, Sampler, State, as_chains
from racefit.inference.settings import Settings
from racefit.inference.start import find_start, scatter
from racefit.inference.target import Target
from racefit.models.race import EXACT_ORDER, Floats

MOST_NUMBERS_KEPT = 100_000_000
FRAME_COST = 0.005
"""Of a subject's frame, in nodes for each cubed coefficient."""
CHECKS = {"start": (16, 0.4 * TOLERANCE), "warm-up": (16, 0.7 * TOLERANCE), "end": (40, TOLERANCE)}
"""How many draws each check of the likelihood uses, and the error it allows. Finding a fault late costs most."""


class Progress(NamedTuple):
    stage: str
    done: int = 0
    expected: int = 0
    """In sweeps. It grows if convergence takes longer."""


class Loop:
    def __init__(self, design: Design, trials: Trials, settings: Settings, report: Callable[[Progress], None]) -> None:
        self.design, self.settings, self.report = design, settings, report
        seats = seats_for(len(design.subjects))
        self.accuracy = Accuracy(Layout(design, trials, seats))
        self.population = seated(design.population, seats)
        self.warp = self._plain_warp = subject_warp(self.accuracy.layout)
        self.shape = seats, len(design.coefficients)

    def _rngs(self, stream: int) -> list[np.random.Generator]:
        return [np.random.default_rng([self.settings.seed, stream, chain]) for chain in range(self.settings.chains)]

    def _aim_at(self, state: State) -> None:
        """Build the target and the sampler that `state` describes."""
        likelihood = self.accuracy.likelihood(Resolution.of(state))
        self.warp = self._plain_warp.flat_at(state["anchor"])
        self.target = Target(likelihood, self.warp, population_of(self.population, state["sd_widths"]))
        points = 6 * 1.5 ** int(state["order"]) if self.accuracy.layout.uses_quadrature else 1
        cost = likelihood.responses.rt.size * points + self.shape[0] * self.shape[1] ** 3 * FRAME_COST
        hmc = self.settings.sampler == "hmc"
        self.sampler: Sampler = HamiltonianSampler(cost) if hmc else EvolutionSampler(self.shape[1])

    def take_up(self, resume: Snapshot | None) -> Snapshot:
        if resume:
            self._aim_at(resume.state)
        return resume or Snapshot(self._begin())

    def _begin(self) -> State:
        accuracy, population = self.accuracy, self.population
        rough = Target(accuracy.likelihood(accuracy.first), self.warp, population_of(population))
        start = find_start(rough, population, first_guess(accuracy.layout, self.warp), self.design.subjects)
        self.warp = self.warp.flat_at(start.anchor)
        rough = Target(rough.likelihood, self.warp, population_of(population, start.sd_widths))
        resolution, error = accuracy.first._replace(count=EXACT, order=EXACT_ORDER), 0.0
        if not self.settings.exact:
            (count, aim), rng = CHECKS["start"], self._rngs(0)[0]
            draws = self.warp(np.stack([scatter(rough, start, rng)[1] for _ in range(count)]))[0]
            resolution, error = accuracy.refine(accuracy.centred(accuracy.first, draws), draws, aim, trim=True)
        state = _arrays(
            **resolution._asdict(), error=error, anchor=start.anchor, sd_widths=start.sd_widths, done=0, next_check=0
        )
        self._aim_at(state)
        state |= self.sampler.begin(rough, start, self._rngs(1))
        state |= _arrays(members=self.sampler.members, suspects=np.zeros(0, int), recent=np.zeros((0, *self.shape)))
        return self._refreshed(state)

    def _refreshed(self, state: State) -> State:
        """Samplers keep the likelihood and its gradient at their positions."""
        position = state["position"]
        values, gradients = self.accuracy.by_subject(
            Resolution.of(state), self.warp(position.reshape(-1, *self.shape))[0]
        )
        return state | {
            "log_likelihood": values.reshape(position.shape[:-1]),
            "gradient": gradients.reshape(position.shape),
        }

    def _is_accurate(self, snapshot: Snapshot, check: str, individual: Floats) -> bool:
        """If not, the likelihood is made finer and the draws kept so far go."""
        count, aim = CHECKS[check]
        draws = self._seated(individual[np.linspace(0, len(individual) - 1, count).astype(int)])
        before = Resolution.of(snapshot.state)
        error = self.accuracy.error(before, draws)
        if not (passed := error <= aim):
            resolution, error = self.accuracy.refine(self.accuracy.centred(before, draws), draws, 0.5 * TOLERANCE)
            snapshot.state = self._refreshed(snapshot.state | _arrays(**resolution._asdict(), next_check=0))
            snapshot.draws = []
            self._aim_at(snapshot.state)
        snapshot.state["error"] = np.array(error)
        return passed

    def _try_harder(self, snapshot: Snapshot, draws_needed: float, individual: Floats) -> None:
        state = snapshot.state
        harder = self.sampler.try_harder(
            state, int(state["done"]), draws_needed, lambda: self.warp.inverse(self._seated(individual))
        )
        if harder:
            snapshot.state, snapshot.draws = harder | _arrays(next_check=0), []

    def _seated(self, individual: Floats) -> Floats:
        return individual[:, np.arange(self.shape[0]) % individual.shape[1]]

    def _values(self, draws: Draws) -> Floats:
        population, individual = self.target.population, self.warp(draws.position)[0]
        individual = individual[..., : len(self.design.subjects), :]
        hyper = population.values(draws.hyper) if isinstance(population, Pooled) else draws.hyper
        return np.concatenate([hyper, individual.reshape(*hyper.shape[:-1], -1)], axis=-1)

    def _advance(self, snapshot: Snapshot, each: ForEachChain) -> None:
        done, warm_up = int(snapshot.state["done"]), int(snapshot.state["warm_until"])
        state, draws = self.sampler.advance(self.target, snapshot.state, done, self._rngs(2 + done), each)
        snapshot.state = state | _arrays(done=done + draws.hyper.shape[1])
        if done >= warm_up:
            snapshot.draws.append(self._values(draws))
            return
        latest = draws.position[:, ::-5, 0].reshape(-1, *self.shape)
        snapshot.state["recent"] = np.concatenate([latest, state["recent"]])[: CHECKS["warm-up"][0]]
        if snapshot.state["done"] >= warm_up:
            self._is_accurate(snapshot, "warm-up", self.warp(snapshot.state["recent"])[0])

    def finish(
        self, snapshot: Snapshot, checkpoint: Checkpoint | None, each: ForEachChain
    ) -> tuple[Floats, Floats | None]:
        """The draws, and their bulk ESS and R-hat if the stopping rule had to work them all out."""
        settings, individuals = self.settings, len(self.design.subjects) * self.shape[1]
        members = self.sampler.members
        most = settings.max_draws or min(self.sampler.most_draws, MOST_NUMBERS_KEPT // (settings.chains * individuals))
        least = max(settings.draws or min(self.sampler.least_draws, most), 8)
        while True:
            done, kept = int(snapshot.state["done"]), members * sum(part.shape[1] for part in snapshot.draws)
            warm_up = int(snapshot.state["warm_until"])
            goal = max(least, min(int(snapshot.state["next_check"]), most))
            expected = max(done, warm_up) + max(-(-(goal - kept) // members), 0)
            self.report(Progress("Warming up" if done < warm_up else "Sampling", done, expected))
            if kept < goal:
                self._advance(snapshot, each)
            else:
                draws = as_chains(snapshot.draws)
                population, suspects = draws.shape[2] - individuals, snapshot.state["suspects"]
                shortfall, suspects, bulk = assess(draws, population, suspects, members)
                snapshot.state |= _arrays(suspects=suspects, next_check=int(kept * np.clip(shortfall**0.5, 1.1, 1.5)))
                individual = draws.reshape(-1, draws.shape[2])[:, population:].reshape(
                    -1, len(self.design.subjects), self.shape[1]
                )
                if (shortfall <= 1 or kept >= most) and self._is_accurate(snapshot, "end", individual):
                    return draws, bulk
                if snapshot.draws:
                    # A short run says little about how far off convergence is.
                    self._try_harder(snapshot, kept * min(shortfall - 1, 4), individual)
                del draws, individual
            if checkpoint:
                checkpoint.save_if_due(snapshot)


def _arrays(**values: object) -> State:
    return {name: np.asarray(value) for name, value in values.items()}
