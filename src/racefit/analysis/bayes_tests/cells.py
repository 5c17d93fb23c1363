"""One mean for each person and cell, and the design that they make."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from racefit.analysis.bayes_tests.display import Block
from racefit.analysis.bayes_tests.selection import CellOptions, Selection, columns_needed, measure
from racefit.data import labels
from racefit.data.labels import Floats
from racefit.data.sources import Source, read_parts
from racefit.data.subjects import named_like_subjects
from racefit.data.tables import read_table
from racefit.errors import InputError, listing

LEAST_SHARE_WITHIN = 0.25
"""A factor that varies within fewer of the people is more likely a group with a mistyped label."""
MOST_MEANS_SHOWN = 40


def interval(estimate: Any, error: Any, df: Any) -> tuple[Any, Any]:
    """The 95% t interval, which is also the credible interval under a flat prior."""
    half = stdtrit(df, 0.975) * error
    return estimate - half, estimate + half


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows of `design`, `people` and `values` go together, and are sorted by person and then by cell."""

    design: pd.DataFrame
    """A categorical column for each factor."""
    people: "pd.Series[str]"
    values: Floats
    name: str
    """What the values are."""
    within: tuple[str, ...]
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """The values that were tested, in long form."""
        return pd.concat([self.people, self.design, pd.Series(self.values, name=self.name)], axis="columns")

    def means(self) -> pd.DataFrame:
        """By cell: the number of `people`, and their `mean` with its `sd` and 95% `lower` and `upper`."""
        keys = [self.design[name] for name in self.design] or [pd.Series("everyone", self.design.index, name="")]
        groups = pd.Series(self.values).groupby(keys, observed=True)
        means = pd.DataFrame({"people": groups.size(), "mean": groups.mean(), "sd": groups.std()})
        lower, upper = interval(means["mean"], means["sd"] / np.sqrt(means["people"]), means["people"] - 1)
        return means.assign(lower=lower, upper=upper)

    def _cells_each(self) -> tuple["pd.Series[int]", int]:
        """How many cells each row's person has, and how many a person could have."""
        counts = self.people.groupby(self.people, observed=True).transform("size")
        return counts, len(self.design[list(self.within)].drop_duplicates()) if self.within else 1

    def complete(self) -> "Cells":
        """Without the people who lack a cell."""
        counts, possible = self._cells_each()
        kept = (counts == possible).to_numpy()
        if kept.all():
            return self
        return replace(
            self,
            design=self.design[kept].reset_index(drop=True),
            people=self.people[kept].reset_index(drop=True),
            values=self.values[kept],
            notes=(*self.notes, f"Left out for lack of a pair: {listing(self.people[~kept].unique())}."),
        )

    def with_gaps_noted(self) -> "Cells":
        counts, possible = self._cells_each()
        notes = list(self.notes)
        if lacking := self.people[counts < possible].nunique():
            notes.append(f"People who lack a cell: {lacking:,}. Their other cells are used.")
        if empty := math.prod(self.design.nunique()) - len(self.design.drop_duplicates()):
            notes.append(
                f"Cells that nobody has: {empty}. Only the priors can tell some of the effects apart, "
                "so consider merging the factors into one."
            )
        return replace(self, notes=tuple(notes))

    def describe(self) -> str:
        factors = ", ".join(
            f"{name} ({count} levels, {'within' if name in self.within else 'between'})"
            for name, count in self.design.nunique().items()
        )
        return f"{self.name} in {self.people.nunique():,} people" + (f", by {factors}." if factors else ".")

    def blocks(self) -> list[Block]:
        means = self.means()
        numbers = {"Mean": "mean", "SD": "sd", "2.5%": "lower", "97.5%": "upper"}
        shown = pd.DataFrame({title: means[name].map("{:#.4g}".format) for title, name in numbers.items()})
        shown.insert(0, "People", means["people"])
        table = shown.replace("nan", "").reset_index(allow_duplicates=True)
        return [*([table] if len(table) <= MOST_MEANS_SHOWN else []), *(["\n".join(self.notes)] if self.notes else [])]

    def no_variation(self) -> InputError:
        return InputError(
            f"'{self.name}' has no variation beyond the effects being tested, so there is no Bayes factor. "
            "Check that it is the column you meant, and not a copy of a factor or at its ceiling."
        )


