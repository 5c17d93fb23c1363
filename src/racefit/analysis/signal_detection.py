"""A two-choice race in the terms of signal detection theory (Reynolds, Kvam, Osth & Heathcote).

In a lognormal race the signed log balance of evidence is normal, so ratings are exactly those of Gaussian signal
detection. Elsewhere they are not, and the measures come from a line through the zROC that the model predicts.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from racefit.analysis.ratings import RatingDesign, rating_design
from racefit.design.formula import MATCH, Variable
from racefit.design.predictors import Indices
from racefit.errors import InputError
from racefit.models.clnr import CLNR
from racefit.models.lnr import LNR
from racefit.models.mtlnr import MTLNR
from racefit.models.race import Floats
from racefit.results.result import Result
from racefit.results.summary import quantiles

LEAST_DRAWS, MOST_DRAWS = 200, 1000
MOST_RACES = {"normal": 1_000_000, "integrated": 30_000}
"""Draws times units, unless that leaves too few draws."""
SHIFTS = 16
MEASURES = ("d_prime", "d_a", "zroc_slope", "zroc_intercept")
BEFORE, AFTER = ("quantity", "level", "subject"), ("against", "basis", "median", "q2.5", "q97.5")
SMALLEST_RATE = 1e-12


class Evidence(NamedTuple):
    """The log of the noise accumulator's finishing time over the signal accumulator's."""

    mean: Floats
    sd: Floats
    criteria: Floats
    """Ascending, along the first axis."""


def has_normal_evidence(result: Result) -> bool:
    return result.design.description.race in (LNR, CLNR, MTLNR)


def evidence_of(values: dict[str, Floats], dont_know: bool = False) -> Evidence:
    """From a lognormal race's parameters, with the noise accumulator first."""
    (noise, signal), rho = values["sigma"], values.get("rho", 0.0)
    mean = values["mu"][0] - values["mu"][1]
    log_d = np.log(values.get("d", np.ones((0, 2, *mean.shape))))
    # A "noise" answer is rated by how far the signal's accumulator got, and the other way about.
    criteria = np.concatenate([log_d[:, 1], np.zeros((0 if dont_know else 1, *mean.shape)), -log_d[::-1, 0]])
    return Evidence(mean, np.sqrt((noise - signal) ** 2 + 2 * (1 - rho) * noise * signal), criteria)


def rating_chances(result: Result, view: RatingDesign, values: dict[str, Floats]) -> Floats:
    """Rating x draw x unit. A lognormal race needs no integral over time, only one over the shift of its criteria."""
    if has_normal_evidence(result):
        nodes, weights = np.polynomial.legendre.leggauss(SHIFTS if "A_d" in values else 1)
        below = np.zeros(())
        for share, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            shifted = {"d": np.maximum(values["d"] - share * values["A_d"], 1e-300)} if "A_d" in values else {}
            mean, sd, criteria = evidence_of(values | shifted, result.design.process.dont_know)
            below = below + weight * ndtr((criteria - mean) / sd)
        chances = np.diff(below, axis=0, prepend=0, append=1)
    else:
        chances = view.probabilities(values)
    guess = values.get("guess", 0.0)
    return (1 - guess) * chances + guess / view.ratings


def zroc(chances: Floats) -> Floats:
    """Criterion x ...: z of the chance of a rating above each criterion, from chances by rating."""
    return -ndtri(np.cumsum(chances, axis=0)[:-1])


