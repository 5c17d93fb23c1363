"""Bayesian t-tests: one-sample, paired and two-sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from racefit.analysis.bayes_tests.cells import Cells, interval, read_cells
from racefit.analysis.bayes_tests.display import Block, Shown, exp_text, grade, percent, with_factors
from racefit.analysis.bayes_tests.priors import T_SCALE, check_scale
from racefit.analysis.bayes_tests.selection import CellOptions
from racefit.analysis.bayes_tests.t_factor import t_log_bayes_factor
from racefit.data.labels import Floats
from racefit.data.sources import Source
from racefit.errors import InputError, listing, suggest

Alternative = Literal["two-sided", "greater", "less"]

ALTERNATIVES = {"two-sided": (0, "≠"), "greater": (1, ">"), "less": (-1, "<")}


@dataclass(frozen=True, repr=False, eq=False)
class TTest(Shown):
    table: pd.DataFrame
    """One row, named after the factor (or the value, for one sample): `test`, `hypothesis`, `bf` against the null,
    `log_bf`, its relative `error`, `t`, `df`, `cohens_d`, and the `estimate` with its 95% `lower` and `upper`."""
    cells: Cells

    @property
    def bf(self) -> float:
        return float(self.table["bf"].iloc[0])

    @property
    def log_bf(self) -> float:
        return float(self.table["log_bf"].iloc[0])

    def blocks(self) -> list[Block]:
        row = self.table.iloc[0]
        favoured = row["hypothesis"] if self.log_bf > 0 else f"the null rather than {row['hypothesis']}"
        return [
            f"Bayesian {row['test']} t-test of {self.cells.describe()}",
            f"BF10 = {exp_text(self.log_bf)} (BF01 = {exp_text(-self.log_bf)}, error {percent(row['error'])}): "
            f"{grade(self.log_bf)} evidence for {favoured}.\n"
            f"Estimate {row['estimate']:.4g}, 95% interval {row['lower']:.4g} to {row['upper']:.4g}; "
            f"t({row['df']}) = {row['t']:.3f}; Cohen's d = {row['cohens_d']:.3f}.",
            *self.cells.blocks(),
        ]


def _samples(cells: Cells) -> tuple[str, str, list[Floats]]:
    """The kind of test, what it estimates, and its one or two independent samples."""
    if cells.design.columns.empty:
        return "one-sample", cells.name, [cells.values]
    factor = cells.design.iloc[:, 0]
    first, second = (cells.values[factor == level] for level in factor.cat.categories)
    contrast = " − ".join(factor.cat.categories)
    return ("paired", contrast, [first - second]) if cells.within else ("two-sample", contrast, [first, second])


def ttest(
    data: Source,
    value: str | None = None,
    *,
    factor: str | None = None,
    levels: Sequence[object] | None = None,
    mu: float = 0.0,
    alternative: Alternative = "two-sided",
    scale: float = T_SCALE,
    **options: Unpack[CellOptions],
) -> TTest:
    """The default Bayes factor for a mean or a difference against `mu`, from trials or from cell means.

    `value` is averaged within each person and level; `CellOptions` says how to name people and choose trials. Without
    a `factor` the test is one-sample. With one it is paired if people have both levels, and two-sample otherwise. The
    difference is the first of `levels` (by default, in sorted order) minus the second. `scale` is the Cauchy prior's.
    """
    check_scale(scale)
    if alternative not in ALTERNATIVES:
        raise InputError(f"There is no alternative '{alternative}'. {suggest(alternative, ALTERNATIVES)}")
    if not math.isfinite(mu):
        raise InputError(f"mu is {mu}. Give a finite number.")
    if levels is not None and (factor is None or isinstance(levels, str) or len(levels) != 2):
        raise InputError("To choose levels, name a factor and two of its levels.")
    cells = read_cells(data, value, [] if factor is None else [factor], options, levels)
    if factor is not None and len(found := cells.design[factor].cat.categories) != 2:
        raise InputError(f"'{factor}' has the levels {listing(found)}. Choose two with --levels, or use anova.")
    if cells.within:
        cells = cells.complete()

    test, contrast, samples = _samples(cells)
    df = sum(len(sample) - 1 for sample in samples)
    if df < 1:
        raise InputError(f"There are too few people for a {test} t-test. It needs {len(samples) + 1} with full data.")
    sd = math.sqrt(sum(sample.var() * len(sample) for sample in samples) / df)
    if sd <= 1e-12 * np.abs(cells.values).max():
        raise cells.no_variation()
    estimate = samples[0].mean() - sum(sample.mean() for sample in samples[1:])
    size = 1 / sum(1 / len(sample) for sample in samples)
    effect = (estimate - mu) / sd
    sign, relation = ALTERNATIVES[alternative]
    t = effect * math.sqrt(size)
    log_bf, error = t_log_bayes_factor(t, df, size, scale, sign)
    lower, upper = interval(estimate, sd / math.sqrt(size), df)
    row = {"test": test, "hypothesis": f"{contrast} {relation} {mu:g}", "log_bf": log_bf, "error": error}
    row |= {"t": t, "df": df, "cohens_d": effect, "estimate": estimate, "lower": lower, "upper": upper}
    return TTest(with_factors(pd.DataFrame(row, index=pd.Index([factor or cells.name], name="effect"))), cells)
