"""The density of subjects' coefficients given the population, and the population's prior.

Samplers hold the population as one free vector, `hyper`: means, then SDs, then correlations.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from racefit.design.population import PopulationDesign
from racefit.design.priors import Prior
from racefit.inference import correlation
from racefit.inference.compiler import static
from racefit.inference.prior_table import PriorTable
from racefit.inference.warp import Warp, array_module
from racefit.models.race import Floats

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


class Gaussian(NamedTuple):
    """Each subject's distribution before any cut at zero. A subject axis of size 1 stands for all."""

    mean: Any
    inverse_sd: Any
    whitener: Any = None
    """The inverse Cholesky factor of the correlation matrix, if there is one."""

    @property
    def precision(self) -> Any:
        """Subject x coefficient if it is diagonal, else subject x coefficient x coefficient."""
        if self.whitener is None:
            return self.inverse_sd**2
        return self.inverse_sd[:, :, None] * (self.whitener.T @ self.whitener) * self.inverse_sd[:, None]

    def times_precision(self, vectors: Any) -> Any:
        scaled = vectors * self.inverse_sd
        return (scaled if self.whitener is None else scaled @ self.whitener.T @ self.whitener) * self.inverse_sd


def prior_bounds(priors: tuple[Prior, ...]) -> tuple[Floats, Floats]:
    return np.array([prior.form.lower for prior in priors], float), np.array([prior.form.upper for prior in priors])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Unpooled:
    """Every subject has the priors themselves, and `hyper` is empty."""

    priors: PriorTable
    outline: Gaussian

    def gaussian(self, hyper: Any) -> tuple[Gaussian, Any]:
        return self.outline, 0.0

    def log_density(self, gaussian: Gaussian, coefficients: Array) -> Array:
        return self.priors(coefficients)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Pooled:
    priors: PriorTable
    warp: Warp
    mean_matrix: Any
    """Subject x coefficient x population mean; None where it is the identity."""
    least_squares: Any
    """The pseudo-inverse of `mean_matrix`."""
    groups: Any
    """Subject x group of SDs, as indicators; None for one group."""
    families: Any
    """Shared SD x coefficient, as indicators; None where each has its own."""
    positive: Any
    """Which coefficients are cut at zero; None if none is."""
    size: int = static()
    means: int = static()
    sds: int = static()
    lkj: float | None = static()

    def subject_means(self, means: Any) -> Any:
        return means[None] if self.mean_matrix is None else (self.mean_matrix * means).sum(axis=-1)

    def per_subject(self, sds: Any) -> Any:
        """Spread one number for each SD over subjects and coefficients."""
        table = sds[None] if self.groups is None else self.groups @ sds.reshape(self.groups.shape[1], -1)
        return table if self.families is None else table @ self.families

    def per_sd(self, table: Any) -> Any:
        """Add up a subject x coefficient table within each SD's reach."""
        table = table if self.families is None else table @ self.families.T
        return table.sum(axis=0) if self.groups is None else (self.groups.T @ table).ravel()

    def gaussian(self, hyper: Any) -> tuple[Gaussian, Any]:
        """The population, and the log prior density of `hyper`, which is left out for NumPy arrays."""
        xp, end = array_module(hyper), self.means + self.sds
        values, log_slope = self.warp(hyper[:end])
        log_prior = self.priors(values) + log_slope.sum() if xp is jnp else 0.0
        whitener = None
        if self.lkj is not None:
            triangle = correlation.unit_triangle(hyper[end:], self.size)
            log_prior += correlation.log_lkj(triangle, self.lkj)
            lengths = xp.diag(xp.sqrt((triangle**2).sum(axis=1)))
            solve = np.linalg.solve if xp is np else _solve_lower
            whitener = solve(triangle, lengths)
        inverse_sd = self.per_subject(1 / values[self.means :])
        return Gaussian(self.subject_means(values[: self.means]), inverse_sd, whitener), log_prior

    def log_density(self, gaussian: Gaussian, coefficients: Array) -> Array:
        mean, inverse_sd, whitener = gaussian
        z, log_scale = (coefficients - mean) * inverse_sd, jnp.log(inverse_sd) - HALF_LOG_TWO_PI
        if whitener is not None:
            z, log_scale = z @ whitener.T, log_scale + jnp.log(jnp.diagonal(whitener))
        if self.positive is not None:
            log_scale -= jnp.where(self.positive, jax.scipy.special.log_ndtr(mean * inverse_sd), 0.0)
        return jnp.sum(log_scale - 0.5 * z * z, axis=-1)

    def values(self, hyper: Floats) -> Floats:
        """Means, SDs and correlations from (..., free numbers)."""
        end = self.means + self.sds
        pairs = hyper[..., end:] if self.lkj is None else correlation.correlations(hyper[..., end:], self.size)
        return np.concatenate([self.warp(hyper[..., :end])[0], pairs], axis=-1)

    def free(self, values: Floats) -> Floats:
        """The inverse of `values`."""
        end = self.means + self.sds
        pairs = values[..., end:] if self.lkj is None else correlation.free_numbers(values[..., end:], self.size)
        return np.concatenate([self.warp.inverse(values[..., :end]), pairs], axis=-1)


def _solve_lower(triangle: Array, right: Array) -> Array:
    return jax.lax.linalg.triangular_solve(triangle, right, left_side=True, lower=True, unit_diagonal=True)


Population = Pooled | Unpooled


def population_of(design: PopulationDesign, sd_widths: Floats | None = None) -> Population:
    """An SD is sampled on a log scale below its entry in `sd_widths`, and on its own scale above."""
    centre, spread = np.array([prior.bulk for prior in design.mean_priors]).T
    if not design.pooled:
        return Unpooled(PriorTable.of(design.mean_priors), Gaussian(centre[None], 1 / spread[None]))
    subjects, size, means = design.mean_matrix.shape
    priors = design.mean_priors + design.sd_priors
    widths = np.array([prior.bulk[1] for prior in design.sd_priors]) if sd_widths is None else sd_widths
    plain = means == size and np.allclose(design.mean_matrix, np.eye(size))
    family = design.sd_index[0] - design.sd_index[0].min()
    families = int(family.max()) + 1
    groups = len(design.sds) // families
    return Pooled(
        priors=PriorTable.of(priors),
        warp=Warp.between(*prior_bounds(priors), np.concatenate([spread / 10, widths])),
        mean_matrix=None if plain else design.mean_matrix,
        least_squares=None if plain else np.linalg.pinv(design.mean_matrix.reshape(subjects * size, means)),
        groups=np.eye(groups)[design.sd_index[:, 0] // families] if groups > 1 else None,
        families=np.eye(families)[:, family] if families < size else None,
        positive=design.positive if design.positive.any() else None,
        size=size,
        means=means,
        sds=len(design.sds),
        lkj=design.lkj,
    )
