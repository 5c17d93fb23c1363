"""Which rows of the user's table count, and what each of them measures."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TypedDict

import numpy as np
import pandas as pd

from racefit.data import labels
from racefit.data.answers import distinct_answers
from racefit.data.labels import Floats, Mask
from racefit.data.layouts import NO_RESPONSE_CODES, RIGHT, WRONG, means_nothing
from racefit.data.tables import numbers, place
from racefit.data.times import MISS_CODES, SURELY_SECONDS_BELOW, stands_out
from racefit.errors import InputError, listing, suggest

NAMED_AS_TIME = re.compile(r"(?<![A-Za-z])(?i:rts?)(?![a-z])|(?<=[a-z])RT|(?i:latenc|(reaction|resp\w*)[ ._-]?time)")
NAMED_AS_ACCURACY = re.compile(r"acc|corr", re.IGNORECASE)
FAR_SLOWER = 30
"""A response time of this many medians earns a remark."""


class CellOptions(TypedDict, total=False):
    """How to get from the rows of a table to one mean for each person and cell."""

    subject: str | None
    """Who each row belongs to. Without it, each of several files is a person, or each row of a single table."""
    stimulus: str | None
    response: str | None
    """Trials without a response are left out. With `stimulus` and no value, accuracy is tested."""
    correct_only: bool
    rt: str | None
    """The response times, unless the value is named as such. Trials without one are left out."""
    rt_range: tuple[float, float] | None
    """In the unit of the column."""
    keep: Mapping[str, object] | None
    drop: Mapping[str, object] | None
    """For each column, a label or a list of them."""


class Selection:
    """A table of text whose rows drop out step by step."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.kept: Mask = np.ones(len(table), dtype=bool)
        self.left_out: dict[str, int] = {}
        self.notes: list[str] = []

    def labels(self, name: str) -> pd.Categorical:
        return labels.as_labels(self.table[name])

    def numbers(self, name: str) -> Floats:
        """Text is refused only in rows that still count."""
        values = np.full(len(self.table), np.nan)
        values[self.kept] = numbers(self.table[self.kept], name)
        if (np.abs(values) > 1e100).any():
            where = place(self.table.index, np.abs(values) > 1e100)
            raise InputError(f"{where}: the number in column '{name}' is infinite or nearly so. Correct or clear it.")
        return values

    def exclude(self, rows: Mask, reason: str) -> None:
        if count := int((rows & self.kept).sum()):
            self.left_out[reason] = self.left_out.get(reason, 0) + count
            self.kept = self.kept & ~rows
        if not self.kept.any():
            raise InputError(f"No rows are left ({self.reasons()}). Check the columns and filters.")

    def reasons(self) -> str:
        return ", ".join(f"{reason}: {count:,}" for reason, count in self.left_out.items())

    def find(self, name: str, wanted: object, required: bool = True) -> list[list[str]]:
        """The labels that each wanted value stands for."""
        present = labels.natural_order(self.labels(name).categories)
        several = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
        found = []
        for one in map(labels.text, several):
            found.append(labels.matching(one, [*present, ""]))
            if not found[-1] and (required or labels.misspelt(one, present)):
                raise InputError(f"No row has '{one}' in column '{name}'. {suggest(one, present)}")
        return found

    def filter(self, options: CellOptions) -> None:
        for rules, keeping in ((options.get("keep"), True), (options.get("drop"), False)):
            for name, wanted in (rules or {}).items():
                listed = labels.having(self.labels(name), list(chain(*self.find(name, wanted, required=keeping))))
                self.exclude(listed != keeping, f"{'not kept' if keeping else 'dropped'} by {name}")


def columns_needed(value: str | None, factors: Sequence[str], options: CellOptions) -> list[str]:
    stimulus, response = options.get("stimulus"), options.get("response")
    if not (stimulus and response):
        if value is None:
            raise InputError("Name the column to test with --value or, for accuracy, give --stimulus and --response.")
        if options.get("correct_only"):
            raise InputError("--correct-only needs --stimulus and --response. With a 0/1 column, use --keep COLUMN=1.")
    roles = [name for name in (value, options.get("subject"), *factors) if name is not None]
    if len(set(roles)) < len(roles):
        raise InputError(f"The value, subject and factors must be different columns, but are {listing(roles)}.")
    others = [stimulus, response, options.get("rt"), *(options.get("keep") or ()), *(options.get("drop") or ())]
    return list(dict.fromkeys([*roles, *filter(None, others)]))


