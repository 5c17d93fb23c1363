"""The ways of recording a choice (answer, accuracy, bipolar rating), each brought to a stimulus and a response."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from racefit.data.labels import (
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
    unlisted,
)
from racefit.data.rows import Rows
from racefit.data.settings import Columns
from racefit.data.trials import Needs
from racefit.errors import InputError, listing

ACCURACY_RESPONSES = ("correct", "error")
RIGHT = {1.0, "true", "t", "yes", "y", "correct", "right", "wahr", "vrai"}
WRONG = {0.0, "false", "f", "no", "n", "error", "incorrect", "wrong", "falsch", "faux"}
NO_RESPONSE_CODES = {0.0, -1.0, -9.0, -99.0, -999.0, -9999.0, 99.0, 999.0, 9999.0}
NAME_THE_STIMULUS = (
    "`match`, which the default formula for v or mu uses, needs the correct answer: name it with [columns] stimulus, "
    'or use [columns] correct. If no answer is correct, give a formula without match, such as "accumulator".'
)


@dataclass(frozen=True, eq=False)
class Choices:
    """Labels as recorded, before anything is known to be an accumulator."""

    column: str
    """Where the responses came from."""
    response: pd.Categorical
    stimulus: pd.Categorical | None
    responses: tuple[str, ...] | None
    """The accumulators, if the model file or the layout settles them."""
    confidence: pd.Categorical | None = None
    accuracy_only: bool = False
    stimulus_recorded: bool = True
    """False if the stimulus is told from the accuracy, and so says nothing about which rows are trials."""


def read_choices(rows: Rows, columns: Columns, needs: Needs) -> Choices:
    settings = rows.settings
    has_response = columns.response != "response" or rows.has("response")
    if columns.correct and (settings.rating or (settings.responses and is_accuracy_only(columns))):
        raise InputError(
            "[columns] correct fits accuracy alone, as the answers 'correct' and 'error'. Leave it out to fit the "
            f"answers in [data] {'rating' if settings.rating else 'responses'}."
        )
    if not has_response and settings.responses and len(settings.responses) == 1:
        only = from_codes(np.zeros(len(rows), dtype=int), settings.responses)
        return Choices(columns.rt, only, read_stimulus(rows, columns, needs), settings.responses)
    if columns.rating or settings.rating or (not has_response and not columns.correct and rows.has("rating")):
        return _from_rating(rows, columns, needs)
    if is_accuracy_only(columns) or (not has_response and not settings.responses and rows.has("correct")):
        return _from_accuracy(rows, columns.correct or "correct")

    remedy = "Name the answers with [columns] response or, if there is only accuracy, with [columns] correct."
    response = rows.renamed(columns.response, renamed(rows.typed(columns.response, remedy), unlisted))
    has_stimulus = columns.stimulus != "stimulus" or (rows.has("stimulus") and not columns.correct)
    if not has_stimulus and (columns.correct or (needs.stimulus and rows.has("correct"))):
        stimulus = _implied_stimulus(rows, response, columns.correct or "correct")
        return Choices(columns.response, response, stimulus, settings.responses, stimulus_recorded=False)
    return Choices(columns.response, response, read_stimulus(rows, columns, needs), settings.responses)


def is_accuracy_only(columns: Columns) -> bool:
    return columns.correct is not None and columns.response == "response"


def read_stimulus(rows: Rows, columns: Columns, needs: Needs) -> pd.Categorical | None:
    if needs.stimulus or columns.stimulus != "stimulus" or rows.has("stimulus"):
        return rows.labels(columns.stimulus, NAME_THE_STIMULUS)
    return None


def read_accuracy(rows: Rows, name: str) -> pd.Categorical:
    """A column of 0/1, true/false and the like, as ACCURACY_RESPONSES."""
    column = rows.labels(name, "It is [columns] correct.")

    def answer(label: str) -> str:
        return "correct" if meaning(label) in RIGHT else "error" if meaning(label) in WRONG else ""

    odd = [label for label in seen(column, rows.kept) if not answer(label) and not means_nothing(label)]
    if odd:
        raise InputError(
            f"{rows.place(having(column, odd) & rows.kept)}: column '{name}' should say whether the response was "
            f"correct (1 or 0), but has {listing(odd)}. Rename these with [data] levels, or drop them."
        )
    return renamed(column, answer)


def means_nothing(label: str) -> bool:
    """Whether software writes this for no response. It may yet be an answer."""
    return is_missing_word(label) or meaning(label) in NO_RESPONSE_CODES


def _from_accuracy(rows: Rows, name: str) -> Choices:
    stimulus = from_codes(np.zeros(len(rows), dtype=int), ACCURACY_RESPONSES)
    return Choices(
        name, read_accuracy(rows, name), stimulus, ACCURACY_RESPONSES, accuracy_only=True, stimulus_recorded=False
    )


def _implied_stimulus(rows: Rows, response: pd.Categorical, name: str) -> pd.Categorical:
    """With two answers, a response and its accuracy tell the correct one."""
    accuracy = read_accuracy(rows, name)
    right = having(accuracy, ["correct"])
    by_meaning = {meaning(label): label for label in reversed(natural_order(seen(response, right & rows.kept)))}
    answers = rows.settings.responses or tuple(by_meaning.values())
    if len(answers) != 2:
        raise InputError(
            f"{rows.name}: '{name}' tells the correct answer only if there are two answers, and there are "
            f"{len(answers)}. Name it with [columns] stimulus, or leave out [columns] response to fit accuracy alone."
        )
    given = positions(spelled_as(response, answers), answers)
    rows.exclude(given < 0, "no response")
    rows.exclude(blank(accuracy), f"no {name}")
    return from_codes(np.where((given < 0) | blank(accuracy), -1, np.where(right, given, 1 - given)), answers)


def _from_rating(rows: Rows, columns: Columns, needs: Needs) -> Choices:
    name, scale, dont_know = columns.rating or "rating", rows.settings.rating, rows.settings.dont_know
    rating = rows.renamed(name, renamed(rows.typed(name, "Name the scale with [columns] rating."), unlisted))
    if not scale:
        raise InputError(
            f"{rows.name}: say what the ratings in '{name}' mean, giving each answer its points from least to most "
            "sure, as in [data] rating = { new = [3, 2, 1], old = [4, 5, 6] }."
        )
    answer = {point: key for key, points in scale.items() for point in points}
    level = {point: str(rank) for points in scale.values() for rank, point in enumerate(points, start=1)}
    if dont_know:
        answer[dont_know] = dont_know
    rating = spelled_as(rating, answer)
    odd = [label for label in seen(rating, rows.kept) if label not in answer and not means_nothing(label)]
    if odd:
        raise InputError(
            f"{rows.place(having(rating, odd) & rows.kept)}: [data] rating does not say what {listing(odd)} in "
            f"column '{name}' means. Add it there, or drop it."
        )
    return Choices(
        name,
        renamed(rating, lambda point: answer.get(point, "")),
        read_stimulus(rows, columns, needs),
        rows.settings.responses or natural_order(scale),
        confidence=renamed(rating, lambda point: level.get(point, "")),
    )
