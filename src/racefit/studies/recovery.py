"""Parameter recovery: how near the estimates come to the values that were simulated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from racefit.design.description import Description
from racefit.inference.settings import Settings
from racefit.results.summary import summary_table
from racefit.studies.jobs import Attempt, Job, Tables
from racefit.studies.refits import Refit
from racefit.studies.sources import Source
from racefit.studies.study import Study
from racefit.studies.truths import EQUAL, true_values

Grid = Sequence[int | None]
"""None leaves the design as it is."""


@dataclass(frozen=True)
class Estimates:
    def __call__(self, attempt: Attempt) -> Tables:
        summary = summary_table(attempt.result).drop(columns=["ess_bulk", "ess_tail", "r_hat"])
        return {"estimates": summary.join(true_values(attempt))}


def recovery_jobs(
    source: Source, fitted: Mapping[str, Description], settings: Settings, subjects: Grid, trials: Grid, levels: Grid
) -> list[Job]:
    jobs = []
    for people, each in product(subjects, trials):
        scenario = source.scenario(people, each, list(fitted.values()))
        for into, (name, description) in product(levels, fitted.items()):
            labels = {"subjects": len(scenario.trials.subjects), "trials": each, "levels": into, "fitted": name}
            labels = {key: value for key, value in labels.items() if value}
            jobs.append(Job(labels, scenario, Refit.of(description, scenario, into), settings, Estimates()))
    return jobs


def _accuracy(rows: pd.DataFrame) -> "pd.Series[float]":
    """Standard errors take the run as their unit, since the people of one fit err together."""
    known = rows.dropna(subset="true")
    error, covered = known["mean"] - known["true"], known["true"].between(known["q2.5"], known["q97.5"])
    varies = known["true"].std() > EQUAL and known["mean"].std() > 0
    return pd.Series(
        {
            "true": known["true"].mean(),
            "estimate": rows["mean"].mean(),
            "correlation": known["true"].corr(known["mean"]) if varies else np.nan,
            "bias": error.mean(),
            "coverage": covered.mean(),
            "rmse": np.sqrt((error**2).mean()),
            "width": (rows["q97.5"] - rows["q2.5"]).mean(),
            "excludes_zero": ((rows["q2.5"] > 0) | (rows["q97.5"] < 0)).mean(),
            "bias_se": error.groupby(known["run"]).mean().sem(),
            "coverage_se": covered.groupby(known["run"]).mean().sem(),
            "exact": rows["exact"].all(),
        },
        dtype=float,
    )


class RecoveryStudy(Study):
    @property
    def estimates(self) -> pd.DataFrame:
        """Every fit's summary on the link scale, beside the `true` values."""
        return self.measured["estimates"]

    def _summary(self, individual: bool) -> pd.DataFrame:
        rows = self.estimates[(self.estimates["level"] == "individual") == individual]
        keys = [*self.conditions, "level", "coefficient"]
        if rows.empty:
            return pd.DataFrame(columns=[*keys, *_accuracy(rows).index])
        table = rows.groupby(keys, sort=False).apply(_accuracy).reset_index()
        return table.astype({"exact": bool}).merge(self.counts)

    @cached_property
    def table(self) -> pd.DataFrame:
        """How well individuals' coefficients are recovered, over all subjects and runs."""
        return self._summary(individual=True).drop(columns=["level", "true", "estimate", "excludes_zero"])

    @cached_property
    def population(self) -> pd.DataFrame:
        """How well the population is recovered. For an effect, `excludes_zero` is the power of its 95% interval."""
        table = self._summary(individual=False).drop(columns="correlation")
        return table.assign(excludes_zero=table["excludes_zero"].where(table["level"] != "group_sd"))
