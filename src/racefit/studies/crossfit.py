"""Model recovery: each model fitted to each model's data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from racefit.analysis.comparison import compare_results
from racefit.analysis.grouping import Categories, Grouping, chosen_outcome, usual_factors
from racefit.analysis.predictions import simulate_predictions
from racefit.analysis.statistics import Band, defective_cdfs, statistics_table
from racefit.data.trials import Trials
from racefit.design.description import Description, about
from racefit.errors import InputError, suggest
from racefit.inference.settings import Settings
from racefit.studies.jobs import FAILED, UNCONVERGED, Attempt, Job, Tables
from racefit.studies.refits import Refit
from racefit.studies.scenario import Scenario
from racefit.studies.study import Study

CRITERIA = {"dic": 1, "bpic": 1, "elpd_loo": -1}
"""The sign that makes lower better."""
UNDECIDED = "(undecided)"
PREDICTED_DRAWS = 40
CDF_POINTS = 60
MOST_CELLS = 8


@dataclass(frozen=True)
class Misfit:
    by: tuple[str, ...]
    times: tuple[float, float]
    """The span of the distribution functions."""

    def __call__(self, attempt: Attempt) -> Tables:
        result, trials = attempt.result, attempt.result.trials
        predictions = simulate_predictions(result, PREDICTED_DRAWS, seed=result.run.settings.seed)
        grouping, times = Grouping.of(trials, self.by), np.linspace(*self.times, CDF_POINTS)
        categories = Categories.of(result.design, trials, chosen_outcome(trials, self.by, None))
        curves = Band.of(defective_cdfs(predictions, grouping, categories, times)[:, :, categories.timed])
        cell, category, time = np.indices(curves.observed.shape).reshape(3, -1)
        names = [", ".join(f"{name}={level}" for name, level in labels.items()) for labels in grouping.labels]
        cdfs = {
            "cell": np.array(names, object)[cell],
            "outcome": np.array(categories.labels, object)[category],
            "rt": times[time],
            "observed": curves.observed.ravel(),
            "predicted": curves.predicted.ravel(),
        }
        table = statistics_table(predictions, self.by)
        levels = table.iloc[:, : len(self.by)].to_numpy()
        table = table.iloc[:, len(self.by) :]
        table.insert(0, "cell", [", ".join(map("=".join, zip(self.by, row, strict=True))) for row in levels])
        criteria = compare_results({"": result}).totals[[*CRITERIA, "p_d", "p_loo", "unreliable_trials"]]
        return {"criteria": criteria, "statistics": table, "cdfs": pd.DataFrame(cdfs)}


def with_predictors_of(trials: Trials, others: Sequence[Trials]) -> Trials:
    """Fits of the same trials lend each other the columns that only some of their formulas use."""
    for other in others:
        if len(other) == len(trials) and np.array_equal(other.rt, trials.rt, equal_nan=True):
            factors, covariates = (
                pd.DataFrame(
                    {**dict(getattr(other, kind).items()), **dict(getattr(trials, kind).items())}, range(len(trials))
                )
                for kind in ("factors", "covariates")
            )
            trials = replace(trials, factors=factors, covariates=covariates)
    return trials


def crossfit_jobs(
    scenarios: Mapping[str, Scenario], fitted: Mapping[str, Description], settings: Settings
) -> list[Job]:
    if len({description.needs.confidence for description in fitted.values()}) > 1:
        raise InputError(
            "Some of these models predict confidence and some do not, so their criteria cannot be compared."
        )
    limits = {bool(d.spec.data.correct_truncation) for d in fitted.values()}
    if len(limits) > 1 and any(scenario.trials.rt_range for scenario in scenarios.values()):
        raise InputError("The models differ in [data] correct_truncation, so their criteria cannot be compared.")
    jobs = []
    for simulated, scenario in scenarios.items():
        rt = scenario.simulate(np.random.default_rng(settings.seed))[0].rt
        if not np.isfinite(rt).any():
            raise InputError(f"'{simulated}' gives no responses within the limits on time. Check its values.")
        first, last = np.nanquantile(rt, [0, 0.99]).round(3).tolist()
        measure = Misfit(tuple(usual_factors(scenario.design, scenario.trials, MOST_CELLS)), (first, last + 0.001))
        for name, description in fitted.items():
            with about(f"'{name}' fitted to '{simulated}'"):
                refit = Refit.of(description, scenario)
            jobs.append(Job({"simulated": simulated, "fitted": name}, scenario, refit, settings, measure))
    return jobs


class CrossfitStudy(Study):
    @property
    def criteria(self) -> pd.DataFrame:
        """Every fit's criteria."""
        return self.measured["criteria"]

    def names(self, role: str) -> list[str]:
        """Of the models that were `simulated`, or `fitted`."""
        return list(self.replicates[role].unique())

    def _losses(self, criterion: str) -> pd.DataFrame:
        """(Simulated, run) x fitted, where lower is better. A failed fit is NaN."""
        if criterion not in CRITERIA:
            raise InputError(f"'{criterion}' is not a criterion. {suggest(str(criterion), CRITERIA)}")
        table = self.replicates[["simulated", "run", "fitted"]].merge(self.criteria, how="left")
        losses = table.pivot(index=["simulated", "run"], columns="fitted", values=criterion)
        return CRITERIA[criterion] * losses[self.names("fitted")]

    def confusion(self, criterion: str = "dic") -> pd.DataFrame:
        """Simulated x fitted: the share of runs that each model wins. A run with a failed fit is undecided."""
        losses = self._losses(criterion)
        decided = losses.abs().lt(np.inf).all(axis=1)
        best = losses.eq(losses.min(axis=1), axis=0)
        wins = best.div(best.sum(axis=1), axis=0).where(decided, 0.0)
        if not decided.all():
            wins[UNDECIDED] = ~decided
        return wins.groupby("simulated").mean().loc[self.names("simulated")]

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each pair: its share of wins, and how far on average it is behind the model that made the data."""
        table = self.counts.set_index(self.conditions)
        for criterion in CRITERIA:
            losses = self._losses(criterion)
            own = [losses.at[key, key[0]] for key in losses.index]
            table[f"wins_{criterion}"] = self.confusion(criterion).stack()
            table[f"behind_{criterion}"] = losses.sub(own, axis=0).groupby("simulated").mean().stack()
        statistics = self.measured["statistics"].dropna(subset=["observed", "predicted"])
        outside = ~statistics["observed"].between(statistics["q2.5"], statistics["q97.5"])
        table["outside"] = outside.groupby([statistics[name] for name in self.conditions]).mean()
        counts = ["runs", UNCONVERGED, FAILED]
        return table[[*table.columns.drop(counts), *counts]].reset_index()

    def _averaged(self, name: str, keys: list[str], values: list[str]) -> pd.DataFrame:
        rows = self.measured[name].dropna(subset=["observed", "predicted"])
        return rows.groupby([*self.conditions, "cell", "outcome", *keys], sort=False)[values].mean().reset_index()

    @cached_property
    def misfit(self) -> pd.DataFrame:
        """Proportions and times in each cell, as simulated and as each fit predicts them, averaged over runs."""
        return self._averaged("statistics", ["statistic"], ["trials", "observed", "predicted", "q2.5", "q97.5"])

    @cached_property
    def cdfs(self) -> pd.DataFrame:
        """Likewise for the defective distribution functions."""
        return self._averaged("cdfs", ["rt"], ["observed", "predicted"])
