"""What the data added to the priors."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from racefit.design.priors import Prior
from racefit.models.race import Floats
from racefit.results.result import Result
from racefit.results.summary import quantiles

BULK = [0.1, 0.5, 0.9]
UNINFORMED_WIDTH = 0.5
"""A posterior over half as wide as its prior owes more than a quarter of its precision to that prior."""
CONFLICT_TAIL = 0.001


@lru_cache(maxsize=256)
def distribution(prior: Prior) -> Any:
    return prior.distribution()


def priors_of(result: Result) -> list[Prior | None]:
    """For each of `result.quantities`, its prior; None for correlations and for people drawn from a population."""
    population = result.design.population
    own = population.mean_priors + population.sd_priors if population.pooled else ()
    people = () if population.pooled else population.mean_priors * len(result.design.subjects)
    return [*own, *people, *[None] * (len(result.quantities) - len(own) - len(people))]


def flat_draws(result: Result) -> Floats:
    """Draw x quantity."""
    return result.run.draws.reshape(-1, result.run.draws.shape[2])


def information_table(result: Result) -> pd.DataFrame:
    """For each quantity that has a prior of its own:

    `width` is the posterior's central 80% interval over the prior's, and `prior_tail` the prior probability beyond
    the posterior median. `informed` is whether the data at least halved the width, or overruled the prior.
    """
    priors = {at: prior for at, prior in enumerate(priors_of(result)) if prior}
    low, median, high = quantiles(flat_draws(result)[:, list(priors)], BULK)
    width, tail = np.empty(len(priors)), np.empty(len(priors))
    for prior in set(priors.values()):
        own = np.array([other == prior for other in priors.values()])
        width[own] = (high - low)[own] / np.ptp(distribution(prior).ppf(BULK))
        below = distribution(prior).cdf(median[own])
        tail[own] = np.minimum(below, 1 - below)
    table = result.quantities.iloc[list(priors)].drop(columns="scale").reset_index(drop=True)
    informed = (width <= UNINFORMED_WIDTH) | (tail < CONFLICT_TAIL)
    return table.assign(prior=list(map(str, priors.values())), width=width, prior_tail=tail, informed=informed)
