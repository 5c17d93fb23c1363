"""Coordinates in which each subject's posterior is close to a standard normal, whatever the population is.

A Gaussian stands in for the subject's likelihood, with Hessian H and linear term h. Given the population's mean m and
precision P, let L L' = H + P and U = inv(L'). The subject is then at U (U'(h + P m) + z). The stand-in only shapes
proposals: acceptance uses the real likelihood.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from racefit.inference.population import Gaussian
from racefit.inference.warp import Warp
from racefit.models.race import Floats

LARGEST_LAPACK_CALL = 190_000
"""Matrices times the cube of their size."""


class StandIn(NamedTuple):
    hessian: Any
    linear: Any


class Evidence(NamedTuple):
    """What a subject's data say of each coefficient on its own: a precision, and that times a mean."""

    precision: Any
    linear: Any

    @classmethod
    def of(cls, stand_in: StandIn, warp: Warp, gaussian: Gaussian, position: Floats) -> "Evidence":
        """From the posterior around `position`, less the population's part in it."""
        coefficients, log_slope = warp(position)
        slope = np.exp(log_slope)
        total = add_precision(stand_in.hessian, gaussian._replace(inverse_sd=gaussian.inverse_sd * slope).precision)
        prior = gaussian.inverse_sd**2
        precision = np.maximum(
            1 / (np.diagonal(np.linalg.inv(total), axis1=1, axis2=2) * slope**2) - prior, prior / 100
        )
        return cls(precision, (precision + prior) * coefficients - prior * gaussian.mean)


def straightened(gaussian: Gaussian, warp: Warp, evidence: Evidence) -> Gaussian:
    """The population as a Gaussian in positions, from the warp's tangent where the subject is likely to be.

    As an SD shrinks, that place becomes the population's mean, so the funnel goes despite the warp.
    """
    if warp.lower is None and warp.upper is None:
        return gaussian
    prior = gaussian.inverse_sd**2
    variance = 1 / (prior + evidence.precision)
    likely = warp.keep_inside((prior * gaussian.mean + evidence.linear) * variance, variance / 8)
    position, slope = warp.inverse_and_slope(likely)
    return Gaussian(position + (gaussian.mean - likely) / slope, gaussian.inverse_sd * slope, gaussian.whitener)


def times(matrices: Any, vectors: Any) -> Any:
    return (matrices * vectors[..., None, :]).sum(axis=-1)


def transposed_times(matrices: Any, vectors: Any) -> Any:
    return (matrices * vectors[..., :, None]).sum(axis=-2)


def add_precision(hessian: Any, precision: Any) -> Any:
    return hessian + (precision if precision.ndim == 3 else precision[:, None] * np.eye(precision.shape[-1]))


def _inverse_factor(matrices: Array) -> Array:
    lower = lax.linalg.cholesky(matrices, symmetrize_input=False)
    identity = jnp.broadcast_to(np.eye(lower.shape[-1]), lower.shape)
    return lax.linalg.triangular_solve(lower, identity, left_side=True, lower=True).mT


def _factor(matrices: Array) -> Array:
    """U, in batches too small for jaxlib 0.10 to hand to its thread pool, where two chains deadlock."""
    subjects, size, _ = matrices.shape
    batches = -(-subjects // max(LARGEST_LAPACK_CALL // size**3, 1))
    if batches == 1:
        return _inverse_factor(matrices)
    padded = jnp.pad(matrices, ((0, -subjects % batches), (0, 0), (0, 0)), mode="edge")
    return lax.map(_inverse_factor, padded.reshape(batches, -1, size, size)).reshape(-1, size, size)[:subjects]  # type: ignore[no-any-return]


def frame_of(stand_in: StandIn, gaussian: Gaussian, position: Array) -> tuple[Array, Array]:
    """U, and the z of `position`."""
    total = add_precision(stand_in.hessian, gaussian.precision)
    upper, pull = _factor(total), stand_in.linear + gaussian.times_precision(gaussian.mean)
    return upper, transposed_times(upper, times(total, position) - pull)


def _forward(precision: Array, pull: Array, z: Array, upper: Array, wanted: Array) -> tuple[tuple[Array, Array], Any]:
    whitened = transposed_times(upper, pull)
    log_volume = jnp.log(jnp.diagonal(upper, axis1=1, axis2=2)).sum()
    return (times(upper, whitened + z), log_volume), (precision, whitened, z, upper, wanted)


def _backward(saved: Any, cotangents: tuple[Array, Array]) -> tuple[Array, Array, Array, None, None]:
    """By hand, because differentiating the factorisation costs several times as much as doing it."""
    (precision, whitened, z, upper, wanted), (of_position, of_volume) = saved, cotangents
    of_z = transposed_times(upper, of_position)

    def of_population() -> tuple[Array, Array]:
        of_pull, centre, size = times(upper, of_z), times(upper, whitened), z.shape[-1]
        running_sum = np.triu(np.ones((size, size))) - np.eye(size) / 2
        inner = ((upper * of_z[:, None]) @ running_sum) * z[:, None] + of_volume / 2 * upper
        if precision.ndim == 2:
            of_precision = -(inner * upper).sum(axis=-1) - of_pull * centre
        else:
            of_precision = -inner @ upper.mT - of_pull[:, :, None] * centre[:, None]
        return of_precision.sum(axis=0, keepdims=True) if len(precision) == 1 else of_precision, of_pull

    of_precision, of_pull = lax.cond(wanted, of_population, lambda: (jnp.zeros_like(precision), jnp.zeros_like(z)))
    return of_precision, of_pull, of_z, None, None


@jax.custom_vjp
def _place(precision: Array, pull: Array, z: Array, upper: Array, wanted: Array) -> tuple[Array, Array]:
    return _forward(precision, pull, z, upper, wanted)[0]


_place.defvjp(_forward, _backward)


def place(stand_in: StandIn, gaussian: Gaussian, z: Array, old: Array, changed: Array, wanted: Array) -> Any:
    """Every subject's position, and the log of the volume that their frames give a unit cube of z.

    The `old` U serves unless the population has `changed`. The gradient in the population is right only if `wanted`.
    """
    precision = gaussian.precision
    upper = lax.cond(
        changed,
        lambda fixed: _factor(add_precision(stand_in.hessian, fixed)),
        lambda _: old,
        lax.stop_gradient(precision),
    )
    return _place(precision, stand_in.linear + gaussian.times_precision(gaussian.mean), z, upper, wanted)
