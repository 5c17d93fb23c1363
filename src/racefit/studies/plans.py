"""The trials that are to be simulated: a fit's own, a table of planned trials, or crossed factors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from racefit.data.export import as_user_table
from racefit.data.labels import text
from racefit.data.layouts import ACCURACY_RESPONSES
from racefit.data.limits import MOST_ROWS, MOST_SUBJECTS
from racefit.data.parts import plain_name
from racefit.data.predictors import lagged_column
from racefit.data.read import read_design
from racefit.data.sources import read_parts
from racefit.data.subjects import FILE_NAME, has_subjects
from racefit.data.trials import Needs, Trials
from racefit.design.description import Description
from racefit.design.predictors import Indices, group_rows
from racefit.errors import InputError, listing

Factors = Mapping[str, Iterable[Any]]
"""Each column's levels."""


def whole(name: str, value: object, most: int, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def _check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"That design has {rows:,} trials, more than the limit of {MOST_ROWS:,}.")


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(str(number + 1) for number in range(count))


@dataclass(frozen=True)
class Reader:
    """Reads planned trials with the columns of `description`, and with every predictor that the `rivals` use too."""

    description: Description
    rivals: Sequence[Description] = ()
    responses: tuple[str, ...] | None = None
    """A fit's accumulators, which another design must keep."""

    def needs(self, extra: Iterable[str] = ()) -> Needs:
        every = [model.needs for model in (self.description, *self.rivals)]
        factors, covariates, answers = (
            tuple(dict.fromkeys(name for needs in every for name in getattr(needs, kind)))
            for kind in ("factors", "covariates", "answers")
        )
        used = set(map(plain_name, (*factors, *covariates)))
        factors += tuple(name for name in extra if plain_name(name) not in used)
        return Needs(factors, covariates, answers, any(needs.stimulus for needs in every), every[0].confidence)

    def read(self, source: Any, extra: Iterable[str] = (), **columns: str) -> Trials:
        spec = self.description.spec
        kept = self.responses not in (None, ACCURACY_RESPONSES)
        settings = spec.data.model_copy(update={"responses": self.responses}) if kept else spec.data
        return read_design(source, spec.columns.model_copy(update=columns), settings, self.needs(extra))

    def table(self, source: Any, subjects: tuple[str, ...]) -> Trials:
        """One table that names no subjects is the trials of each of `subjects`, or else of one person."""
        spec = self.description.spec
        names = spec.columns.subject_columns
        parts = read_parts(source, [*names, spec.columns.stimulus, *self.needs().factors], spec.data.sheet)
        if len(parts) > 1 or any(has_subjects(parts[0], spec.columns)):
            return self.read(source)
        one = self.read(source) if names == ("subject",) else self.read(source, subject=FILE_NAME)
        return with_subjects(one, subjects or _numbered(1))[0]

    def completed(self, trials: Trials) -> Trials:
        """A fit's own trials. They can give a rival the stimulus as a factor, but no other column."""
        needs, spec = self.needs(), self.description.spec
        missing = {*needs.factors, *needs.covariates} - {*trials.factors, *trials.covariates}
        if lacking := missing - {spec.columns.stimulus}:
            raise InputError(
                f"A fit keeps only the columns of its own formulas, which lack {listing(sorted(lacking))}. "
                "Give the data as the design."
            )
        if not missing:
            return trials
        read = self.read(as_user_table(trials, spec.columns, spec.data))
        return replace(read, confidence_levels=trials.confidence_levels)

    def crossed(
        self, within: Factors, between: Mapping[str, Sequence[Any]], subjects: Sequence[str], each: int
    ) -> Trials:
        """`each` trials of every combination of `within`, for subjects who have these values of `between`."""
        columns, levels = self.description.spec.columns, _levels(within)
        if not any(plain_name(name) == plain_name(columns.stimulus) for name in levels):
            levels = {columns.stimulus if name == "stimulus" else name: of for name, of in levels.items()}
        if both := set(levels) & set(between):
            raise InputError(f"'{min(both)}' is both in the design, within subjects, and among the groups.")
        size = prod(map(len, levels.values())) * each
        _check_rows(size * len(subjects))
        order = np.tile(np.arange(size) // each, (len(subjects), 1))
        needs = self.needs()
        if any(map(lagged_column, (*needs.factors, *needs.covariates))):
            order = np.random.default_rng(0).permuted(order, axis=1)
        table = pd.DataFrame(list(product(*levels.values())), columns=list(levels)).iloc[order.ravel()]
        people = {**between, columns.subject_columns[0]: subjects}
        table = table.assign(**{name: np.repeat(np.array(of, object), size) for name, of in people.items()})
        parts = {plain_name(str(name)) for name in (columns.stimulus, self.description.spec.data.deadline)}
        extra = [name for name in (*between, *levels) if plain_name(name) not in parts]
        return self.read(table, extra, subject=columns.subject_columns[0])


def _levels(factors: Factors) -> dict[str, list[Any]]:
    levels = {name: list(of) if np.iterable(of) and not isinstance(of, str) else [of] for name, of in factors.items()}
    for name, of in levels.items():
        if not of or len(set(map(text, of)) - {""}) < len(of):
            raise InputError(f"List each level of '{name}' once, with none empty. For unequal cells, give a table.")
    return levels


def dealt(groups: Factors, subjects: Sequence[str]) -> dict[str, list[Any]]:
    """Each subject's levels, when the subjects are shared evenly among all combinations of `groups`."""
    levels = _levels(groups)
    cells = prod(map(len, levels.values()))
    if cells > len(subjects):
        raise InputError(f"{cells} groups need at least as many subjects, not {len(subjects)}.")
    combinations = list(product(*levels.values()))
    return {
        name: [combinations[at * cells // len(subjects)][column] for at in range(len(subjects))]
        for column, name in enumerate(levels)
    }


def new_subjects(count: object) -> tuple[str, ...]:
    return _numbered(whole("subjects", count, MOST_SUBJECTS))


def _codes(trials: Trials) -> list[Indices]:
    return [np.asarray(column.cat.codes, np.int64) for _, column in trials.factors.items()]


def _of_subjects(column: Any, subject: Indices) -> Any | None:
    """Each subject's value of `column`, or None if it varies within one."""
    values = np.zeros(subject.max() + 1, column.dtype)
    values[subject] = column
    return values if (values[subject] == column).all() else None


def rows_by(group: Indices) -> list[Indices]:
    return np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])


def with_subjects(trials: Trials, labels: tuple[str, ...]) -> tuple[Trials, Indices]:
    """Trials for other subjects, and whose copy each subject is. Groups keep their proportions."""
    between = [values for column in _codes(trials) if (values := _of_subjects(column, trials.subject)) is not None]
    turn = np.zeros(len(trials.subjects))
    for members in rows_by(group_rows(between, len(turn))[0]):
        turn[members] = np.arange(len(members)) / len(members)
    original = np.sort(np.resize(np.argsort(turn, kind="stable"), len(labels)))
    rows, counts = rows_by(trials.subject), np.bincount(trials.subject)[original]
    _check_rows(int(counts.sum()))
    copies = trials.take(np.concatenate([rows[at] for at in original]))
    return replace(copies, subjects=labels, subject=np.repeat(np.arange(len(labels)), counts)), original


def with_trials(trials: Trials, each: int) -> Trials:
    """`each` trials in every cell that a subject has. Covariates are reused from evenly spaced trials of the cell."""
    cells = rows_by(group_rows([trials.subject, trials.stimulus, *_codes(trials), *trials.racing.T], len(trials))[0])
    _check_rows(len(cells) * each)
    return trials.take(np.concatenate([rows[np.arange(each) * len(rows) // each] for rows in cells]))
