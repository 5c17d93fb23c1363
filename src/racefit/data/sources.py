"""Paths, folders and frames to the tables in them."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from racefit.data.formats import BINARY_READERS, TEXT_SUFFIXES, read_file
from racefit.data.labels import natural_order, text
from racefit.data.limits import MOST_FILES
from racefit.data.parts import Part, check_size, part_from_frame
from racefit.errors import InputError, listing, suggest

Source: TypeAlias = Any
"""A path, a folder, a pandas or Polars frame, or a list of these."""


def read_parts(source: Source, wanted: Sequence[str], sheet: str | None = None) -> list[Part]:
    """Every table of `source` that has rows. The `wanted` names tell headers from titles, and data from notes."""
    items = list(source) if isinstance(source, list | tuple) else [source]
    paths = [
        path for item in items if isinstance(item, str | os.PathLike) for path in data_files(Path(item).expanduser())
    ]
    frames = [item for item in items if not isinstance(item, str | os.PathLike)]
    if not items:
        raise InputError("No data were given.")

    parts = [
        replace(_frame(frame, f"data frame {number}" if len(items) > 1 else "the data frame"), person=str(number))
        for number, frame in enumerate(frames, start=1)
    ]
    rows = 0
    for path, name in zip(paths, _distinct_names(paths), strict=True):
        tables = _data_sheets(read_file(path, name, wanted), name, wanted, sheet)
        person = text(name.removesuffix(path.suffix))
        for part in tables:
            if len(tables) > 1:
                own = part.sheet if len(paths) == 1 else f"{person}/{part.sheet}"
                parts.append(replace(part, name=f"{name} [{part.sheet}]", file=name, person=own))
            else:
                parts.append(replace(part, file=name, person=person))
            rows += len(part.cells)
        check_size("The files together", rows)
    filled = [part for part in parts if len(part.cells)]
    if not filled:
        raise InputError(f"{parts[0].name} has no rows of data.")
    return filled


def data_files(path: Path) -> list[Path]:
    if os.path.isdir(path):
        found = _readable_files(path, "*") or _readable_files(path, "**/*")
        if not found:
            raise InputError(f"The folder {path} has no data files ({', '.join([*TEXT_SUFFIXES, *BINARY_READERS])}).")
        return found
    if not os.path.exists(path):
        beside = os.listdir(path.parent) if os.path.isdir(path.parent) and os.access(path.parent, os.R_OK) else []
        offer = suggest(path.name, beside) if beside else ""
        raise InputError(f"There is no file {path}. {offer if offer.endswith('?') else ''}".strip())
    return [path]


def _readable_files(folder: Path, pattern: str) -> list[Path]:
    found = {
        str(path): path
        for path in folder.glob(pattern)
        if path.suffix.lower() in (*TEXT_SUFFIXES, *BINARY_READERS)
        and not any(piece.lower().startswith((".", "~$", "readme")) for piece in path.relative_to(folder).parts)
        and path.is_file()
    }
    return [found[name] for name in natural_order(found)]


def _distinct_names(paths: list[Path]) -> list[str]:
    """File names, with as many folders as it takes to tell them apart."""
    if len(paths) > MOST_FILES:
        raise InputError(f"There are {len(paths):,} files, more than the limit of {MOST_FILES:,}.")
    for path, count in Counter(path.resolve() for path in paths).items():
        if count > 1:
            raise InputError(f"{path.name} is given {count} times. Give each file once.")
    pieces = [path.absolute().parts for path in paths]
    depth = 1
    while len({piece[-depth:] for piece in pieces}) < len(paths):
        depth += 1
    return ["/".join(piece[-depth:]) for piece in pieces]


def _data_sheets(tables: list[Part], name: str, wanted: Sequence[str], sheet: str | None) -> list[Part]:
    if not tables:
        raise InputError(f"{name} holds no table.")
    titles = [table.sheet for table in tables]
    if sheet is not None and any(titles):
        if sheet not in titles:
            raise InputError(f"[data] sheet: {name} has no '{sheet}'. It has {listing(titles)}.")
        return [tables[titles.index(sheet)]]
    found = [sum(map(table.has, wanted)) for table in tables]
    return [table for table, count in zip(tables, found, strict=True) if count == max(found)]


def _frame(frame: Any, name: str) -> Part:
    if type(frame).__module__.startswith("polars") and hasattr(frame, "lazy"):
        # Polars's own to_pandas needs pyarrow.
        frame = pd.DataFrame({column.name: column.to_list() for column in frame.lazy().collect()})
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Data must be a path, a folder or a pandas or Polars frame, not {type(frame).__name__}.")
    in_index = [level for level in frame.index.names if level is not None and level not in frame.columns]
    return part_from_frame(name, frame.reset_index(in_index) if in_index else frame)
