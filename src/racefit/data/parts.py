"""One table as it was found: a file, a sheet or a frame, with its header picked out."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from racefit.data.labels import text
from racefit.data.limits import MOST_COLUMNS, MOST_ROWS
from racefit.errors import InputError, suggest

HEADER_SEARCH_ROWS = 200
ROWS_PAST_A_LIKELY_HEADER = 20


def plain_name(name: str) -> str:
    """A column name without what people vary freely: letter case, spaces and underscores."""
    return " ".join(name.replace("_", " ").split()).casefold()


def spelling(name: str, names: Iterable[str], header: Collection[str] = ()) -> str | None:
    """Which of `names` means the column `name`. Two columns of `header`, such as DMC's `s` and `S`, are never one."""
    alike = [other for other in names if plain_name(other) == plain_name(name)]
    if name in alike:
        return name
    return next((other for other in alike if name not in header or other not in header), None)


def check_size(name: str, rows: int, columns: int = 0) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"{name}: more than the limit of {MOST_ROWS:,} rows. Fit a part of the data.")
    if columns > MOST_COLUMNS:
        raise InputError(f"{name}: more than the limit of {MOST_COLUMNS:,} columns. One row should be one trial.")


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    """For messages."""
    header: tuple[str, ...]
    cells: pd.DataFrame
    """Raw values. The index holds row numbers as the user would count them."""
    sheet: str = ""
    file: str = ""
    person: str = "1"
    """The subject, should no column name one."""

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            positions.setdefault(plain_name(name), []).append(position)
        return positions

    def has(self, name: str) -> bool:
        return plain_name(name) in self._positions

    def column(self, name: str, remedy: str = "") -> "pd.Series[Any]":
        alike = self._positions.get(plain_name(name))
        if not alike:
            offer = suggest(name, filter(None, self.header))
            raise InputError(f"{self.name} has no column '{name}'. {offer} {remedy}".strip())
        first, *others = (self.cells.iloc[:, at] for at in [at for at in alike if self.header[at] == name] or alike)
        if not all(first.equals(other) for other in others):
            raise InputError(f"{self.name} has {1 + len(others)} columns called '{name}'. Rename all but one.")
        return first


def part_from_frame(name: str, frame: pd.DataFrame, sheet: str = "") -> Part:
    check_size(name, *frame.shape)
    return Part(name, tuple(map(text, frame.columns)), frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), sheet)


def header_row(rows: Iterable[Sequence[object]], wanted: Sequence[str]) -> int:
    """The first row that holds the most of the wanted names, or failing any, the most cells."""
    names = {plain_name(name) for name in wanted}
    best, best_score = 0, (0, 0)
    for at, row in enumerate(rows):
        cells = {plain_name(text(cell)) for cell in row} - {""}
        found = len(cells & names)
        score = (found, 0 if found else len(cells))
        if score > best_score:
            best, best_score = at, score
        if best_score[0] >= 2 and at - best >= ROWS_PAST_A_LIKELY_HEADER:
            break
    return best


def part_from_grid(name: str, grid: pd.DataFrame, wanted: Sequence[str], sheet: str = "") -> Part:
    """The table in a grid of cells, without its title rows, blank rows and repeats of its header."""
    check_size(name, *grid.shape)
    at = header_row(grid.head(HEADER_SEARCH_ROWS).to_numpy(), wanted)
    header = tuple(map(text, grid.iloc[at]))
    body = grid.iloc[at + 1 :]
    empty = repeated = np.arange(len(body))
    for title, (_, column) in zip(header, body.items(), strict=True):
        cells = column.to_numpy()
        empty, repeated = _holding(cells, empty, ""), _holding(cells, repeated, title)
    if len(empty) or len(repeated):
        body = body.drop(body.index[np.union1d(empty, repeated)])
    return Part(name, header, body, sheet)


def _holding(cells: np.ndarray, rows: np.ndarray, label: str) -> np.ndarray:
    codes, distinct = pd.factorize(cells[rows])
    holds = np.array([*(text(cell) == label for cell in distinct), not label])
    return np.asarray(rows[holds[codes]])
