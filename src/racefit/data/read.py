"""From the user's files to checked trials."""

from dataclasses import replace

import numpy as np
import pandas as pd

from racefit.data.answers import Answers, check_count, distinct_answers, read_answers, read_racing
from racefit.data.conditions import unused_conditions
from racefit.data.confidence import declared_levels, read_confidence
from racefit.data.labels import (
    Floats,
    Indices,
    Mask,
    blank,
    from_codes,
    having,
    is_missing_word,
    meaning,
    natural_order,
    positions,
    renamed,
    seen,
    spelled_as,
)
from racefit.data.layouts import (
    ACCURACY_RESPONSES,
    Choices,
    is_accuracy_only,
    means_nothing,
    read_choices,
    read_stimulus,
)
from racefit.data.parts import plain_name
from racefit.data.predictors import CORRECTNESS, Context, kept_factor, lagged_column, read_predictors
from racefit.data.rows import Rows
from racefit.data.screening import TOO_FAST, TOO_SLOW, subject_fences
from racefit.data.settings import Columns, DataSettings
from racefit.data.sources import Source
from racefit.data.subjects import read_subjects
from racefit.data.times import clear_miss_codes, read_deadlines, read_times
from racefit.data.trials import DONT_KNOW, MISSED, NO_ANSWER, Needs, Trials
from racefit.errors import InputError, listing

TIMEOUT_SHARE = 0.98
"""A row with no response whose time is this share of the deadline ran out of time: the clock was read a frame early."""


def read_trials(source: Source, columns: Columns, settings: DataSettings, needs: Needs) -> Trials:
    """Read a path, a folder, a pandas or Polars frame, or a list of these."""
    rows = _selected_rows(source, columns, settings, needs)
    choices = read_choices(rows, columns, needs)
    _refuse_outcomes(needs, columns, choices)
    subject = read_subjects(rows, columns)
    codes = {label for label in choices.response.categories if means_nothing(label) and meaning(label) not in (0, -1)}
    answered = ~having(choices.response, {"", *codes} - set(choices.responses or ()))
    rt, unit = read_times(rows, columns.rt, subject, answered)
    selected = rows.kept
    answers = read_answers(rows, choices, ~np.isnan(rt), needs)
    deadline = read_deadlines(rows, unit, float(np.nanmedian(rt[selected])))
    rt = clear_miss_codes(rt, unit, blank(answers.response))
    racing = read_racing(rows, answers.responses)
    response, missed = _responses(rows, choices, answers, rt, deadline, racing)

    levels: tuple[str, ...] = ()
    confidence = np.ones(len(rows), dtype=np.int64)
    if needs.confidence and not settings.dont_know:
        levels, level = read_confidence(rows, columns.confidence, choices, ~missed)
        confidence = np.where(missed, 1, level)

    known = _outcomes(rows, columns, choices, answers, rt, missed)
    is_trial = selected | ~blank(answers.response)
    if answers.stimulus is not None and choices.stimulus_recorded:
        is_trial = ~blank(answers.stimulus)
    rt = np.where(missed, np.nan, rt)
    _exclude_by_time(rows, subject, rt, deadline, needs)
    context = Context(subject, answers.responses, known, is_trial)
    trials = _assemble(rows, columns, needs, context, answers.stimulus, deadline, racing)
    if missed[rows.kept].all():
        raise InputError(
            f"{rows.name}: no response came before the deadline. [data] deadline is a number of seconds, "
            "or a column in the unit of the response times."
        )
    kept = rows.kept
    trials = replace(
        trials,
        confidence_levels=levels,
        response=response[kept],
        confidence=confidence[kept],
        rt=rt[kept],
        rt_unit=unit,
    )
    roles = [name for name in columns.model_dump(exclude={"subject"}).values() if name] + [*columns.subject_columns]
    lagged = [lagged_column(name) or name for name in (*needs.factors, *needs.covariates)]
    unused = unused_conditions(rows, trials, [*roles, *lagged, choices.column, str(settings.deadline)])
    return replace(trials, factors=pd.concat([trials.factors, pd.DataFrame(unused, trials.factors.index)], axis=1))


