"""Labels: text as it was typed. Columns of them are categoricals, so all work is done once per distinct label."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

MISSING_WORDS = frozenset(
    ["", "na", "n/a", "nan", "<na>", "#n/a", "#null!", "null", "none", "undefined", "[]", *".-–—"]
)
"""What software writes for "no value". In a factor these are labels like any other."""

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]{1,3})?")
_ZERO_DECIMALS = re.compile(r"(-?[0-9]+)[.,]0+")
_GUARDED_FORMULA = re.compile(r"'(?=[=+\-@])")
_LIST_OF_ONE = re.compile(r"""\[u?['"]?([^\[\],'"]+)['"]?\]""")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\ufeff\u200b\ud800-\udfff]")


def text(cell: object) -> str:
    """One cell as a label; empty if it is blank."""
    if isinstance(cell, str):
        label = _INVISIBLE.sub("", unicodedata.normalize("NFC", cell)).strip()
        return label[1:] if _GUARDED_FORMULA.match(label) else label
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        return text(cell.decode(errors="replace"))
    return "" if cell is None or cell is pd.NA or cell is pd.NaT else str(cell)


def unlisted(label: str) -> str:
    """PsychoPy writes a key press or its time as a list, `['left']`, when asked to store all keys."""
    single = _LIST_OF_ONE.fullmatch(label)
    return single[1] if single else label


def value(label: str) -> float | None:
    """The number that a label spells, if it spells one."""
    label = label.replace("−", "-")
    return float(label.replace(",", ".")) if _NUMBER.fullmatch(label) else None


def without_zero_decimals(label: str) -> str:
    whole = _ZERO_DECIMALS.fullmatch(label)
    return whole[1] if whole else label


def meaning(label: str) -> float | str:
    """Equal for two spellings of one answer: `1` and `1.0`, `Left` and `left`."""
    number = value(label)
    return label.casefold() if number is None else number


def is_missing_word(label: str) -> bool:
    return label.casefold() in MISSING_WORDS


def natural_order(labels: Iterable[str]) -> tuple[str, ...]:
    """Numbers by value, then text with its digits by value (`s2` before `s10`)."""

    def key(label: str) -> tuple[float, list[str | float], str]:
        number = value(label)
        pieces = re.split(r"([0-9]+)", label.casefold())
        return math.inf if number is None else number, [float(p) if i % 2 else p for i, p in enumerate(pieces)], label

    return tuple(sorted(set(labels), key=key))


def span(label: str) -> tuple[float, float] | None:
    """The ends of a range of numbers written as `0..50`."""
    low, _, high = (value(piece.strip()) for piece in label.partition(".."))
    return None if low is None or high is None else (low, high)


def matching(wanted: str, labels: Collection[str]) -> list[str]:
    """The labels that a value in the model file stands for. `1` stands for `01` only if there is no plain `1`."""
    ends = span(wanted)
    if ends and wanted not in labels:
        return [label for label in labels if (number := value(label)) is not None and ends[0] <= number <= ends[1]]
    plain = without_zero_decimals(wanted).casefold()
    alike = [label for label in labels if without_zero_decimals(label).casefold() == plain]
    return alike or [label for label in labels if meaning(label) == meaning(wanted)]


def misspelt(wanted: str, labels: Iterable[str]) -> bool:
    """Whether `wanted` is one slip from a label. `rest` and `test`, or `taskA` and `taskB`, are different words."""

    def is_slip(short: str, long: str) -> bool:
        at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
        if len(long) < 4 or at == 0:
            return False
        if len(short) < len(long):
            return short[at:] == long[at + 1 :]
        swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
        return swapped or (len(long) > 6 and at < len(long) - 1 and short[at + 1 :] == long[at + 1 :])

    numbered = any(character.isdigit() for character in wanted)
    return not numbered and any(is_slip(*sorted([wanted.casefold(), label.casefold()], key=len)) for label in labels)


def from_codes(codes: NDArray[np.integer[Any]], labels: Iterable[str]) -> pd.Categorical:
    """The column whose entries are `labels[codes]`. Equal labels merge; an empty label or a code of -1 is blank."""
    merged, distinct = pd.factorize(np.array([*(label or None for label in labels), None], dtype=object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(distinct, dtype=object))


def column_of(labels: Collection[str]) -> pd.Categorical:
    return from_codes(np.arange(len(labels)), labels)


def factorized(cells: "pd.Series[Any]") -> tuple[NDArray[np.intp], NDArray[Any]]:
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:  # Cells that hold lists cannot be hashed.
        codes, distinct = pd.factorize(cells.map(text))
    return codes, np.asarray(distinct)


def as_labels(cells: "pd.Series[Any]") -> pd.Categorical:
    codes, distinct = factorized(cells)
    return from_codes(codes, map(text, distinct))


def renamed(column: pd.Categorical, rename: Callable[[str], str]) -> pd.Categorical:
    return from_codes(column.codes, map(rename, column.categories))


def having(column: pd.Categorical, labels: Collection[str]) -> Mask:
    """The rows that hold one of `labels`. The empty label stands for blanks."""
    chosen = set(labels)
    return np.array([label in chosen for label in [*column.categories, ""]]).take(column.codes)


def blank(column: pd.Categorical) -> Mask:
    return np.asarray(column.codes < 0)


def seen(column: pd.Categorical, rows: Mask | None = None) -> list[str]:
    """The labels that occur in these rows."""
    codes = column.codes if rows is None else column.codes[rows]
    return list(column.categories[np.bincount(codes[codes >= 0], minlength=len(column.categories)) > 0])


def positions(column: pd.Categorical, labels: Iterable[str]) -> Indices:
    """Each row's index into `labels`, or -1."""
    index = {label: position for position, label in enumerate(labels)}
    return np.array([*(index.get(label, -1) for label in column.categories), -1], dtype=np.int64).take(column.codes)


def spelled_as(column: pd.Categorical, answers: Collection[str]) -> pd.Categorical:
    """`column` with every spelling of one of `answers` replaced by that answer."""
    by_meaning = {meaning(answer): answer for answer in answers}
    return renamed(column, lambda label: label if label in answers else by_meaning.get(meaning(label), label))
