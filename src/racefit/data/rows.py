"""The rows of the user's files on their way to being trials, with the reason why each one that left did so."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from racefit.data.labels import (
    Floats,
    Indices,
    Mask,
    as_labels,
    factorized,
    from_codes,
    having,
    matching,
    misspelt,
    natural_order,
    renamed,
    text,
)
from racefit.data.limits import MOST_LABELS
from racefit.data.parts import spelling
from racefit.data.settings import DataSettings
from racefit.data.sources import Source, read_parts
from racefit.data.tables import origins, parse_numbers, place, stacked
from racefit.errors import InputError, suggest


class Rows:
    def __init__(self, source: Source, wanted: Sequence[str], settings: DataSettings) -> None:
        self.parts = parts = read_parts(source, wanted, settings.sheet)
        self.header = {name for part in parts for name in part.header}
        self.wanted = wanted
        self.settings = settings
        self.index = origins(parts)
        self.part: Indices = np.asarray(self.index.codes[0], dtype=np.int64)
        self.kept: Mask = np.ones(len(self.index), dtype=bool)
        self._reason = np.zeros(len(self.index), dtype=np.int32)
        self._reasons: list[str] = []
        self._typed: dict[str, pd.Categorical] = {}

    def __len__(self) -> int:
        return len(self.kept)

    @property
    def name(self) -> str:
        """The source as a whole, for messages."""
        others = len(self.parts) - 1
        return self.parts[0].name + (f" and {others} more" if others else "")

    def place(self, rows: Mask) -> str:
        return place(self.index, rows)

    def has(self, name: str) -> bool:
        return any(part.has(name) for part in self.parts)

    def cells(self, name: str, remedy: str = "") -> "pd.Series[Any]":
        return stacked(self.parts, name, remedy)

    def typed(self, name: str, remedy: str = "") -> pd.Categorical:
        """A column's labels as the files have them."""
        if name not in self._typed:
            codes, distinct = factorized(self.cells(name, remedy))
            if len(distinct) > MOST_LABELS:
                raise InputError(
                    f"{self.name}: column '{name}' has {len(distinct):,} different labels, more than the limit of "
                    f"{MOST_LABELS:,}. If it is a quantity, write linear({name})."
                )
            self._typed[name] = from_codes(codes, map(text, distinct))
        return self._typed[name]

    def labels(self, name: str, remedy: str = "") -> pd.Categorical:
        """A column's labels as the model file renames them."""
        return self.renamed(name, self.typed(name, remedy))

    def renamed(self, name: str, column: pd.Categorical) -> pd.Categorical:
        new_names = self.new_names(name, list(column.categories))
        if "" in new_names:
            column = column.add_categories([""]).fillna("")
        return renamed(column, lambda label: new_names.get(label, label)) if new_names else column

    def new_names(self, name: str, labels: list[str]) -> dict[str, str]:
        pairs = renaming(self.settings, name, self.header)
        # Where every spelling is listed, as with genotypes `Aa` and `aa`, each keeps its own entry.
        found = self.find(f"levels.{name}", list(pairs), [*labels, ""])
        loose = {label: pairs[old] for old in reversed(pairs) for label in found[old]}
        return loose | {old: new for old, new in pairs.items() if old in labels}

    def find(self, key: str, wanted: Sequence[str], labels: Sequence[str]) -> dict[str, list[str]]:
        """The labels that each value under a key of [data] stands for. One that looks mistyped is refused."""
        found = {one: matching(one, labels) for one in wanted}
        unclaimed = set(labels).difference(*found.values())
        for one in wanted:
            if not found[one] and misspelt(one, unclaimed):
                raise InputError(f"[data] {key}: {self.name} has no '{one}' there. {suggest(one, unclaimed)}")
        return found

    def numbers(self, name: str, remedy: str = "", if_text: str = "") -> Floats:
        """A column's numbers. Text is refused only in rows that are still kept."""
        cells = self.cells(name, remedy)
        if renaming(self.settings, name, self.header):
            cells = pd.Series(self.renamed(name, as_labels(cells)))
        return parse_numbers(cells, name, self.index, self.kept, if_text)

    def select(self, planned: bool) -> None:
        """Apply `keep` and `drop`. A table of planned trials may lack the columns that they name."""
        for name in () if planned else self.settings.levels:
            self.parts[0].column(name, "It is named in [data] levels.")
        for key, rules in (("keep", self.settings.keep), ("drop", self.settings.drop)):
            for name, wanted in rules.items():
                if planned and not self.has(name):
                    continue
                column = self.typed(name, f"It is named in [data] {key}.")
                found = self.find(f"{key}.{name}", wanted, [*column.categories, ""])
                listed = having(column, [label for labels in found.values() for label in labels])
                if key == "keep" and not listed.any():
                    offer = suggest(wanted[0], natural_order(column.categories)) if len(column.categories) else ""
                    raise InputError(f"[data] keep.{name}: no row of {self.name} has '{wanted[0]}' there. {offer}")
                if key == "keep":
                    self.exclude(~listed, f"not kept by {name}")
                else:
                    self.exclude(listed, f"dropped by {name}")

    def exclude(self, rows: Mask, reason: str) -> None:
        """Count these rows under `reason`, unless an earlier one took them."""
        leaving = rows & self.kept
        if leaving.any():
            if reason not in self._reasons:
                self._reasons.append(reason)
            self._reason[leaving] = self._reasons.index(reason)
            self.kept = self.kept & ~leaving

    def require_some(self, hint: str = "") -> None:
        if not self.kept.any():
            counts = np.bincount(self._reason)
            why = ", ".join(f"{reason}: {count:,}" for reason, count in zip(self._reasons, counts, strict=True))
            raise InputError(f"No trials are left in {self.name} ({why}). {hint or 'Check [columns] and [data].'}")

    def excluded(self, subject: pd.Categorical) -> pd.DataFrame:
        names = ["", *natural_order(subject.categories)]
        rank = {name: at for at, name in enumerate(names)}
        who = np.array([*(rank[name] for name in subject.categories), 0])[subject.codes[~self.kept]]
        width = max(len(self._reasons), 1)
        pairs, counts = np.unique(who * width + self._reason[~self.kept], return_counts=True)
        return pd.DataFrame(
            {
                "subject": pd.Series([names[at] for at in pairs // width], dtype="str"),
                "reason": pd.Series([self._reasons[at] for at in pairs % width], dtype="str"),
                "count": counts,
            }
        )


def renaming(settings: DataSettings, name: str, header: Collection[str]) -> dict[str, str]:
    """Old label to new for a column, however the model file spells its name."""
    key = spelling(name, settings.levels, header)
    return {} if key is None else settings.renaming(key)
