"""What a sampler sees: a likelihood for each subject and a population. It knows nothing of races."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from racefit.inference.compiler import compiled
from racefit.inference.population import Gaussian, Population
from racefit.inference.warp import Warp


class Target(NamedTuple):
    likelihood: Callable[[Array], Array]
    """A pytree that maps coefficients (subject x coefficient) to each subject's log likelihood."""
    warp: Warp
    """From a subject's free position to its coefficients."""
    population: Population

    def log_population(self, gaussian: Gaussian, position: Array) -> Array:
        """Each subject's log density of `position`, given the population."""
        coefficients, log_slope = self.warp(position)
        return self.population.log_density(gaussian, coefficients) + jnp.sum(log_slope, axis=-1)


def with_gradient(function: Callable[[Any], Array], at: Any) -> tuple[Array, Any]:
    """Each subject's value, and the gradient of their sum."""

    def total(at: Any) -> tuple[Array, Array]:
        values = function(at)
        return values.sum(), values

    gradient, values = jax.grad(total, has_aux=True)(at)
    return values, gradient


@jax.jit
def likelihood_and_gradient(likelihood: Callable[[Array], Array], coefficients: Array) -> tuple[Array, Array]:
    """Jitted so that it is traced only once, however many programs hold it."""
    return with_gradient(likelihood, coefficients)


evaluate_likelihood = compiled(lambda likelihood, coefficients: likelihood_and_gradient(likelihood, coefficients))
