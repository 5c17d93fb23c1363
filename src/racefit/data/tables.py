"""Named columns from any source, as one table whose index says where each row came from."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from racefit.data.labels import Floats, Mask, as_labels, factorized, is_missing_word, text, unlisted, value
from racefit.data.parts import Part
from racefit.data.sources import Source, read_parts
from racefit.errors import InputError

_DIGIT_SPACING = re.compile(r"(?<=\d)[ '’\u00a0\u202f](?=\d{3}(?!\d))")


def read_table(source: Source, wanted: Sequence[str]) -> pd.DataFrame:
    """The `wanted` columns as text, with blanks missing. The index is (file, row)."""
    parts = read_parts(source, wanted)
    columns = {name: np.asarray(as_labels(stacked(parts, name)), dtype=object) for name in wanted}
    return pd.DataFrame(columns, index=origins(parts), dtype="str")


def numbers(table: pd.DataFrame, column: str) -> Floats:
    """A column of `read_table` as numbers, NaN where it has none. Other text is refused."""
    return parse_numbers(table[column], column, table.index)


def stacked(parts: Sequence[Part], name: str, remedy: str = "") -> "pd.Series[Any]":
    """One column's raw cells, from all parts."""
    columns = [part.column(name, remedy) for part in parts]
    if len({column.dtype for column in columns}) > 1:
        columns = [column.astype(object) for column in columns]
    return pd.concat(columns, ignore_index=True)


def origins(parts: Sequence[Part]) -> pd.MultiIndex:
    rows = np.concatenate([part.cells.index for part in parts])
    files = np.repeat(np.arange(len(parts)), [len(part.cells) for part in parts])
    levels: list[Any] = [[part.name for part in parts], range(rows.max() + 1)]
    codes: list[Any] = [files, rows]
    return pd.MultiIndex(levels, codes, verify_integrity=False)


def place(index: "pd.Index[Any]", rows: Mask) -> str:
    """Where the first of these rows is."""
    at = index[int(rows.argmax())]
    return f"{at[0]}, row {at[1]}" if isinstance(at, tuple) else f"Row {at}"


def parse_numbers(
    cells: "pd.Series[Any]", name: str, index: "pd.Index[Any]", checked: Mask | None = None, remedy: str = ""
) -> Floats:
    """Numbers with a decimal point or comma. Text is refused in the `checked` rows, and NaN in the others."""
    if cells.dtype.kind in "fiub":
        return np.array(cells.to_numpy(dtype=float, na_value=np.nan))
    if cells.dtype.kind == "m":
        return np.array(cells.dt.total_seconds(), dtype=float)
    codes, distinct = factorized(cells.astype(object))
    values = np.array(pd.to_numeric(distinct, errors="coerce"), dtype=float)
    unread = np.flatnonzero(np.isnan(values))
    labels = [_DIGIT_SPACING.sub("", unlisted(text(cell))) for cell in distinct[unread]]

    mark = _thousands_mark(distinct, values, labels)
    if mark == ".":
        unread, labels = np.arange(len(distinct)), [text(cell) for cell in distinct]
    values[unread] = np.array([value(label.replace(mark, "")) for label in labels], dtype=float)

    is_text = np.zeros(len(distinct) + 1, dtype=bool)
    is_text[unread] = np.isnan(values[unread]) & np.array([not is_missing_word(label) for label in labels], dtype=bool)
    refused = is_text[codes] if checked is None else is_text[codes] & checked
    if refused.any():
        cell = text(distinct[codes[refused.argmax()]])[:60]
        raise InputError(
            f"{place(index, refused)}: '{cell}' in column '{name}' is not a number. {remedy or 'Correct or clear it.'}"
        )
    return np.append(values, np.nan)[codes]


def _thousands_mark(cells: np.ndarray, values: Floats, unread: list[str]) -> str:
    """`1,234` is a thousand and more only if all its like could be, and it stands among `850`s or `850.5`s."""
    hundreds = bool(np.count_nonzero((values >= 100) & (values < 999)) >= 2)

    def all_grouped(labels: list[str], mark: str, decimal: str) -> bool:
        pattern = re.compile(rf"-?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{decimal}\d+)?")
        marked = [label for label in labels if mark in label and not is_missing_word(label)]
        return bool(marked) and all(pattern.fullmatch(label) for label in marked)

    both = any("," in label and "." in label for label in unread)
    if (hundreds or both) and all_grouped(unread, ",", "."):
        return ","
    hundreds = hundreds or any(re.fullmatch(r"[1-9]\d\d,\d+", label) for label in unread)
    could_be_dots = (hundreds or both) and not ((values > 0) & (values < 1)).any()
    return "." if could_be_dots and all_grouped([cell for cell in cells if isinstance(cell, str)], ".", ",") else ""
