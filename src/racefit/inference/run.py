"""A run of a sampler, or of direct draws from the prior, from its settings to its diagnosed draws."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from racefit.data.trials import Trials
from racefit.design.design import Design
from racefit.errors import InputError
from racefit.inference.checkpoint import Checkpoint, Snapshot
from racefit.inference.compiler import keep_compiled_programs
from racefit.inference.diagnostics import bulk_ess_and_r_hat, tail_ess
from racefit.inference.loop import MOST_NUMBERS_KEPT, Loop, Progress
from racefit.inference.prior_draws import draw_people, draw_population
from racefit.inference.resources import chain_threads
from racefit.inference.sampler import State, as_sweeps
from racefit.inference.settings import Settings
from racefit.models.race import Floats

__all__ = ["Progress", "Run", "sample"]

LEAST_TRIALS = 10
PRIOR_DRAWS = 500


@dataclass(frozen=True, eq=False)
class Run:
    settings: Settings
    draws: Floats
    """Chain x draw x quantity: the population's means, SDs and correlations, then each subject's coefficients."""
    diagnostics: Floats
    """Bulk ESS, tail ESS and R-hat, by quantity."""
    state: State
    """Where the sampler stopped, so that the run can be extended. Empty for draws from the prior."""

    def snapshot(self) -> Snapshot:
        return Snapshot(self.state | {"next_check": np.array(0)}, [as_sweeps(self.draws, int(self.state["members"]))])


def _with_tails(draws: Floats, bulk: Floats | None) -> Floats:
    ess, r_hat = bulk_ess_and_r_hat(draws) if bulk is None else bulk
    return np.stack([ess, tail_ess(draws), r_hat])


def _from_prior(design: Design, settings: Settings) -> Run:
    rng, count = np.random.default_rng(settings.seed), max(settings.draws or 0, PRIOR_DRAWS)
    population = draw_population(design.population, rng, settings.chains * count)
    people = draw_people(design.population, population, rng).reshape(len(population), -1)
    draws = np.concatenate([population, people], axis=1).reshape(settings.chains, count, -1)
    return Run(settings, draws, _with_tails(draws, None), {})


def sample(
    design: Design,
    trials: Trials,
    settings: Settings,
    resume: Snapshot | None = None,
    checkpoint: Checkpoint | None = None,
    report: Callable[[Progress], None] = lambda progress: None,
) -> Run:
    numbers = (settings.draws or 0) * settings.chains * len(design.subjects) * len(design.coefficients)
    if numbers > 5 * MOST_NUMBERS_KEPT:
        raise InputError(f"{settings.draws:,} draws a chain would take more than 4 GB for this model. Ask for fewer.")
    if settings.prior_only:
        return _from_prior(design, settings)
    if len(trials) < LEAST_TRIALS:
        raise InputError(f"Only {len(trials)} trials are left, which is too few to fit. It takes {LEAST_TRIALS}.")
    keep_compiled_programs()
    with chain_threads(settings.chains) as each, np.errstate(all="ignore"):
        report(Progress("Preparing" if resume else "Finding a start"))
        loop = Loop(design, trials, settings, report)
        snapshot = loop.take_up(resume)
        draws, bulk = loop.finish(snapshot, checkpoint, each)
        snapshot.draws = []
        return Run(settings, draws, _with_tails(draws, bulk), snapshot.state)
