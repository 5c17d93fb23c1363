"""How trials are sorted for a table or figure: into cells by condition, and into categories by outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from racefit.analysis.simulation import DROPPED
from racefit.data.trials import DONT_KNOW, DONT_KNOW_LABEL, MISSED, NO_ANSWER, Trials
from racefit.design.design import Design
from racefit.design.predictors import Indices, group_rows
from racefit.errors import InputError, suggest
from racefit.models.race import Floats

Names = str | Sequence[str] | None
COVARIATE_BINS = 4
USUAL_CELLS = 12
OUTCOMES = ("accuracy", "response")
CORRECT, ERROR, UNSCORED, MISSED_LABEL = "correct", "error", "no correct answer", "missed deadline"


def as_list(names: Names) -> list[str]:
    several = isinstance(names, Sequence | np.ndarray | pd.Index | pd.Series) and not isinstance(names, str)
    return [] if names is None else list(dict.fromkeys(map(str, names if several else [names])))


def factor_names(trials: Trials) -> list[str]:
    """What trials can be sorted by."""
    stimulus = ["stimulus"] * bool((trials.stimulus != trials.stimulus[0]).any())
    return list(dict.fromkeys([*trials.factors, *trials.covariates, *stimulus, "subject"]))


def _binned(values: Floats) -> tuple[Indices, tuple[str, ...]]:
    edges = np.unique(values)
    if len(edges) > COVARIATE_BINS:
        edges = np.unique(np.quantile(values, np.linspace(0, 1, COVARIATE_BINS + 1)[1:], method="lower"))
    codes: Indices = np.searchsorted(edges, values)
    ranges = [(values[codes == code].min(), high) for code, high in enumerate(edges)]
    return codes, tuple(f"{low:.4g}" + f" to {high:.4g}" * bool(high > low) for low, high in ranges)


def factor(trials: Trials, name: str) -> tuple[Indices, tuple[str, ...]]:
    """Each trial's level, and the levels' labels. A covariate is cut at its quartiles."""
    if name in trials.factors:
        column = trials.factors[name].cat
        return np.asarray(column.codes, np.int64), tuple(column.categories)
    if name in trials.covariates:
        return _binned(trials.covariates[name].to_numpy(float))
    if name == "stimulus":
        unscored = [UNSCORED] if (trials.stimulus == NO_ANSWER).any() else []
        return trials.stimulus % (len(trials.responses) + 1), (*trials.responses, *unscored)
    if name == "subject":
        return trials.subject, trials.subjects
    raise InputError(f"The fit has no factor '{name}'. {suggest(name, factor_names(trials))}")


def cell_count(trials: Trials, by: Sequence[str]) -> int:
    return len(group_rows((factor(trials, name)[0] for name in by), len(trials))[1])


def determines(trials: Trials, by: Sequence[str], name: str) -> bool:
    """Whether `name` is constant within each cell of `by`."""
    return cell_count(trials, [*by, name]) == cell_count(trials, by)


def modelled_factors(design: Design) -> list[str]:
    needs = design.description.needs
    return list(dict.fromkeys([*needs.factors, *needs.covariates]))


def usual_factors(design: Design, trials: Trials, most: int = USUAL_CELLS) -> list[str]:
    """As many of the model's factors as make `most` cells; then the stimulus, if ratings or nothing else need it.

    The one with most levels comes first, to run along an axis, and groups come last.
    """
    chosen: list[str] = []
    for name in [*modelled_factors(design), "stimulus"]:
        wanted = name != "stimulus" or name in trials.factors or not chosen or bool(trials.confidence_levels)
        if wanted and cell_count(trials, chosen) < cell_count(trials, [*chosen, name]) <= most:
            chosen.append(name)
    groups = {variable.column for variable in design.between}
    return sorted(chosen, key=lambda name: (name in groups, -cell_count(trials, [name])))


def of_subjects(trials: Trials, subject: Names) -> NDArray[np.bool_]:
    """A mask over `trials.subjects`."""
    for name in as_list(subject):
        if name not in trials.subjects:
            raise InputError(f"The fit has no subject '{name}'. {suggest(name, trials.subjects)}")
    return np.isin(trials.subjects, as_list(subject) or trials.subjects)


@dataclass(frozen=True, eq=False)
class Grouping:
    """Statistics are taken within units, which are one person's trials in a cell unless people are pooled."""

    by: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    codes: Indices
    """Cell x factor."""
    unit: Indices
    """Of each trial. Units are in the order of their cells."""
    cell: Indices
    """Of each unit."""

    @classmethod
    def of(cls, trials: Trials, by: Sequence[str], pooled: bool = False) -> "Grouping":
        factors = [factor(trials, name) for name in by]
        cell, first = group_rows((codes for codes, _ in factors), len(trials))
        unit, member = (cell, first) if pooled else group_rows([cell, trials.subject], len(trials))
        codes = np.array([codes[first] for codes, _ in factors], np.int64).reshape(len(by), len(first)).T
        return cls(tuple(by), tuple(labels for _, labels in factors), codes, unit, cell[member])

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def labels(self) -> list[dict[str, str]]:
        return [{name: self.levels[i][cell[i]] for i, name in enumerate(self.by)} for cell in self.codes]

    def total(self, values: Floats) -> Floats:
        """From replicate x unit x ... to replicate x cell x ..."""
        return np.add.reduceat(values, np.searchsorted(self.cell, np.arange(len(self))), axis=1)

    def average(self, values: Floats) -> Floats:
        """Like `total`, the mean over the units that have a value."""
        known = ~np.isnan(values)
        return ratio(self.total(np.where(known, values, 0)), self.total(known.astype(float)))


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN where `below` is zero."""
    return above / np.where(below == 0, np.nan, below)


@dataclass(frozen=True, eq=False)
class Categories:
    labels: tuple[str, ...]
    table: Indices
    """Stimulus x response x confidence, indexed by their codes. A dropped trial is in category len(labels)."""
    outcome: str
    """`accuracy`, `response`, or `any` where all answers count as one."""
    answers: tuple[str, ...]
    """The first of `labels`, apart from confidence."""
    ratings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def of(cls, design: Design, trials: Trials, outcome: str, confidence: bool = False) -> "Categories":
        """Ratings run from surest of the first answer to surest of the second."""
        responses, levels = trials.responses, max(len(trials.confidence_levels), 1)
        answers = {"accuracy": (CORRECT, ERROR), "response": responses, "any": ("all responses",)}[outcome]
        ratings = trials.confidence_levels if confidence and levels > 1 else ()
        labels = list(answers)
        if ratings:
            sides = zip(answers, (ratings[::-1], ratings), strict=True)
            labels = [f"{answer}, confidence {rating}" for answer, side in sides for rating in side]

        def added(label: str, possible: object) -> int:
            labels.extend([label] * bool(possible))
            return len(labels) - 1

        unscored = added(UNSCORED, outcome == "accuracy" and (trials.stimulus == NO_ANSWER).any())
        unsure = 0 if outcome == "any" else added(DONT_KNOW_LABEL, design.process.dont_know)
        missed = added(MISSED_LABEL, np.isfinite(trials.deadline).any())
        table = np.zeros((len(responses) + 1, len(responses) - DROPPED, levels + 1), np.int64)
        for stimulus, response in product(range(NO_ANSWER, len(responses)), range(len(responses))):
            answer = {"accuracy": int(response != stimulus), "response": response, "any": 0}[outcome]
            level = np.arange(levels + 1)
            rated = levels - 1 + level if answer else levels - level
            table[stimulus, response] = rated if ratings else answer
            if outcome == "accuracy" and stimulus == NO_ANSWER:
                table[stimulus, response] = unscored
        table[:, DONT_KNOW], table[:, MISSED], table[:, DROPPED] = unsure, missed, len(labels)
        return cls(tuple(labels), table, outcome, answers, ratings)

    @property
    def timed(self) -> range:
        """The categories that have response times."""
        return range(len(self) - (self.labels[-1] == MISSED_LABEL))


def is_scored(trials: Trials) -> bool:
    return len(trials.responses) > 1 and bool((trials.stimulus != NO_ANSWER).any())


def chosen_outcome(trials: Trials, by: Sequence[str], outcome: str | None) -> str:
    """Unless told: responses where a cell has one of two stimuli, or some trials no correct answer; else accuracy."""
    if outcome is None:
        told_apart = len(trials.responses) <= 2 and determines(trials, by, "stimulus")
        return "response" if told_apart or (trials.stimulus == NO_ANSWER).any() else "accuracy"
    if outcome not in OUTCOMES:
        raise InputError(f"outcome cannot be '{outcome}'. {suggest(str(outcome), OUTCOMES)}")
    if outcome == "accuracy" and not is_scored(trials):
        raise InputError("These trials have no correct and wrong answers. Use the outcome 'response'.")
    return outcome