def _people(rows: Selection, source: Source, subject: str | None) -> pd.Categorical:
    if subject is not None:
        return rows.labels(subject)
    # Trials taken for people would overstate the evidence many times over.
    for part in read_parts(source, list(rows.table.columns)):
        for name in named_like_subjects(part.header):
            if name not in rows.table and part.column(name).dropna().duplicated().any():
                raise InputError(f"'{name}' in {part.name} seems to give people several rows. Add --subject {name}.")
    files = rows.table.index.get_level_values(0)
    several = files.nunique() > 1
    rows.notes.append(f"No subject column was named, so each {'file' if several else 'row'} counts as a person.")
    return labels.as_labels(pd.Series(files if several else rows.table.index.get_level_values(1)))


def _factor(rows: Selection, name: str, chosen: list[str] | None) -> pd.Categorical:
    column = rows.labels(name)
    levels = chosen or list(labels.natural_order(labels.seen(column, rows.kept)))
    present = set(levels) & set(labels.seen(column, rows.kept))
    if len(present) < 2:
        raise InputError(f"The factor '{name}' needs two levels, but the rows kept have only {listing(present)}.")
    return column.set_categories(levels)[rows.kept]


def _is_within(factor: "pd.Series[str]", people: "pd.Series[str]") -> bool:
    varies = factor.groupby(people, observed=True).nunique() > 1
    if 0 < varies.mean() < LEAST_SHARE_WITHIN:
        raise InputError(
            f"'{factor.name}' is neither within nor between people: only {listing(varies.index[varies])} of "
            f"{len(varies):,} have more than one level. Correct their labels or drop them."
        )
    return bool(varies.any())


def read_cells(
    source: Source, value: str | None, factors: list[str], options: CellOptions, levels: Sequence[object] | None = None
) -> Cells:
    """`levels` chooses and orders those of the first factor."""
    if unknown := set(options) - set(CellOptions.__annotations__):
        raise TypeError(f"Unknown option {listing(unknown)}. The options are {listing(CellOptions.__annotations__)}.")
    rows = Selection(read_table(source, columns_needed(value, factors, options)))
    people = _people(rows, source, options.get("subject"))
    rows.filter(options)
    chosen = None
    if levels is not None:
        chosen = list(dict.fromkeys(label for found in rows.find(factors[0], levels) for label in found))
        rows.exclude(~labels.having(rows.labels(factors[0]), chosen), f"other {factors[0]}")
    rows.exclude(labels.blank(people), "no subject")
    for name in factors:
        rows.exclude(labels.blank(rows.labels(name)), f"no {name}")
    values = measure(rows, value, options)[rows.kept]

    people = people.set_categories(labels.natural_order(people.categories))
    keys = [people[rows.kept], *(_factor(rows, name, chosen) for name in factors)]
    means = pd.Series(values).groupby([pd.Series(key) for key in keys], observed=True).mean()
    found = means.index.to_frame(index=False).set_axis([options.get("subject") or "subject", *factors], axis="columns")
    person, design = found.iloc[:, 0], found.iloc[:, 1:]
    if person.nunique() < 2:
        raise InputError(f"The tests are over people, and there is only {listing(person.unique())}. Check --subject.")

    notes = [f"The values are means of {len(values):,} rows."] if len(values) > len(means) else []
    notes += [f"Rows left out ({rows.reasons()})."] if rows.left_out else []
    within = tuple(name for name in factors if _is_within(design[name], person))
    return Cells(design, person, np.asarray(means, float), value or "accuracy", within, (*notes, *rows.notes))
