"""The tables of a report, with their numbers as text."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from racefit.analysis.misfit import Misfit
from racefit.data.overview import Overview
from racefit.report.canvas import cell_label
from racefit.report.chains import LEVELS
from racefit.report.verdict import statistic_name
from racefit.results.cells import OWN_COLUMNS
from racefit.results.result import Result

MOST_ROWS = 300
HEADINGS = {
    "q2.5": "2.5%",
    "q97.5": "97.5%",
    "ess_bulk": "ESS",
    "r_hat": "R-hat",
    "sd": "SD",
    "fewest": "fewest of one subject",
    "fastest": "fastest (s)",
    "slowest": "slowest (s)",
}


class Table(NamedTuple):
    caption: str
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    folded: bool
    """Whether it starts closed on a screen."""


def _number(value: float, small: bool) -> str:
    text = (
        ""
        if np.isnan(value)
        else f"{value:.3g}"
        if (small and abs(value) < 0.1) or abs(value) >= 1e4
        else f"{value:.3f}"
    )
    return text.replace("-", "−", text.startswith("-"))


def table(caption: str, frame: pd.DataFrame, folded: bool = False, most: int = MOST_ROWS) -> Table:
    """Empty columns go, and so do the rows past `most`."""
    if len(frame) > most:
        caption += f" (the first {most} of {len(frame):,} rows)"
    headings, numeric, columns = [], [], []
    frame = frame.head(most)
    # A row of tiny numbers, such as a slope per millisecond, keeps its significant digits.
    tiny = frame.select_dtypes(float).drop(columns="r_hat", errors="ignore").abs().max(axis="columns") < 0.1
    for name, column in frame.items():
        kind = column.dtype.kind
        cells = [
            _number(x, small) if kind == "f" else f"{x:,}" if kind in "iu" else str(x)
            for x, small in zip(column, tiny, strict=True)
        ]
        if any(cells):
            headings.append(HEADINGS.get(str(name), str(name)))
            numeric.append(kind in "fiu")
            columns.append(cells)
    return Table(caption, headings, numeric, [list(row) for row in zip(*columns, strict=True)], folded)


def data_tables(seen: Overview) -> list[Table]:
    times = {"median": "median (s)"}
    subjects = seen.subjects.drop(
        columns=["at_chance", *(n for n in ("excluded", "missed") if not seen.subjects[n].any())]
    )
    tables = [table("Rows that were not fitted", seen.exclusions.rename(columns={"most": "most (subject: rows)"}))]
    tables.append(table("Trials in each cell", seen.cells.rename(columns=times), folded=len(seen.cells) > 12, most=100))
    return [*tables, table("Each subject's trials", subjects.rename(columns=times), folded=True)]


def estimate_tables(result: Result, cells: pd.DataFrame, summary: pd.DataFrame) -> list[Table]:
    pooled, alone = result.design.population.pooled, len(result.design.subjects) == 1
    factors = [name for name in cells.columns if name not in OWN_COLUMNS]
    labels = [cell_label(dict(zip(factors, row, strict=True))) for row in cells[factors].to_numpy()]
    cells = cells.assign(cell=labels)[["parameter", "subject", "cell", *OWN_COLUMNS[2:]]]
    people, tables = cells[cells["subject"] != ""], []
    if pooled:
        tables.append(table("The population's median person, on the natural scale", cells[cells["subject"] == ""]))
    if alone:
        tables.append(table("Parameters on the natural scale", people.drop(columns="subject")))
    else:
        wide = people.assign(name=(people["parameter"] + " " + people["cell"]).str.strip())
        wide = wide.pivot_table("median", "subject", "name", sort=False).rename_axis(columns=None).iloc[:, :40]
        tables.append(
            table(
                "Each subject's medians, on the natural scale (cells.csv has them all, with intervals)",
                wide.reset_index(),
                pooled,
            )
        )
    summary = summary.drop(columns="ess_tail").assign(ess_bulk=summary["ess_bulk"].fillna(0).round().astype(int))
    for level, name in LEVELS.items():
        own = summary[summary["level"] == level].drop(columns="level")
        tables.append(table(f"{name[0].upper()}{name[1:]}s, on the link scale", own, folded=True))
    if alone:
        tables.append(table("Coefficients on the link scale", summary.drop(columns=["level", "subject"]), folded=True))
    return tables


def misfit_table(misfit: Misfit) -> Table:
    misses = misfit.table
    names = [statistic_name(*row) for row in misses[["outcome", "statistic"]].to_numpy()]
    frame = pd.DataFrame({"where": misses["cell"].replace("", "all trials"), "statistic": names})
    frame = frame.join(misses[["observed", "predicted", "q2.5", "q97.5"]])
    return table("The misses, worst first, with trials pooled over people and times in seconds", frame, True, most=40)
