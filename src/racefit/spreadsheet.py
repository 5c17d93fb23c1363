"""CSV output that is safe to open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def write_csv(table: pd.DataFrame, path: Path | str, float_format: str | None = None) -> None:
    """Write `table`, with an apostrophe before any label that a spreadsheet would run as a formula."""
    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        labels = table[column].astype(object)
        safe[column] = labels.map({label: _as_text(label) for label in labels.dropna().unique()})
    safe.rename(columns=_as_text).to_csv(path, index=False, float_format=float_format, lineterminator="\n")