def line_through(signal: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The slope and intercept of a zROC, from chances by rating. Points count by how well ratings would fix them."""
    rates = np.clip(np.cumsum([noise, signal], axis=1)[:, :-1], SMALLEST_RATE, 1 - SMALLEST_RATE)
    z = -ndtri(rates)
    weight = 1 / (rates * (1 - rates) * np.exp(z * z)).sum(axis=0)
    centre = (weight * z).sum(axis=1) / weight.sum(axis=0)
    spread = (weight * (z - centre[:, None]) ** 2).sum(axis=1)
    # Unlike a regression, the ratio of spreads gives the same line whichever response is called the signal.
    slope = np.sqrt(spread[1] / spread[0])
    return slope, centre[1] - slope * centre[0]


def _measures(slope: Floats, intercept: Floats) -> dict[str, Floats]:
    numbers = (intercept / slope, intercept * np.sqrt(2 / (1 + slope**2)), slope, intercept)
    return dict(zip(MEASURES, numbers, strict=True))


def _threshold_columns(view: RatingDesign) -> list[str]:
    """The columns of `view.labels` that the confidence thresholds, or the groups of people, depend on."""
    design = view.design
    variables = design.parameters["d"].variables if "d" in design.parameters else ()
    if Variable(MATCH) in variables:
        return list(view.labels.columns)
    return [name for name in view.labels.columns if name in {v.column for v in (*variables, *design.between)}]


def why_inexact(result: Result, view: RatingDesign) -> str:
    """Why the model's ratings are not those of Gaussian signal detection; empty if they are."""
    thresholds = view.labels[_threshold_columns(view)].to_numpy()
    reasons = {
        "this race's balance of evidence is not normal": not has_normal_evidence(result),
        "the criteria vary from trial to trial (A_d)": result.design.is_on("A_d"),
        "some ratings are guesses": result.design.is_on("guess"),
        "the criteria differ between signal and noise": any(
            (thresholds[s] != thresholds[n]).any() for s, n in view.pairs
        ),
    }
    return " and ".join(reason for reason, holds in reasons.items() if holds)


def spread_draws(result: Result, count: int) -> Floats:
    """At most `count` draws of the subjects' coefficients, evenly spaced over the chains."""
    individual = result.individual
    return individual.take(np.linspace(0, len(individual) - 1, min(count, len(individual))).astype(int), axis=0)


class _Estimate(NamedTuple):
    quantity: str
    labels: dict[Any, str]
    subjects: Indices
    draws: Floats
    """Draw x subject."""


def _of_evidence(view: RatingDesign, evidence: Evidence) -> Iterator[_Estimate]:
    cells = [row.to_dict() for _, row in view.labels.iterrows()]
    for quantity, draws in (("mean", evidence.mean), ("sd", evidence.sd)):
        for cell, labels in enumerate(cells):
            units = np.flatnonzero(view.cell == cell)
            yield _Estimate(quantity, labels, view.subject[units], draws[:, units])
    if view.design.is_on("A_d"):
        return
    columns = _threshold_columns(view)
    keys = [tuple(labels[name] for name in columns) for labels in cells]
    for key in dict.fromkeys(keys):
        units = np.flatnonzero(np.array([own == key for own in keys])[view.cell])
        subjects, first = np.unique(view.subject[units], return_index=True)
        for number, draws in enumerate(evidence.criteria, start=1):
            yield _Estimate(
                f"criterion{number}", dict(zip(columns, key, strict=True)), subjects, draws[:, units[first]]
            )


def _table(view: RatingDesign, estimate: _Estimate, basis: str, against: str = "") -> pd.DataFrame:
    subjects = [view.design.subjects[subject] for subject in estimate.subjects]
    draws = np.column_stack([estimate.draws.mean(axis=1), estimate.draws])
    own = {"quantity": estimate.quantity, "level": ["mean_of_subjects"] + ["individual"] * len(subjects)}
    labels = {_column(name): estimate.labels.get(name, "") for name in view.labels.columns}
    numbers = dict(zip(AFTER[2:], quantiles(draws, [0.5, 0.025, 0.975]), strict=True))
    return pd.DataFrame({**own, "subject": ["", *subjects], **labels, "against": against, "basis": basis, **numbers})


def _column(name: str) -> str:
    return f"{name} (factor)" if name in (*BEFORE, *AFTER) else name


def signal_detection(result: Result, signal: str | None = None) -> pd.DataFrame:
    """Evidence means and SDs, criteria, d′, d_a and the zROC's slope and intercept, with 95% intervals.

    `level` is `individual`, or `mean_of_subjects` for the average of the people fitted. Each signal cell is set
    `against` the noise cells that match it. `basis` is `evidence` for an exact property of a normal balance of
    evidence, and `zROC` for one of a line through the predicted zROC; `attrs["note"]` then says why.
    """
    view = rating_design(result.design, result.trials, signal)
    normal, reason = has_normal_evidence(result), why_inexact(result, view)
    measured = bool(view.pairs) and (not reason or view.ratings > 2)
    if not normal and not measured:
        lacking = "confidence ratings" if view.pairs else "trials of both correct answers"
        raise InputError(f"This fit has no signal-detection view: {reason}, and a zROC takes {lacking}.")
    basis = "zROC" if reason else "evidence"
    count = MOST_RACES["normal" if normal else "integrated"] // len(view.cell)
    values = view.values(spread_draws(result, min(max(count, LEAST_DRAWS), MOST_DRAWS)))
    tables = []
    if normal:
        evidence = evidence_of(values, result.design.process.dont_know)
        tables += [_table(view, estimate, "evidence") for estimate in _of_evidence(view, evidence)]
    if reason and measured:
        chances = rating_chances(result, view, values)
    for pair in view.pairs if measured else ():
        target, noise = view.units_of(pair)
        if reason:
            line = line_through(chances[..., target], chances[..., noise])
        else:
            mean, sd, _ = evidence
            line = sd[:, noise] / sd[:, target], (mean[:, target] - mean[:, noise]) / sd[:, target]
        for quantity, draws in _measures(*line).items():
            estimate = _Estimate(quantity, view.labels.iloc[pair[0]].to_dict(), view.subject[target], draws)
            tables.append(_table(view, estimate, basis, view.describe(pair[1], apart_from=pair[0])))
    table = pd.concat(tables).sort_values("level", ascending=False, kind="stable", ignore_index=True)
    doubt = "" if result.converged else "The fit has not converged. "
    doubt += "These draws are from the prior alone. " * result.run.settings.prior_only
    table.attrs = {"signal": result.trials.responses[view.signal], "note": doubt + _note(reason, measured)}
    return table


def _note(reason: str, measured: bool) -> str:
    if not reason:
        return "The model's ratings are exactly those of Gaussian signal detection, for each person."
    line = "d′, d_a, slope and intercept describe a straight line through each person's predicted zROC."
    return f"The model's ratings are not those of Gaussian signal detection: {reason}. {line * measured}".strip()
