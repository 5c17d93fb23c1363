"""What the data added to the priors."""

import numpy as np
import pandas as pd

from racefit.design.priors import Prior
from racefit.models.race import Floats
from racefit.results.result import Result
from racefit.results.summary import quantiles

BULK = [0.1, 0.5, 0.9]
UNINFORMED_WIDTH = 0.5
"""A posterior over half as wide as its prior owes more than a quarter of its precision to that prior."""
LOOSE_WIDTH = 0.25
CONFLICT_TAIL = 0.001
WELL, LOOSELY, HARDLY, CONFLICT = "well", "loosely", "hardly", "against the prior"
INDIRECTLY = "only through assumptions"


def priors_of(result: Result) -> list[Prior | None]:
    """For each of `result.quantities`, its prior; None for correlations and for people drawn from a population."""
    population = result.design.population
    own = population.mean_priors + population.sd_priors if population.pooled else ()
    people = () if population.pooled else population.mean_priors * len(result.design.subjects)
    return [*own, *people, *[None] * (len(result.quantities) - len(own) - len(people))]


def flat_draws(result: Result) -> Floats:
    """Draw x quantity."""
    return result.run.draws.reshape(-1, result.run.draws.shape[2])


def _unseen_correlations(result: Result) -> list[str]:
    """Any joint law of choices and times is that of some independent race (Marley & Colonius, 1992).

    So unless confidence shows where the loser stood, a narrow posterior for `rho` comes from the assumed distributions.
    """
    design = result.design
    own = [*design.population.means, *design.coefficients] if design.process.levels == 1 else []
    return [coefficient.label for coefficient in own if coefficient.parameter == "rho"]


def information_table(result: Result) -> pd.DataFrame:
    """One row for each quantity that has a prior of its own.

    `width` is the posterior's central 80% interval over the prior's; `subject_width` is the same for the median
    subject's own coefficient. `prior_tail` is the prior probability beyond the posterior median.
    """
    low, median, high = quantiles(flat_draws(result), BULK)
    table = result.quantities.drop(columns="scale").assign(prior=[str(prior or "") for prior in priors_of(result)])
    prior_width, tail = np.full((2, len(table)), np.nan)
    for prior in filter(None, set(priors_of(result))):
        own = (table["prior"] == str(prior)).to_numpy()
        prior_width[own] = np.ptp(prior.distribution().ppf(BULK))
        below = prior.distribution().cdf(median[own])
        tail[own] = np.minimum(below, 1 - below)
    people = (table["level"] == "individual").to_numpy()
    typical = pd.Series((high - low)[people]).groupby(table["coefficient"].to_numpy()[people]).median()
    width = (high - low) / prior_width
    subject_width = (table["coefficient"].map(typical) / prior_width).where(table["level"] != "group_sd")
    # A population mean is also wide when there are few people, however well each of them is measured.
    loose = np.minimum(width, subject_width) > LOOSE_WIDTH
    grades = {
        CONFLICT: tail < CONFLICT_TAIL,
        HARDLY: width > UNINFORMED_WIDTH,
        INDIRECTLY: table["coefficient"].isin(_unseen_correlations(result)).to_numpy(),
        LOOSELY: loose,
    }
    informed = np.select(list(grades.values()), list(grades), WELL)
    table = table.assign(width=width, subject_width=subject_width, prior_tail=tail, informed=informed)
    return table[table["prior"] != ""].reset_index(drop=True)
