"""New outcomes for given trials, under their deadlines and their limits on response time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from racefit.data.trials import MISSED, Trials
from racefit.design.design import Design
from racefit.design.predictors import Conditions, Indices
from racefit.models.race import Floats

MOST_TRIES = 50
HOPELESS = 100
"""Trying also stops once it saves fewer than one in this many of the trials left, as under a wide prior."""
DROPPED = -3
"""The response of a simulated trial that fell outside the limits at every try."""
DROPPED_REASON = "no simulated response within the limits"

Fences = tuple[Floats, Floats]
"""The fastest and slowest time kept, each (subject) or (draw, subject)."""


class Outcomes(NamedTuple):
    """Draw x trial, coded as in `Trials`."""

    response: Indices
    confidence: Indices
    rt: Floats


def simulate_outcomes(
    design: Design,
    trials: Trials,
    conditions: Conditions,
    individual: Floats,
    rng: np.random.Generator,
    fences: Fences | None = None,
) -> Outcomes:
    """An outcome for each trial and each draw of `individual` (draw x subject x coefficient).

    A trial that real data would lose (it never ends, or is outside `rt_range` or the `fences`) is simulated again.
    """
    draws, count = len(individual), len(conditions)
    values = {}
    for name, value in design.values(individual, conditions).items():
        own_axes = value.shape[:-2]
        values[name] = value[..., 0] if name in design.constants else value.reshape(*own_axes, draws * count)
    low, high = trials.rt_range or (0.0, np.inf)
    fast, slow = (np.broadcast_to(fence, individual.shape[:2]) for fence in fences or (0.0, np.inf))
    fastest = np.maximum(fast, low)[:, conditions.subject].ravel()
    slowest = np.minimum(slow, high)[:, conditions.subject].ravel()
    deadline = np.tile(conditions.deadline, draws)
    racing = None if conditions.racing.all() else np.tile(conditions.racing.T, draws)

    def attempt(at: Indices) -> Outcomes:
        own = {name: value if name in design.constants else value.take(at, -1) for name, value in values.items()}
        limit = deadline[at]
        window = design.window(limit) if "guess" in own else None
        with np.errstate(all="ignore"):  # Draws from a wide prior overflow, and then give no response.
            response, confidence, rt = design.process.simulate(
                rng, own, None if racing is None else racing[:, at], window
            )
        missed = ~(rt <= limit) & np.isfinite(limit) & (limit <= high)
        timed = np.isfinite(rt) & (rt >= fastest[at]) & (rt <= np.minimum(slowest[at], limit))
        return Outcomes(
            np.where(timed, response, np.where(missed, MISSED, DROPPED)),
            np.where(timed & (not design.process.dont_know), confidence, 1),
            np.where(timed, rt, np.nan),
        )

    cell = (count * np.arange(draws)[:, None] + conditions.of_trial).ravel()
    outcomes = attempt(cell)
    left = np.flatnonzero(outcomes.response == DROPPED)
    for _ in range(MOST_TRIES - 1):
        if not left.size:
            break
        again = attempt(cell[left])
        for whole, part in zip(outcomes, again, strict=True):
            whole[left] = part
        tried, left = left.size, left[again.response == DROPPED]
        if tried > HOPELESS * (tried - left.size + 1):
            break
    return Outcomes._make(array.reshape(draws, -1) for array in outcomes)


def with_outcomes(trials: Trials, response: Indices, confidence: Indices, rt: Floats) -> Trials:
    """`trials` with these outcomes. Those that were dropped are counted in `excluded`."""
    dropped = response == DROPPED
    who, count = np.unique(trials.subject[dropped], return_counts=True)
    excluded = pd.DataFrame({"subject": [trials.subjects[at] for at in who], "reason": DROPPED_REASON, "count": count})
    simulated = replace(trials, response=response, confidence=confidence, rt=rt, excluded=excluded)
    return simulated.take(~dropped) if dropped.any() else simulated


def simulate_trials(design: Design, trials: Trials, individual: Floats, rng: np.random.Generator) -> Trials:
    """One new outcome for each of `trials`, from coefficients (subject x coefficient)."""
    outcomes = simulate_outcomes(design, trials, design.conditions(trials), individual[None], rng)
    return with_outcomes(trials, *(array[0] for array in outcomes))
