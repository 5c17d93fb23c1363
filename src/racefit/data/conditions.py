"""Telling the conditions of an experiment from its outcomes and its bookkeeping."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from racefit.data.labels import Indices, blank, meaning, natural_order, positions, seen
from racefit.data.parts import plain_name
from racefit.data.rows import Rows
from racefit.data.trials import Trials
from racefit.errors import InputError

MOST_LEVELS_OF_A_CONDITION = 8
MOST_UNUSED = 6
ROWS_GLANCED_AT = 3000
OUTCOME = re.compile(
    r".*(resp|correct|error|feedback|score|conf(?!l)|rating|censor|exclu|outlier|points|timeout|miss).*"
    r"|.*(acc|accuracy|corr|keys?|rt)|match|accumulator"
)
NOISE = re.compile(
    r".*(this(rep|trial)?n|index|cycle|sample|list|onset.*|durationerror|date(str)?|version|running)"
    r"|timeelapsed|internalnodeid"
)
BOOKKEEPING = re.compile(
    r"(block|blk|trial|run|session|rep)(n|no|nr|num|number)?|age|sex|gender|hand(edness)?"
    r"|.*(idx?|time|order|frames?|rate|file|path|image|picture)"
)
CONDITION = re.compile(r".*(cond|diffic|congru|contrast|coher|load|freq|valid|switch|type|group|strength).*")


def bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def shared_names(rows: Rows) -> list[str]:
    """The columns that every file has, once."""
    header = rows.parts[0].header
    return [name for name in header if name and header.count(name) == 1 and all(p.has(name) for p in rows.parts)]


def is_bookkeeping(name: str, labels: Sequence[str]) -> bool:
    numbered_items = re.match("item|stim", bare(name)) and all(re.search(r"\d", label) for label in labels)
    return bool(numbered_items or BOOKKEEPING.fullmatch(bare(name))) and not CONDITION.fullmatch(bare(name))


def follows_from(codes: np.ndarray, *others: np.ndarray) -> bool:
    key = np.ravel_multi_index(
        [other - int(other.min()) for other in others], [int(np.ptp(other)) + 1 for other in others]
    )
    group = pd.factorize(key)[0]
    example = np.zeros(group.max() + 1, codes.dtype)
    example[group] = codes
    return bool((example[group] == codes).all())


def as_condition(
    rows: Rows, name: str, stimulus: Indices, outcomes: list[Indices]
) -> tuple[tuple[str, ...], Indices] | None:
    """A column's levels and the kept rows' codes, unless it is no factor or only repeats stimulus or outcomes."""
    if "`" in name or OUTCOME.fullmatch(bare(name)) or NOISE.fullmatch(bare(name)):
        return None
    column = rows.labels(name)
    labels = natural_order(seen(column, rows.kept))
    if not 2 <= len(labels) <= MOST_LEVELS_OF_A_CONDITION or (blank(column) & rows.kept).any():
        return None
    codes = positions(column, labels)[rows.kept]
    repeats = (
        follows_from(stimulus, codes) if follows_from(codes, stimulus) else follows_from(codes, stimulus, *outcomes)
    )
    return None if repeats or len(set(map(meaning, labels))) < len(labels) else (labels, codes)


def unused_conditions(rows: Rows, trials: Trials, used: Collection[str]) -> dict[str, Any]:
    """Within-subject conditions that no formula names, by which a fit can be checked.

    Columns that describe a person, such as a diagnosis, are never kept unless the model asks for them.
    """
    taken = {plain_name(name) for name in used}
    found: dict[str, pd.Categorical[Any]] = {}
    for name in sorted(shared_names(rows), key=lambda name: not CONDITION.fullmatch(bare(name))):
        if plain_name(name) in taken or len(found) == MOST_UNUSED or is_bookkeeping(name, ["-"]):
            continue
        cells = rows.cells(name)
        if cells.iloc[:: len(cells) // ROWS_GLANCED_AT + 1].astype(str).nunique() > 4 * MOST_LEVELS_OF_A_CONDITION:
            continue
        try:
            condition = as_condition(rows, name, trials.stimulus, [trials.response, trials.confidence])
        except InputError:  # Nobody asked for this column, so its faults are not the user's concern.
            continue
        if condition and not follows_from(condition[1], trials.subject):
            found[name] = pd.Categorical.from_codes(condition[1], pd.Index(condition[0]))
    return found