def read_design(source: Source, columns: Columns, settings: DataSettings, needs: Needs) -> Trials:
    """Read planned trials, to simulate from. Responses and response times are placeholders."""
    rows = _selected_rows(source, columns, settings, needs, planned=True)
    outcomes = {plain_name(name) for name in ("correct", "response", "rt", columns.response, columns.rt)}
    lags = [name for name in [*needs.factors, *needs.covariates] if plain_name(lagged_column(name) or "") in outcomes]
    if lags:
        if not rows.has(columns.rt):
            raise InputError(
                f"{rows.name} has no outcomes, so {lags[0]} is not known. Simulate for the design of real data."
            )
        real = read_trials(source, columns, settings, needs)
        nothing = np.zeros_like(real.response)
        return replace(real, response=nothing, confidence=nothing + 1, rt=np.full(len(real), np.nan))

    subject = read_subjects(rows, columns)
    declared = settings.responses or natural_order(settings.rating)
    known = {}
    if is_accuracy_only(columns) or (rows.has("correct") and not rows.has(columns.stimulus) and not declared):
        responses: tuple[str, ...] = ACCURACY_RESPONSES
        stimulus: pd.Categorical | None = from_codes(np.zeros(len(rows), dtype=int), responses)
    else:
        responses, stimulus = _planned_answers(rows, columns, needs, declared)
        known = {} if stimulus is None else {columns.stimulus: stimulus}
    is_trial = np.ones(len(rows), dtype=bool) if stimulus is None else ~blank(stimulus)
    deadline, racing = read_deadlines(rows, settings.rt_unit), read_racing(rows, responses)
    trials = _assemble(rows, columns, needs, Context(subject, responses, known, is_trial), stimulus, deadline, racing)
    levels = declared_levels(settings) if needs.confidence and not settings.dont_know else ()
    return replace(trials, confidence_levels=levels)


def _selected_rows(
    source: Source, columns: Columns, settings: DataSettings, needs: Needs, planned: bool = False
) -> Rows:
    predictors = [lagged_column(name) or name for name in [*needs.factors, *needs.covariates]]
    roles = [columns.stimulus, columns.response, columns.rt, columns.correct or "correct", columns.rating or "rating"]
    wanted = [*columns.subject_columns, *roles, *predictors, *settings.keep, *settings.drop]
    rows = Rows(source, wanted, settings)
    rows.select(planned)
    rows.require_some("Check [data] keep and drop.")
    return rows


def _planned_answers(
    rows: Rows, columns: Columns, needs: Needs, declared: tuple[str, ...]
) -> tuple[tuple[str, ...], pd.Categorical | None]:
    stimulus = read_stimulus(rows, columns, needs)
    if stimulus is None:
        if not declared:
            raise InputError(f"{rows.name} has no stimulus column, so list the answers in [data] responses.")
        return declared, None
    stimulus = spelled_as(stimulus, distinct_answers(seen(stimulus, rows.kept), list(declared)))
    stimulus = renamed(stimulus, lambda label: "" if is_missing_word(label) and label not in declared else label)
    stimuli = natural_order(seen(stimulus, rows.kept))
    if declared and not set(stimuli) & set(declared):
        if not needs.stimulus:
            return declared, None
        raise InputError(
            f"{rows.name}: none of the stimuli ({listing(stimuli)}) is among the responses ({listing(declared)})."
        )
    rows.exclude(blank(stimulus), "no stimulus")
    return declared or check_count(rows, columns.stimulus, stimuli), stimulus


def _refuse_outcomes(needs: Needs, columns: Columns, choices: Choices) -> None:
    outcomes = {choices.column, columns.rt, columns.correct or "correct"}
    outcomes |= {columns.confidence} if needs.confidence else set()
    for name in [*needs.factors, *needs.covariates]:
        if plain_name(name) in map(plain_name, outcomes - {columns.stimulus}):
            raise InputError(
                f"A formula uses '{name}', which is an outcome of the trial and so cannot predict it. "
                f"Use accumulator or match for the answers, or previous({name}) for the trial before."
            )


