"""Posterior predictions: whole experiments simulated from a fit's draws, beside the one that was run."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from racefit.analysis.planned import between_values, fitted_positions, planned_trials
from racefit.analysis.simulation import DROPPED, Fences, simulate_outcomes
from racefit.data.screening import subject_fences
from racefit.data.trials import Trials
from racefit.design.design import Design
from racefit.errors import InputError, suggest
from racefit.inference.prior_draws import draw_people
from racefit.models.race import Floats
from racefit.results.result import Result

PEOPLE = ("same", "new")
USUAL_TRIALS = 1_500_000
USUAL_DRAWS = (50, 200)
"""Unless told, there are as many draws in this range as make USUAL_TRIALS."""
MOST_TRIALS = 60_000_000
TRIALS_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False)
class Predictions:
    """Arrays are replicate x trial. Replicate 0 is the data; for a planned design all its trials are DROPPED."""

    design: Design
    trials: Trials
    response: NDArray[np.int8]
    confidence: NDArray[np.int8]
    rt: Floats

    @property
    def draws(self) -> int:
        return len(self.rt) - 1

    @property
    def has_data(self) -> bool:
        return bool(self.response[0, 0] != DROPPED)

    def take(self, mask: NDArray[np.bool_]) -> "Predictions":
        outcomes = (array.compress(mask, axis=1) for array in (self.response, self.confidence, self.rt))
        return Predictions(self.design, self.trials.take(mask), *outcomes)

    def to_frame(self) -> pd.DataFrame:
        """The simulated trials, as `Trials.to_frame` gives the real ones, after a column `draw` that counts from 1."""
        kept = self.response[1:] != DROPPED
        draw, trial = np.nonzero(kept)
        outcomes = {name: getattr(self, name)[1:][kept] for name in ("response", "confidence", "rt")}
        frame = replace(self.trials.take(trial), **outcomes).to_frame().rename(columns={"draw": "draw (factor)"})
        frame.insert(0, "draw", draw + 1)
        return frame


def is_screened(design: Design) -> bool:
    screen = design.description.spec.data.screen
    return design.description.needs.screen_by_default if screen is None else screen


def _draw_count(draws: int | None, trials: int) -> int:
    if draws is None:
        return min(int(np.clip(USUAL_TRIALS // trials, *USUAL_DRAWS)), max(MOST_TRIALS // trials, 1))
    if not isinstance(draws, Integral) or not 1 <= draws <= MOST_TRIALS // trials:
        raise InputError(f"With {trials:,} trials, draws must be from 1 to {MOST_TRIALS // trials:,}, not {draws}.")
    return draws


def _own_fences(trials: Trials, rt: Floats) -> Fences:
    """Simulated people are screened by their own times, as real ones are."""
    fast, slow = np.stack([subject_fences(times, trials.subject, len(trials.subjects)) for times in rt], axis=1)
    return fast, slow


def simulate_predictions(
    result: Result, draws: int | None = None, people: str = "same", design: Any = None, seed: int = 1
) -> Predictions:
    """For the fitted trials, or for the table of planned trials `design`; of the fitted people, or of new ones."""
    if people not in PEOPLE:
        raise InputError(f"people cannot be '{people}'. {suggest(str(people), PEOPLE)}")
    model, same, prior_only = result.design, people == "same", result.run.settings.prior_only
    if not (same or model.population.pooled or prior_only):
        raise InputError("A fit of one subject, or without pooling, has no population to draw new people from.")
    trials = result.trials if design is None else planned_trials(result, design)
    conditions, count, rng = model.conditions(trials), _draw_count(draws, len(trials)), np.random.default_rng(seed)
    chosen = np.linspace(0, len(result.population) - 1, count).round().astype(int)
    screened, fences = is_screened(model) and not prior_only, None
    if same:
        who = fitted_positions(result, trials, conditions)
        individual = result.individual[chosen][:, who]
        if screened:
            fast, slow = subject_fences(result.trials.rt, result.trials.subject, len(model.subjects))
            fences = fast[who], slow[who]
    else:
        population = model.people(between_values(model, trials, conditions), len(trials.subjects))
        individual = draw_people(population, result.population[chosen], rng)

    shape, step = (count + 1, len(trials)), max(TRIALS_AT_ONCE // len(trials), 1)
    arrays: list[Any] = [np.full(shape, DROPPED, np.int8), np.ones(shape, np.int8), np.full(shape, np.nan)]
    if design is None:
        arrays[0][0], arrays[1][0], arrays[2][0] = trials.response, trials.confidence, trials.rt
    for first in range(0, count, step):
        coefficients = individual[first : first + step]
        if screened and not same:
            fences = _own_fences(trials, simulate_outcomes(model, trials, conditions, coefficients, rng).rt)
        outcomes = simulate_outcomes(model, trials, conditions, coefficients, rng, fences)
        for whole, part in zip(arrays, outcomes, strict=True):
            whole[1 + first : 1 + first + step] = part
    return Predictions(model, trials, *arrays)


_LATEST: WeakKeyDictionary[Result, tuple[object, Predictions]] = WeakKeyDictionary()


def predictions_of(
    result: Result, draws: int | None = None, people: str = "same", design: Any = None, seed: int = 1
) -> Predictions:
    """`simulate_predictions`, remembering each fit's latest so that its tables and figures share one simulation."""
    if design is not None:
        return simulate_predictions(result, draws, people, design, seed)
    if result not in _LATEST or _LATEST[result][0] != (draws, people, seed):
        _LATEST[result] = (draws, people, seed), simulate_predictions(result, draws, people, None, seed)
    return _LATEST[result][1]
