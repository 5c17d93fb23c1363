"""The stopping rule."""

import numpy as np
from numpy.typing import NDArray

from racefit.design.predictors import Indices
from racefit.inference.diagnostics import bulk_ess_and_r_hat
from racefit.models.race import Floats

LEAST_CHAINS = 4
LEAST_ESS = 400
LEAST_ESS_A_MEMBER = 4
"""A large ensemble would otherwise reach the least ESS without moving at all."""
POPULATION_R_HAT = 1.01
INDIVIDUAL_R_HAT = 1.02


def shortfalls(ess: Floats, r_hat: Floats, in_population: NDArray[np.bool_], least_ess: int = LEAST_ESS) -> Floats:
    """Roughly how many times the draws so far each quantity needs. It has converged at 1 or less."""
    limit = np.where(in_population, POPULATION_R_HAT, INDIVIDUAL_R_HAT)
    return np.nan_to_num(np.maximum(least_ess / ess, (r_hat - 1) / (limit - 1)), nan=np.inf, posinf=np.inf)  # type: ignore[no-any-return]


def assess(draws: Floats, population: int, suspects: Indices, members: int = 1) -> tuple[float, Indices, Floats | None]:
    """The worst shortfall, the quantities that fall short, and ESS and R-hat if all quantities had to be looked at.

    The first `population` quantities are the population's. They and the `suspects` are looked at first.
    """
    least_ess = max(LEAST_ESS, LEAST_ESS_A_MEMBER * members * len(draws))
    everything = np.arange(draws.shape[2])
    watched = np.union1d(everything[:population], suspects)
    for chosen in (watched, everything):
        if chosen.size:
            diagnostics = bulk_ess_and_r_hat(draws if chosen is everything else draws[..., chosen])
            short = shortfalls(diagnostics[0], diagnostics[1], chosen < population, least_ess)
            if short.max() > 1:
                break
    return float(short.max()), chosen[short > 1], diagnostics if chosen is everything else None
