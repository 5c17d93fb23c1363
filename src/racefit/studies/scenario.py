"""What is simulated: a model, its planned trials, and where the true coefficients come from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from racefit.analysis.simulation import simulate_trials
from racefit.data.trials import Trials
from racefit.design.design import Design
from racefit.inference.prior_draws import draw_people, draw_population
from racefit.models.race import Floats
from racefit.results.result import quantities_of


class Truth(NamedTuple):
    population: Floats | None
    """Means, SDs and correlations, if the people were drawn from them."""
    individual: Floats
    """Subject x coefficient."""


@dataclass(frozen=True, eq=False)
class Scenario:
    """One row of `individuals` is used, or else new people from one row of `populations`, or else from the prior."""

    design: Design
    trials: Trials
    populations: Floats | None = None
    individuals: Floats | None = None

    def truth(self, rng: np.random.Generator) -> Truth:
        if self.individuals is not None:
            return Truth(None, self.individuals[rng.integers(len(self.individuals))])
        people = self.design.population
        rows = draw_population(people, rng, 1) if self.populations is None else self.populations
        population = rows[rng.integers(len(rows))]
        with np.errstate(divide="ignore"):  # An SD may be zero.
            return Truth(population if people.pooled else None, draw_people(people, population, rng))

    def simulate(self, rng: np.random.Generator) -> tuple[Trials, Truth]:
        truth = self.truth(rng)
        return simulate_trials(self.design, self.trials, truth.individual, rng), truth

    def table(self, truth: Truth) -> pd.DataFrame:
        """The true coefficients, labelled and scaled as in a fit's summary."""
        values = np.concatenate([() if truth.population is None else truth.population, truth.individual.ravel()])
        quantities = quantities_of(self.design).tail(len(values)).reset_index(drop=True)
        return quantities.assign(value=values / quantities["scale"]).drop(columns="scale")
