"""The bridge estimate of a normalising constant (Meng & Wong, 1996), and a proposal for it in a few dimensions."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtr

from racefit.inference.diagnostics import bulk_ess_and_r_hat
from racefit.models.race import Floats

KNOTS = np.array([-2.2, -1.5, -0.75, 0.0, 0.75, 1.5, 2.2])
"""The normal scores at which a margin's quantiles are matched."""
LEAST_OVERLAP = 3.0
"""In draws. With less, the posterior and the proposal have not met, and the formula for the error does not hold."""


class Evidence(NamedTuple):
    log_evidence: float
    error: float
    """The Monte Carlo standard error of the log; infinite where the bridge failed."""


def bridge(posterior: Floats, proposed: Floats) -> Evidence:
    """From the log of target over proposal, at posterior draws (chain x draw) and as many independent proposals.

    The error is that of Frühwirth-Schnatter (2004), with the posterior draws counted by their effective number.
    """
    lowest, highest = posterior.min() - 50, max(posterior.max(), proposed.max()) + 50
    estimate = brentq(lambda z: expit(proposed - z).mean() - expit(z - posterior).mean(), lowest - 1e4, highest)
    ours, theirs = expit(estimate - posterior), expit(proposed - estimate)
    if not theirs.sum() > LEAST_OVERLAP:
        return Evidence(np.nan, np.inf)
    effective = np.fmin(bulk_ess_and_r_hat(ours[..., None])[0, 0], ours.size)
    variance = theirs.var() / theirs.mean() ** 2 / theirs.size + ours.var() / ours.mean() ** 2 / effective
    return Evidence(float(estimate), float(np.sqrt(variance)))


def _through(x: Floats, knots: Floats, images: Floats) -> tuple[Floats, Floats]:
    """The broken line through each column's knots, continued beyond the ends, and the log of its slope."""
    piece = (x[:, None] > knots[1:-1]).sum(axis=1)
    slope = np.take_along_axis(np.diff(images, axis=0) / np.diff(knots, axis=0), piece, axis=0)
    start, image = (np.take_along_axis(points, piece, axis=0) for points in (knots, images))
    return image + slope * (x - start), np.log(slope)


@dataclass(frozen=True, eq=False)
class Copula:
    """A correlated normal, with each margin bent to follow some draws: the posteriors of SDs are far from symmetric."""

    quantiles: Floats
    scores: Floats
    """Both knot x dimension."""
    factor: Floats

    @classmethod
    def fitted(cls, draws: Floats) -> Self:
        count, size = draws.shape
        scores, quantiles = np.tile(KNOTS[:, None], size), np.quantile(draws, ndtr(KNOTS), axis=0)
        # A chain that stood still would give equal quantiles.
        quantiles = quantiles + 1e-3 * scores * draws.std(axis=0)
        z = _through(draws, quantiles, scores)[0]
        z = (z - z.mean(axis=0)) / z.std(axis=0)
        between = z.T @ z / count * (1 - np.eye(size))
        # Shrunk as far as they could be noise (Schäfer & Strimmer, 2005).
        noise = (((1 - between**2) ** 2).sum() - size) / count
        kept = 1 - min(noise / max((between**2).sum(), 1e-12), 1.0)
        return cls(quantiles, scores, np.linalg.cholesky(np.eye(size) + kept * between))

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return _through(rng.standard_normal((count, len(self.factor))) @ self.factor.T, self.scores, self.quantiles)[0]

    def log_density(self, x: Floats) -> Floats:
        z, log_slope = _through(x, self.quantiles, self.scores)
        white = np.linalg.solve(self.factor, z.T).T
        each = log_slope - 0.5 * (white**2 + np.log(2 * np.pi)) - np.log(np.diag(self.factor))
        return each.sum(axis=1)  # type: ignore[no-any-return]