def _responses(
    rows: Rows, choices: Choices, answers: Answers, rt: Floats, deadline: Floats, racing: Mask
) -> tuple[Indices, Mask]:
    """Each row's response as an index, and whether it is a miss. Rows with only half an outcome are excluded."""
    response = positions(answers.response, answers.responses)
    if rows.settings.dont_know:
        response[having(answers.response, [rows.settings.dont_know])] = DONT_KNOW
    untimed, unanswered = np.isnan(rt), response == MISSED

    # With no time, an answer is a miss too if that is how these data record one: as an error, or always as 0.
    fillers = seen(answers.response, rows.kept & untimed)
    silent = unanswered | (len(answers.responses) == 1)
    if choices.accuracy_only:
        scored_as_error = having(answers.response, ["error"])
        silent |= scored_as_error
        if (scored_as_error & untimed & rows.kept).any():
            rows.exclude(unanswered, f"no {choices.column}")  # Misses are scored here, so these are no trials.
    elif len(fillers) == 1 and means_nothing(fillers[0]):
        silent |= having(answers.response, fillers)
    missed = (untimed & silent) | (rt > deadline) | (unanswered & (rt >= TIMEOUT_SHARE * deadline))

    rows.exclude(np.where(missed, np.isinf(deadline), blank(answers.response)), "no response")
    rows.exclude(~missed & untimed, "no response time")
    rows.exclude(~missed & unanswered, "not one of the responses")
    could_win = racing[np.arange(len(rows)), np.maximum(response, 0)]
    rows.exclude(~missed & (response >= 0) & ~could_win, "response not available")
    return np.where(missed, MISSED, response), missed


def _outcomes(
    rows: Rows, columns: Columns, choices: Choices, answers: Answers, rt: Floats, missed: Mask
) -> dict[str, pd.Categorical | Floats]:
    """The columns that formulas get as they were read rather than as typed: by their own names, or their parts'."""
    response = from_codes(np.where(missed & np.isnan(rt), -1, answers.response.codes), answers.response.categories)
    by_part: dict[str, tuple[str, pd.Categorical | Floats]] = {
        "response": (columns.response, response),
        "rt": (columns.rt, rt),
    }
    known: dict[str, pd.Categorical | Floats] = {}
    if answers.stimulus is not None:
        correct = positions(answers.stimulus, answers.responses)
        is_right = positions(response, answers.responses) == correct
        known["correct"] = from_codes(np.where(blank(response) | (correct < 0), -1, is_right), CORRECTNESS)
        if choices.stimulus_recorded:
            by_part["stimulus"] = (columns.stimulus, answers.stimulus)
    for part, (name, column) in by_part.items():
        known[name] = column
        if not rows.has(part):
            known[part] = column
    return known


def _exclude_by_time(rows: Rows, subject: pd.Categorical, rt: Floats, deadline: Floats, needs: Needs) -> None:
    settings = rows.settings
    if settings.rt_range:
        low, high = settings.rt_range
        rows.exclude((rt < low) | (rt > high) | (np.isnan(rt) & (high < deadline)), "outside rt_range")
        rows.require_some("[data] rt_range is in seconds.")
    if needs.screen_by_default if settings.screen is None else settings.screen:
        who = subject.codes.astype(np.int64)
        fast, slow = subject_fences(rt[rows.kept], who[rows.kept], len(subject.categories))
        rows.exclude(rt < fast[who], TOO_FAST)
        rows.exclude(rt > slow[who], TOO_SLOW)


def _assemble(
    rows: Rows,
    columns: Columns,
    needs: Needs,
    context: Context,
    stimulus: pd.Categorical | None,
    deadline: Floats,
    racing: Mask,
) -> Trials:
    """The kept rows as trials, with placeholders for their outcomes."""
    factors, covariates = read_predictors(rows, columns, needs, context)
    rows.require_some()
    kept, count = rows.kept, int(rows.kept.sum())
    subjects = natural_order(seen(context.subject, kept))
    index = pd.RangeIndex(count)
    return Trials(
        subjects=subjects,
        responses=context.responses,
        confidence_levels=(),
        subject=positions(context.subject, subjects)[kept],
        stimulus=np.full(count, NO_ANSWER) if stimulus is None else positions(stimulus, context.responses)[kept],
        response=np.zeros(count, dtype=np.int64),
        confidence=np.ones(count, dtype=np.int64),
        rt=np.full(count, np.nan),
        deadline=deadline[kept],
        racing=racing[kept],
        factors=pd.DataFrame({name: kept_factor(rows, name, column) for name, column in factors.items()}, index=index),
        covariates=pd.DataFrame({name: values[kept] for name, values in covariates.items()}, index=index),
        rt_range=rows.settings.rt_range,
        rt_unit=rows.settings.rt_unit or "s",
        sources=tuple(dict.fromkeys(part.file.rpartition("/")[2] for part in rows.parts if part.file)),
        excluded=rows.excluded(context.subject),
    )
