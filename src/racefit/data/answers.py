"""Which labels are answers, and so the accumulators; and which of them race on each trial."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from racefit.data.labels import (
    Mask,
    blank,
    column_of,
    having,
    is_missing_word,
    meaning,
    misspelt,
    natural_order,
    renamed,
    seen,
    spelled_as,
    without_zero_decimals,
)
from racefit.data.layouts import Choices, means_nothing
from racefit.data.limits import MOST_RESPONSES
from racefit.data.rows import Rows
from racefit.data.trials import Needs
from racefit.errors import InputError, listing, suggest


@dataclass(frozen=True, eq=False)
class Answers:
    """Labels in the spelling of `responses`, blank where there is no stimulus or no response."""

    responses: tuple[str, ...]
    response: pd.Categorical
    stimulus: pd.Categorical | None


def read_answers(rows: Rows, choices: Choices, timed: Mask, needs: Needs) -> Answers:
    dont_know = [rows.settings.dont_know] if rows.settings.dont_know else []
    declared = [*(choices.responses or ()), *dont_know]
    response, stimulus = choices.response, choices.stimulus
    found = seen(response, rows.kept) + ([] if stimulus is None else seen(stimulus, rows.kept))
    spellings = distinct_answers(found, declared)
    response = spelled_as(response, spellings)
    if stimulus is not None:
        stimulus = spelled_as(stimulus, spellings)
        shared = set(seen(stimulus, rows.kept)) & {*seen(response, rows.kept & timed), *declared}
        if not needs.stimulus and all(map(is_missing_word, shared)):
            stimulus = None  # It describes what was shown, and is no correct answer.

    nothing = _labels_for_nothing(rows, response, stimulus, timed) - set(declared)
    response = renamed(response, lambda label: "" if label in nothing else label)
    if stimulus is not None:
        stimulus = renamed(stimulus, lambda label: "" if label in nothing and is_missing_word(label) else label)
        rows.exclude(blank(stimulus), "no stimulus")
        rows.require_some("Check [columns] stimulus.")

    given = [label for label in seen(response, rows.kept & timed) if label not in dont_know]
    if choices.responses is None:
        responses = _responses_seen(rows, choices.column, given, response, stimulus, timed, needs)
    else:
        responses = choices.responses
        _check_declared(rows, choices, given, stimulus, needs)
    return Answers(responses, response, stimulus)


def distinct_answers(labels: list[str], declared: list[str]) -> set[str]:
    """One spelling for each answer: the declared one, else the shortest, in lower case if that occurs."""
    plain = sorted({without_zero_decimals(label) for label in labels}, key=lambda label: (-len(label), label))
    by_meaning = {meaning(label): label for label in [*plain, *declared]}
    return {*by_meaning.values(), *declared}


def read_racing(rows: Rows, responses: tuple[str, ...]) -> Mask:
    racing = np.ones((len(rows), len(responses)), dtype=bool)
    for name, sets in rows.settings.available.items():
        column = rows.labels(name, "It is named in [data] available.")
        found = rows.find(f"available.{name}", list(sets), list(column.categories))
        for level, answers in sets.items():
            racing[having(column, found[level])] = racing_set(f"available.{name}.{level}", answers, responses)
        if not any(found.values()):
            raise InputError(
                f"[data] available.{name}: {rows.name} has none of {listing(sets)} there, "
                f"only {listing(natural_order(column.categories))}."
            )
        rows.exclude(blank(column), f"no {name}")
    return racing


def racing_set(key: str, answers: tuple[str, ...], responses: tuple[str, ...]) -> list[bool]:
    spelled = list(spelled_as(column_of(answers), responses))
    for answer in spelled:
        if answer not in responses:
            raise InputError(f"[data] {key}: '{answer}' is not one of the responses. {suggest(answer, responses)}")
    return [answer in spelled for answer in responses]


def check_count(rows: Rows, column: str, responses: tuple[str, ...]) -> tuple[str, ...]:
    if len(responses) > MOST_RESPONSES:
        raise InputError(
            f"{rows.name}: column '{column}' has {len(responses):,} different answers ({listing(responses)}), more "
            f"than the limit of {MOST_RESPONSES}. Check [columns], or merge them with [data] levels."
        )
    if len(responses) < 2:
        raise InputError(
            f"{rows.name}: column '{column}' has {f'only {listing(responses)}' if responses else 'no answers'}, and "
            "a race needs two. List them in [data] responses. For a detection task, list the one and give a deadline."
        )
    return responses


def _labels_for_nothing(rows: Rows, response: pd.Categorical, stimulus: pd.Categorical | None, timed: Mask) -> set[str]:
    """`NA`, `None`, `0` and `-1` mean no response, unless the data show that they are answers."""
    if stimulus is None:
        answers = {label for label in seen(response, rows.kept & timed) if meaning(label) in (0, -1)}
        return set(filter(means_nothing, response.categories)) - answers
    words = set(filter(is_missing_word, [*response.categories, *stimulus.categories]))
    # Instruction screens have `NA` in both columns. A real answer is also given when another one is correct.
    real_trials = rows.kept & timed & ~having(stimulus, {"", *words})
    stimuli = set(seen(stimulus, rows.kept))
    answers = (stimuli - words) | (stimuli & set(seen(response, real_trials)))
    return (words | set(filter(means_nothing, response.categories))) - answers


def _responses_seen(
    rows: Rows,
    column: str,
    given: list[str],
    response: pd.Categorical,
    stimulus: pd.Categorical | None,
    timed: Mask,
    needs: Needs,
) -> tuple[str, ...]:
    if stimulus is not None:
        stimuli = natural_order(seen(stimulus, rows.kept))
        stray = natural_order(set(given) - set(stimuli))
        if stray:
            at = having(response, stray) & rows.kept & timed
            if len(stray) == len(given):
                remedy = f'Map them to the stimuli with [data] levels."{column}" = {{ "{stray[0]}" = "..." }}'
            else:
                remedy = (
                    f'Leave out a wrong key with [data] drop = {{ "{column}" = ["{stray[0]}"] }}, rename it with '
                    "[data] levels, or list every real answer in [data] responses"
                )
            raise InputError(
                f"{rows.place(at)}: in column '{column}', {listing(stray)} ({at.sum():,} of the rows) matches no "
                f"stimulus. The stimuli are {listing(stimuli)}. {remedy}."
            )
        unanswered = natural_order(set(stimuli) - set(given))
        if unanswered and needs.stimulus:
            raise InputError(
                f"{rows.place(having(stimulus, unanswered) & rows.kept)}: the stimulus {listing(unanswered)} is never "
                f"given as a response; those are {listing(natural_order(given))}. Rename it with [data] levels, drop "
                "it, or list the answers in [data] responses (a stimulus that is not listed has no correct answer)."
            )
    return check_count(rows, column, natural_order(given))


def _check_declared(
    rows: Rows, choices: Choices, given: list[str], stimulus: pd.Categorical | None, needs: Needs
) -> None:
    responses = choices.responses or ()
    if choices.accuracy_only and len(given) < 2:
        raise InputError(
            f"{rows.name}: column '{choices.column}' has no {'errors' if given == ['correct'] else 'correct responses'}"
            ". A race model needs both correct responses and errors: use the data from before any were removed."
        )
    stimuli = [] if stimulus is None else seen(stimulus, rows.kept)
    key = "responses" if rows.settings.responses else "rating"
    others = natural_order(set(given) - set(responses))
    for answer in responses:
        if others and answer not in given and answer not in stimuli:
            offer = suggest(answer, others)
            raise InputError(f"[data] {key}: '{answer}' is not in column '{choices.column}' of {rows.name}. {offer}")
    for label in stimuli:
        if label not in responses and misspelt(label, responses):
            raise InputError(
                f"{rows.name}: the stimulus '{label}' is not one of the responses. {suggest(label, responses)} "
                "Rename it with [data] levels, to that answer or to something clearly different."
            )
    if needs.stimulus and not set(stimuli) & set(responses):
        raise InputError(
            f"{rows.name}: none of the stimuli ({listing(natural_order(stimuli))}) is among [data] {key} "
            f"({listing(responses)}). Give them the same labels, with [data] levels if need be."
        )
