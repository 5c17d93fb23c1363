"""Parameter values as people give them: on the natural scale, by cell."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from racefit.data.labels import natural_order, text
from racefit.data.sources import read_parts
from racefit.design.description import about
from racefit.design.spec import read_model_text
from racefit.errors import InputError
from racefit.results.cells import OWN_COLUMNS


@dataclass(frozen=True)
class Entry:
    key: str
    """As it was written, for messages."""
    name: str
    """A parameter, or one threshold: `d1`."""
    cell: dict[str, str]
    covariates: frozenset[str]
    """If there are any, the value is their slope, per unit and on the link scale."""
    value: float


@dataclass(frozen=True)
class Given:
    typical: list[Entry]
    """For the population's median person."""
    people: dict[str, list[Entry]]
    estimated: bool = False
    """Whether these are posterior medians, which keep only roughly to their formula."""

    @property
    def thresholds(self) -> int:
        names = {entry.name for entries in (self.typical, *self.people.values()) for entry in entries}
        return sum(name[:1] == "d" and name[1:].isdigit() for name in names)


def _entries(key: str, value: Any, cell: Mapping[str, str] | None = None) -> list[Entry]:
    name, _, inside = (part.strip() for part in key.partition("["))
    parts = [tuple(map(str.strip, part.split("=", 1))) for part in inside.removesuffix("]").split(",") if part.strip()]
    levels = {part[0]: part[1] for part in parts if len(part) == 2} | dict(cell or {})
    covariates = frozenset(part[0] for part in parts if len(part) == 1)
    try:
        numbers = np.atleast_1d(np.asarray(value, float))
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if numbers.ndim > 1 or not np.isfinite(numbers).all() or (len(numbers) != 1 and name != "d"):
        raise InputError(f"'{key}' must be one number{', or a list of thresholds' * (name == 'd')}, not {value!r}.")
    names = [f"d{k + 1}" for k in range(len(numbers))] if name == "d" else [name]
    return [Entry(key, name, levels, covariates, float(number)) for name, number in zip(names, numbers, strict=True)]


def _from_table(source: Any) -> Given:
    part, *others = read_parts(source, ["parameter", "subject", "value", "median"])
    if others:
        raise InputError("give one table.")
    is_long = part.has("parameter")
    number = "median" if part.has("median") and not part.has("value") else "value"
    who = part.column("subject").map(text) if part.has("subject") else pd.Series("", part.cells.index)
    people: dict[str, list[Entry]] = {subject: [] for subject in ("", *natural_order(set(who) - {""}))}
    if is_long:
        factors = [name for name in part.header if name and name not in (*OWN_COLUMNS, "value")]
        columns = [who, part.column("parameter"), part.column(number), *map(part.column, factors)]
        for subject, key, value, *levels in zip(*columns, strict=True):
            cell = {
                name.removesuffix(" (factor)"): text(of) for name, of in zip(factors, levels, strict=True) if text(of)
            }
            people[subject] += _entries(text(key), value, cell)
    else:
        for key in (name for name in part.header if name and name.lower() != "subject"):
            for subject, value in zip(who, part.column(key), strict=True):
                people[subject] += _entries(key, value) if text(value) else []
    return Given(people.pop(""), people, estimated=is_long and number == "median")


def read_values(values: Any) -> Given:
    """From a mapping, a TOML file of one, or a table: long like `cells.csv`, or with a column for each key."""
    is_file = isinstance(values, str | Path)
    with about(str(values) if is_file else "values"):
        if is_file and Path(values).suffix.lower() == ".toml":
            if not Path(values).is_file():
                raise InputError("there is no such file.")
            try:
                values = tomllib.loads(read_model_text(Path(values)))
            except tomllib.TOMLDecodeError as error:
                raise InputError(f'this is not valid TOML: {error}. Put cells in quotes: "v[match=yes]" = 3.') from None
        if not isinstance(values, Mapping):
            return _from_table(values)
        return Given([entry for key, value in values.items() for entry in _entries(str(key), value)], {})
