"""Refitting the sampler's coordinates to warm-up draws, pooled over chains."""

from collections.abc import Callable
from typing import Any

import numpy as np

from racefit.inference.frames import StandIn, add_precision, times
from racefit.models.race import Floats

PRIOR_DRAWS = 10
"""How many draws' worth of weight the old coordinates keep."""


def map_eigenvalues(matrices: Floats, function: Callable[[Floats], Floats]) -> Floats:
    values, vectors = np.linalg.eigh((matrices + matrices.mT) / 2)
    return (vectors * function(values)[..., None, :]) @ vectors.mT  # type: ignore[no-any-return]


def refit_stand_in(old: StandIn, precision: Floats, positions: Floats, gradients: Floats) -> StandIn:
    """Regress gradients on positions, both draw x subject x coefficient. It is exact for a Gaussian likelihood."""
    count, size = len(positions), positions.shape[-1]
    lower = np.linalg.cholesky(add_precision(old.hessian, precision))
    centre = positions.mean(axis=0)
    offsets = (positions - centre).swapaxes(0, 1)
    surprise = (gradients - gradients.mean(axis=0)).swapaxes(0, 1) + offsets @ old.hessian
    z, surprise = offsets @ lower, surprise @ np.linalg.inv(lower).mT
    slope = np.linalg.solve(z.mT @ z + PRIOR_DRAWS * np.eye(size), z.mT @ surprise)
    rest = surprise - z @ slope
    # A likelihood that bends needs narrower frames than its covariance suggests.
    bending = map_eigenvalues(rest.mT @ rest / count, lambda values: (1 + values) ** 0.25 - 1)
    whitened = np.linalg.solve(lower, np.linalg.solve(lower, old.hessian).mT) - slope + bending
    hessian = lower @ map_eigenvalues(whitened, lambda values: np.maximum(values, 0)) @ lower.mT
    return StandIn(hessian, gradients.mean(axis=0) + times(hessian, centre))


def refit_spread(old: Floats, hyper: Floats, gradients: Floats) -> Floats:
    """The geometric mean of the draws' covariance and their gradients' precision, as nutpie uses (Seyboldt et al.)."""
    count, size = hyper.shape
    weight = PRIOR_DRAWS + size / 2

    def covariance(draws: Any) -> Floats:
        centred = draws - draws.mean(axis=0)
        sample = centred.T @ centred
        diagonal = (np.diag(sample) + PRIOR_DRAWS) / (count + PRIOR_DRAWS)
        return (sample + weight * np.diag(diagonal)) / (count + weight)  # type: ignore[no-any-return]

    root = np.linalg.cholesky(covariance(gradients))
    middle = map_eigenvalues(root.T @ covariance(np.linalg.solve(old, hyper.T).T) @ root, lambda values: values**0.25)
    return map_eigenvalues((scaled := old @ np.linalg.solve(root.T, middle)) @ scaled.T, np.sqrt)