def measure(rows: Selection, value: str | None, options: CellOptions) -> Floats:
    """Each row's value, or its accuracy if no value is named. Missed trials and those out of range are excluded."""
    correct = _score(rows, options.get("stimulus"), options.get("response"))
    if options.get("correct_only"):
        rows.exclude(~correct, "wrong response")
    values = correct.astype(float) if value is None else _values(rows, value)
    rt = options.get("rt")
    if value is not None and value != rt and _holds_times(value, values[rows.kept]):
        _exclude_by_time(rows, value, values, None if rt else options.get("rt_range"))
    elif options.get("rt_range") and not rt:
        raise InputError("--rt-range needs the response times. Name their column with --rt.")
    if rt:
        _exclude_by_time(rows, rt, rows.numbers(rt), options.get("rt_range"))
    rows.exclude(np.isnan(values), f"no {value}")
    return values


def _score(rows: Selection, stimulus: str | None, response: str | None) -> Mask:
    """Which responses are correct, once the trials without one are excluded."""
    if response is None:
        return rows.kept
    given = labels.renamed(rows.labels(response), labels.unlisted)
    if stimulus is None:
        rows.exclude(labels.having(given, ["", *filter(labels.is_missing_word, given.categories)]), "no response")
        return rows.kept
    shown = rows.labels(stimulus)
    answers = distinct_answers(labels.seen(shown, rows.kept), [])
    shown, given = labels.spelled_as(shown, answers), labels.spelled_as(given, answers)
    # `none` may be the right thing to do, as in a go/no-go task; `NA` in both columns is an instruction screen.
    real = [label for label in answers if label.casefold() == "none" or not labels.is_missing_word(label)]
    rows.exclude(~labels.having(shown, real), f"no {stimulus}")
    rows.exclude(labels.having(given, {"", *filter(means_nothing, given.categories)} - set(real)), "no response")
    keys = labels.seen(given, rows.kept)
    if not set(keys) & set(real):
        raise InputError(
            f"No response ({listing(labels.natural_order(keys))}) is among the stimuli "
            f"({listing(labels.natural_order(real))}). Give --stimulus the correct answer in the labels of --response."
        )
    return np.asarray(labels.positions(shown, real) == labels.positions(given, real))


def _values(rows: Selection, name: str) -> Floats:
    column = rows.labels(name)
    present = labels.seen(column, rows.kept)
    meanings = {labels.meaning(label) for label in present if not labels.is_missing_word(label)}
    outcomes, others = meanings & (RIGHT | WRONG), meanings - RIGHT - WRONG
    in_words = any(isinstance(outcome, str) for outcome in outcomes)
    if outcomes and others <= NO_RESPONSE_CODES and (in_words or NAMED_AS_ACCURACY.search(name)):
        right, wrong = ([label for label in present if labels.meaning(label) in kind] for kind in (RIGHT, WRONG))
        return np.select([labels.having(column, right), labels.having(column, wrong)], [1.0, 0.0], np.nan)
    return rows.numbers(name)


def _holds_times(name: str, values: Floats) -> bool:
    """Whether zero and negative numbers are codes for a miss, rather than scores as in a difference of times."""
    negative, positive = values[values < 0], values[values > 0]
    are_codes = np.isin(negative, list(NO_RESPONSE_CODES))
    if NAMED_AS_TIME.search(name):
        return bool((~are_codes).sum() < 0.02 * len(positive))
    one_code = len(negative) >= 3 and are_codes.all() and len(np.unique(values[values <= 0])) == 1
    return bool(one_code and len(np.unique(positive)) > 20)


def _exclude_by_time(rows: Selection, name: str, times: Floats, limits: tuple[float, float] | None) -> None:
    rows.exclude(~(times > 0), f"{name} missing, zero or negative")
    counted = times[rows.kept]
    others = counted[~np.isin(counted, MISS_CODES)]
    for code in MISS_CODES if len(others) else ():
        if np.median(others) < SURELY_SECONDS_BELOW or stands_out(code, int((counted == code).sum()), others):
            rows.exclude(times == code, f"{name} coded {code}")
    slowest, median = times[rows.kept].max(), np.median(times[rows.kept])
    if limits is not None:
        inside = (times >= limits[0]) & (times <= limits[1])
        if not (inside & rows.kept).any():
            raise InputError(
                f"No '{name}' lies from {limits[0]:g} to {limits[1]:g}; its median is {median:.4g}. "
                "Give --rt-range the low and the high end in the unit of that column."
            )
        rows.exclude(~inside, f"{name} outside {limits[0]:g} to {limits[1]:g}")
    elif slowest > FAR_SLOWER * median:
        rows.notes.append(f"'{name}' reaches {slowest:.5g}, though its median is {median:.4g}. Consider --rt-range.")
