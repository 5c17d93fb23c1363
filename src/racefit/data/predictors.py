"""The factors and covariates that formulas name, those of the previous trial among them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from racefit.data.labels import (
    Floats,
    Indices,
    Mask,
    blank,
    from_codes,
    natural_order,
    positions,
    renamed,
    seen,
    spelled_as,
    without_zero_decimals,
)
from racefit.data.limits import MOST_LEVELS
from racefit.data.parts import spelling
from racefit.data.rows import Rows
from racefit.data.settings import Columns
from racefit.data.subjects import refuse_case_twins
from racefit.data.trials import Needs
from racefit.errors import InputError, listing

CORRECTNESS = ("no", "yes")
IN_A_FORMULA = "It is named in a formula."
_PREVIOUS = re.compile(r"previous\(`?(.+?)`?\)", re.DOTALL)


def lagged_column(predictor: str) -> str | None:
    """The `x` of `previous(x)`."""
    found = _PREVIOUS.fullmatch(predictor)
    return found[1] if found else None


@dataclass(frozen=True, eq=False)
class Context:
    """What is already known of each row."""

    subject: pd.Categorical
    responses: tuple[str, ...]
    known: Mapping[str, pd.Categorical | Floats]
    """Columns that are already read, such as the stimulus."""
    is_trial: Mask
    """False for the instruction and fixation screens between trials."""


def read_predictors(
    rows: Rows, columns: Columns, needs: Needs, context: Context
) -> tuple[dict[str, pd.Categorical], dict[str, Floats]]:
    """A value for every row. Rows that lack one are excluded."""
    lags = any(map(lagged_column, [*needs.factors, *needs.covariates]))
    before = _previous_rows(rows, columns, context) if lags else np.empty(0, dtype=np.int64)
    if lags:
        rows.exclude(before < 0, "no previous trial")

    factors = {}
    for name in needs.factors:
        lagged = lagged_column(name)
        column = _labels(rows, lagged or name, context)
        if name in needs.answers:
            column = _as_answers(rows, name, column, context.responses)
        if lagged:
            column = from_codes(np.where(before < 0, -1, column.codes[before]), column.categories)
        rows.exclude(blank(column), f"no {name}")
        factors[name] = column

    covariates = {}
    for name in needs.covariates:
        lagged = lagged_column(name)
        values = _numbers(rows, lagged or name, context)
        covariates[name] = np.where(before < 0, np.nan, values[before]) if lagged else values
        rows.exclude(~np.isfinite(covariates[name]), f"no {name}")
    return factors, covariates


def kept_factor(rows: Rows, name: str, column: pd.Categorical) -> "pd.Categorical[str]":
    """The kept rows of a factor, with the levels that they use in natural order."""
    used = seen(column, rows.kept)
    if len(used) > MOST_LEVELS:
        raise InputError(
            f"{rows.name}: the factor '{name}' has {len(used):,} levels, more than the limit of {MOST_LEVELS}. "
            f"If it is a quantity, write linear({name}). If it names items or trials, leave it out of the formulas."
        )
    refuse_case_twins(rows, lagged_column(name) or name, column, used)
    levels = natural_order(used)
    return pd.Categorical.from_codes(positions(column, levels)[rows.kept], pd.Index(levels))


def _previous_rows(rows: Rows, columns: Columns, context: Context) -> Indices:
    """The row of the trial before each one, by the same subject in the same file and block, or -1."""
    keys = [context.subject.codes, rows.part]
    if columns.block != "block" or rows.has("block"):
        keys.append(rows.typed(columns.block, "It is [columns] block.").codes)
    trials = np.flatnonzero(context.is_trial)
    order = trials[np.argsort(context.subject.codes[trials], kind="stable")]
    follows = np.all([key[order[1:]] == key[order[:-1]] for key in keys], axis=0)
    before = np.full(len(rows), -1)
    before[order[1:][follows]] = order[:-1][follows]
    return before


def _known(rows: Rows, name: str, context: Context) -> pd.Categorical | Floats | None:
    key = spelling(name, context.known, rows.header)
    return None if key is None else context.known[key]


def _labels(rows: Rows, name: str, context: Context) -> pd.Categorical:
    known = _known(rows, name, context)
    if isinstance(known, pd.Categorical):
        return known
    if known is not None:
        raise InputError(f"Response times cannot be a factor. Write linear(previous({name})).")
    column = rows.labels(name, IN_A_FORMULA)
    labels = set(column.categories)
    # Software writes a column of whole numbers as 1.0, 2.0 in just those files where it has a blank.
    return renamed(column, lambda label: whole if (whole := without_zero_decimals(label)) in labels else label)


def _numbers(rows: Rows, name: str, context: Context) -> Floats:
    known = _known(rows, name, context)
    if isinstance(known, np.ndarray):
        return known
    if known is not None and name == "correct":
        return np.where(blank(known), np.nan, positions(known, CORRECTNESS))
    values = rows.numbers(name, IN_A_FORMULA, f"linear({name}) needs numbers; without linear() it is a factor.")
    return np.where(np.isin(values, (-999, -9999)), np.nan, values)


def _as_answers(rows: Rows, name: str, column: pd.Categorical, responses: tuple[str, ...]) -> pd.Categorical:
    column = spelled_as(column, responses)
    labels = seen(column, rows.kept)
    if not set(labels) & set(responses):
        raise InputError(
            f"{rows.name}: matches({name}) compares '{name}' ({listing(natural_order(labels))}) with the responses "
            f"({listing(responses)}), and they have no label in common. Rename them with [data] levels."
        )
    return column
