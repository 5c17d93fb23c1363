"""Simulation-based calibration: among a right posterior's draws, a value drawn from the prior has a uniform rank."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from racefit.analysis.trial_likelihood import TrialLikelihood
from racefit.errors import InputError
from racefit.inference.layout import Layout
from racefit.inference.settings import Settings
from racefit.results.result import quantities_of
from racefit.studies.bands import RankTest
from racefit.studies.jobs import FAILED, Attempt, Job, Tables
from racefit.studies.refits import Refit
from racefit.studies.scenario import Scenario
from racefit.studies.study import Study

RANKED_DRAWS = 99
"""A converged fit has an ESS of at least four times this, so evenly spaced draws are as good as independent."""
ALPHA = 0.05
KEYS = ["level", "subject", "coefficient"]


@dataclass(frozen=True)
class Ranks:
    """The people of one fit are not independent, so each run ranks one of them, in turn."""

    draws: int = RANKED_DRAWS

    def __call__(self, attempt: Attempt) -> Tables:
        result, subjects = attempt.result, attempt.result.design.subjects
        every = result.run.draws.reshape(-1, result.run.draws.shape[2])
        thinned = ((np.arange(self.draws) + 0.5) * len(every) / self.draws).astype(int)
        table = result.quantities[KEYS].merge(attempt.job.scenario.table(attempt.truth), how="left")
        true = table["value"].to_numpy() * result.quantities["scale"].to_numpy()
        table = table.assign(rank=(every[thinned] < true).sum(axis=0), ess=result.run.diagnostics[:2].min(axis=0))
        chosen = table["subject"].isin(["", subjects[attempt.run % len(subjects)]]) & table["value"].notna()
        table = table[chosen].rename(columns={"value": "true"})

        # Coefficients alone cannot tell the posterior from the prior. The likelihood's rank can.
        people = true[(result.quantities["level"] == "individual").to_numpy()].reshape(1, len(subjects), -1)
        if not np.isnan(people).any():
            likelihood = TrialLikelihood(Layout(result.design, result.trials))
            chunks = likelihood.chunks(np.concatenate([people, result.individual[thinned]]))
            totals = np.sum([likelihood.by_subject(*chunk) for chunk in chunks], axis=(0, 1))
            table.loc[len(true)] = ["data", "", "log likelihood", totals[0], (totals[1:] < totals[0]).sum(), np.nan]
        return {"ranks": table}


def calibration_job(scenario: Scenario, refit: Refit, settings: Settings) -> Job:
    simulated, fitted = (quantities_of(design)[KEYS] for design in (scenario.design, refit.design(scenario.trials)[0]))
    if simulated.merge(fitted).empty:
        raise InputError("The simulated and the fitted model have no coefficient in common, so nothing can be ranked.")
    return Job({"subjects": len(scenario.trials.subjects)}, scenario, refit, settings, Ranks())


class CalibrationStudy(Study):
    @property
    def ranks(self) -> pd.DataFrame:
        """For each run and quantity, how many of the thinned draws are below the `true` value."""
        return self.measured["ranks"]

    @cached_property
    def test(self) -> RankTest:
        return RankTest(int((self.replicates["status"] != FAILED).sum()), RANKED_DRAWS)

    @cached_property
    def by_quantity(self) -> dict[tuple[str, str], np.typing.NDArray[np.int64]]:
        groups = self.ranks.groupby(["level", "coefficient"], sort=False)["rank"]
        return {(str(level), str(name)): ranks.to_numpy(np.int64) for (level, name), ranks in groups}

    @property
    def alpha(self) -> float:
        """For one quantity, so that all of them stay inside their bands with probability 95% or more."""
        return ALPHA / len(self.by_quantity)

    @cached_property
    def table(self) -> pd.DataFrame:
        """`p` tests one quantity's ranks. `p_adjusted` and `inside` allow for the number of quantities."""
        rows = [
            (*key, ranks.mean() / RANKED_DRAWS, self.test.p_value(ranks)) for key, ranks in self.by_quantity.items()
        ]
        table = pd.DataFrame(rows, columns=["level", "coefficient", "mean_rank", "p"])
        table = table.assign(p_adjusted=(table["p"] * len(table)).clip(upper=1), inside=table["p"] > self.alpha)
        return table.join(self.counts.drop(columns=self.conditions).loc[[0] * len(table)].reset_index(drop=True))

    @property
    def passed(self) -> bool:
        return bool(self.table["inside"].all())

    def verdict(self) -> str:
        outside, count = int((~self.table["inside"]).sum()), len(self.table)
        text = f"{outside} of {count} quantities leave" if outside else f"All {count} quantities stay inside"
        text += f" their simultaneous 95% bands, over {self.test.runs} runs."
        if alike := self.ranks.loc[self.ranks["ess"] < RANKED_DRAWS, "run"].nunique():
            text += f" In {alike} of the runs some ESS is below the {RANKED_DRAWS} draws ranked."
        return text
