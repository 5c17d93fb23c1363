"""A fitted model: its design, its trials and its draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from racefit.data.trials import Trials
from racefit.design.design import Design
from racefit.inference.convergence import INDIVIDUAL_R_HAT, LEAST_CHAINS, LEAST_ESS, POPULATION_R_HAT, shortfalls
from racefit.inference.run import Run
from racefit.models.race import Floats

MOST_NAMED = 5


def quantities_of(design: Design) -> pd.DataFrame:
    """One row a quantity drawn: `level`, `subject`, `coefficient`, and the `scale` it is divided by to report."""
    population, own = design.population, design.coefficients
    rows = [("group_mean", "", c.label, c.scale) for c in population.means if population.pooled]
    rows += [("group_sd", "", c.label, c.scale) for c in population.sds]
    if population.lkj is not None:
        pairs = zip(*np.tril_indices(len(own), -1), strict=True)
        rows += [("group_correlation", "", f"{own[j].label} ~ {own[i].label}", 1.0) for i, j in pairs]
    rows += [("individual", subject, c.label, c.scale) for subject in design.subjects for c in own]
    return pd.DataFrame(rows, columns=["level", "subject", "coefficient", "scale"])


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Draws are on the link scale, with slopes per SD of their covariate, as `Design` takes them."""

    design: Design
    trials: Trials
    run: Run

    @cached_property
    def quantities(self) -> pd.DataFrame:
        return quantities_of(self.design)

    @property
    def population(self) -> Floats:
        """Draw x (means, SDs, correlations), chain after chain. It has no columns without pooling."""
        draws = self.run.draws.reshape(-1, self.run.draws.shape[2])
        return draws[:, : -len(self.design.subjects) * len(self.design.coefficients)]

    @property
    def individual(self) -> Floats:
        """Draw x subject x coefficient, chain after chain."""
        draws = self.run.draws.reshape(-1, self.run.draws.shape[2])[:, self.population.shape[1] :]
        return draws.reshape(len(draws), len(self.design.subjects), -1)

    @property
    def unconverged(self) -> pd.DataFrame:
        """The quantities that miss the stopping rule, worst first. Direct draws from the prior have none."""
        ess, _, r_hat = self.run.diagnostics
        short = shortfalls(ess, r_hat, (self.quantities["level"] != "individual").to_numpy())
        worst = np.argsort(-short)[: 0 if self.run.settings.prior_only else (short > 1).sum()]
        return self.quantities.drop(columns="scale").assign(ess_bulk=ess, r_hat=r_hat).iloc[worst]

    @property
    def converged(self) -> bool:
        return self.unconverged.empty and (self.run.settings.chains >= LEAST_CHAINS or self.run.settings.prior_only)

    def convergence_text(self) -> str:
        chains, draws, _ = self.run.draws.shape
        if self.run.settings.prior_only:
            return f"{chains * draws} independent draws from the prior. The responses were not used."
        ess, _, r_hat = self.run.diagnostics
        figures = f"{chains} chains of {draws} draws, smallest ESS {ess.min():.0f}, largest R-hat {r_hat.max():.3f}."
        if self.converged:
            return f"Converged: {figures}"
        if self.unconverged.empty:
            return f"Not shown to have converged, which takes {LEAST_CHAINS} chains: {figures}"
        named = [
            f"{row['coefficient']} ({'subject ' + row['subject'] if row['subject'] else row['level']}: "
            f"ESS {row['ess_bulk']:.0f}, R-hat {row['r_hat']:.3f})"
            for row in self.unconverged.head(MOST_NAMED).to_dict("records")
        ]
        short = "1 quantity misses" if len(named) == 1 else f"{len(self.unconverged):,} quantities miss"
        return (
            f"Not converged: {figures} {short} ESS {LEAST_ESS} or R-hat "
            f"{POPULATION_R_HAT} ({INDIVIDUAL_R_HAT} for individuals). The worst: {'; '.join(named)}."
        )
