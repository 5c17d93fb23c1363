"""Trials back in the user's own columns and coding, so that the same model file reads them."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from racefit.data.answers import racing_set
from racefit.data.labels import (
    Floats,
    Indices,
    as_labels,
    from_codes,
    matching,
    positions,
    renamed,
    span,
    spelled_as,
    text,
)
from racefit.data.layouts import ACCURACY_RESPONSES, is_accuracy_only
from racefit.data.parts import plain_name, spelling
from racefit.data.predictors import lagged_column
from racefit.data.rows import renaming
from racefit.data.settings import Columns, DataSettings
from racefit.data.subjects import JOINER
from racefit.data.times import PER_SECOND
from racefit.data.trials import DONT_KNOW, MISSED, NO_ANSWER, Trials

Column = pd.Categorical | Floats
FILLER = "other"
"""For a label that trials do not record, because it was none of those that the model file lists."""


def as_user_table(trials: Trials, columns: Columns, settings: DataSettings) -> pd.DataFrame:
    """One row a trial. With `previous(...)` predictors, each trial follows a row that carries their values."""
    table = _table(trials, columns, settings, {})
    predictors: dict[Any, pd.Series[Any]] = {**dict(trials.factors.items()), **dict(trials.covariates.items())}
    lags = {lagged: _column(values) for name, values in predictors.items() if (lagged := lagged_column(name))}
    if not lags:
        return table
    lead_in = _table(_with_outcomes(trials, columns, lags), columns, settings, lags)
    lead_in = lead_in.rename(columns=lambda name: _spelling(name, table.columns))
    # A break in the block column keeps the lead-in rows from being fitted: they have no previous trial.
    block = _spelling(columns.block, lead_in.columns)
    if block in lead_in:
        pieces = [lead_in.assign(**{block: None}), lead_in, table]
    else:
        pieces = [piece.assign(**{block: np.arange(len(trials)) + 1}) for piece in (lead_in, table)]
    return pd.concat(pieces).sort_index(kind="stable").reset_index(drop=True)


def _table(trials: Trials, columns: Columns, settings: DataSettings, lags: dict[str, Column]) -> pd.DataFrame:
    per_second = PER_SECOND[settings.rt_unit or trials.rt_unit]
    table: dict[str, Column] = {}
    names = columns.subject_columns
    roles = {*names, columns.stimulus}

    def add(name: str, column: Column) -> None:
        table.setdefault(spelling(name, table, roles) or name, column)

    for at, name in enumerate(names):
        pieces = [(subject.split(JOINER, len(names) - 1) + [subject] * at)[at] for subject in trials.subjects]
        add(name, from_codes(trials.subject, pieces))
    for name, column in lags.items():
        add(name, column)
    for predictor, values in [*trials.factors.items(), *trials.covariates.items()]:
        if not lagged_column(str(predictor)):
            add(str(predictor), _column(values))
    for name in settings.available:
        add(name, _conditions(trials, name, settings))
    for name, column in _outcomes(trials, columns, settings).items():
        add(name, column)
    add(columns.rt, np.round(trials.rt * per_second, 9))
    if isinstance(settings.deadline, str):
        add(
            settings.deadline, np.where(np.isfinite(trials.deadline), np.round(trials.deadline * per_second, 9), np.nan)
        )

    typed = {name: _as_typed(name, column, settings, table) for name, column in table.items()}
    for name in [*settings.keep, *settings.drop, *settings.levels]:
        options = [*map(_example, _listed(settings.keep, name)), FILLER]
        typed.setdefault(_spelling(name, typed), np.full(len(trials), _first_kept(name, options, settings)))
    return pd.DataFrame(typed)


def _outcomes(trials: Trials, columns: Columns, settings: DataSettings) -> dict[str, Column]:
    answered, unsure = trials.response >= 0, trials.response == DONT_KNOW
    correct = from_codes(np.where(answered, trials.response == trials.stimulus, -1), ["0", "1"])
    outcomes: dict[str, Column] = {}
    by_accuracy = trials.responses == ACCURACY_RESPONSES and not trials.stimulus.any() and not settings.responses
    if is_accuracy_only(columns) or by_accuracy:
        outcomes[columns.correct or "correct"] = correct
    else:
        if columns.stimulus != "stimulus" or (not columns.correct and (trials.stimulus != NO_ANSWER).any()):
            kept = [
                label for label in _listed(settings.keep, columns.stimulus) if not matching(label, trials.responses)
            ]
            codes = trials.stimulus % (len(trials.responses) + 1)
            outcomes[columns.stimulus] = from_codes(codes, [*trials.responses, _example([*kept, FILLER][0])])
        if settings.rating:
            points = [settings.rating[matching(answer, settings.rating)[0]] for answer in trials.responses]
            codes = np.where(answered, trials.response * len(points[0]) + trials.confidence - 1, -1)
            name, labels = columns.rating or "rating", sum(points, ())
        else:
            name, codes, labels = columns.response, np.where(answered, trials.response, -1), trials.responses
        outcomes[name] = from_codes(np.where(unsure, len(labels), codes), [*labels, settings.dont_know or ""])
        if columns.correct:
            outcomes[columns.correct] = correct
    if trials.confidence_levels and not settings.rating:
        outcomes[columns.confidence] = from_codes(
            np.where(answered, trials.confidence - 1, -1), trials.confidence_levels
        )
    return outcomes


def _with_outcomes(trials: Trials, columns: Columns, lags: dict[str, Column]) -> Trials:
    """The trials with the outcomes that `lags` give their predecessors. Those entries are taken out of `lags`."""

    def take(*names: str) -> Any:
        found = [lags.pop(name) for name in list(lags) if plain_name(name) in map(plain_name, names)]
        return found[0] if found else None

    correct, answer, times = take("correct"), take("response", columns.response), take("rt", columns.rt)
    shown = None if is_accuracy_only(columns) else take("stimulus", columns.stimulus)
    stimulus = trials.stimulus if shown is None else _as_indices(shown, trials)
    response = np.maximum(trials.response, 0) if answer is None else _as_indices(answer, trials)
    if correct is not None:
        wrong = np.asarray(correct == ("no" if isinstance(correct, pd.Categorical) else 0))
        if answer is None:
            stimulus = np.maximum(stimulus, 0)
            response = (stimulus + wrong) % len(trials.responses)
        elif shown is None:
            stimulus = (response + wrong) % len(trials.responses)
    rt = np.where(trials.response == MISSED, np.nanmin(trials.rt), trials.rt) if times is None else times
    # As a factor, the stimulus would be written in place of the one just chosen.
    shown_as = [name for name in trials.factors.columns if plain_name(name) == plain_name(columns.stimulus)]
    factors = trials.factors if is_accuracy_only(columns) else trials.factors.drop(columns=shown_as)
    return replace(trials, stimulus=stimulus, response=response, rt=rt, factors=factors)


def _as_indices(answers: Column, trials: Trials) -> Indices:
    return positions(spelled_as(as_labels(pd.Series(answers)), trials.responses), trials.responses)


def _conditions(trials: Trials, name: str, settings: DataSettings) -> pd.Categorical:
    """For each trial, a level at which just its accumulators race."""
    sets = settings.available[name]
    codes = np.full(len(trials), len(sets))
    for at, (level, answers) in enumerate(sets.items()):
        codes[(trials.racing == racing_set(level, answers, trials.responses)).all(axis=1)] = at
    others = [label for label in _listed(settings.keep, name) if not matching(label, sets)]
    return from_codes(codes, map(_example, [*sets, *others, FILLER]))


def _as_typed(name: str, column: Column, settings: DataSettings, header: Collection[str]) -> Any:
    """Undo `levels`, choosing among merged labels one that `keep` and `drop` let through."""
    if not isinstance(column, pd.Categorical):
        return column
    pairs = renaming(settings, name, header)

    def original(label: str) -> str:
        return _first_kept(name, [*(_example(old) for old, new in pairs.items() if new == label), label], settings)

    return pd.array(np.asarray(renamed(column, original), dtype=object), dtype="str")


def _first_kept(name: str, labels: list[str], settings: DataSettings) -> str:
    def is_kept(label: str) -> bool:
        keep, drop = (
            [matching(one, [label]) for one in _listed(rules, name)] for rules in (settings.keep, settings.drop)
        )
        return (not keep or any(keep)) and not any(drop)

    return next(filter(is_kept, labels), labels[0])


def _listed(rules: dict[str, tuple[str, ...]], name: str) -> tuple[str, ...]:
    return rules.get(_spelling(name, rules), ())


def _spelling(name: str, names: Iterable[str]) -> str:
    return spelling(name, names) or name


def _example(wanted: str) -> str:
    """A label that a value of the model file stands for: the middle, if it is a range."""
    ends = span(wanted)
    if ends is None:
        return wanted
    middle = sum(ends) / 2
    return text(middle // 1 if middle // 1 > ends[0] else middle)


def _column(values: "pd.Series[Any]") -> Column:
    return values.array if isinstance(values.array, pd.Categorical) else values.to_numpy(dtype=float)
