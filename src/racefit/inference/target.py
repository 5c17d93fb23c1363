"""What a sampler sees: a likelihood for each subject and a population. It knows nothing of races."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax import Array

from racefit.inference.compiler import compiled
from racefit.inference.population import Population
from racefit.inference.warp import Warp


class Target(NamedTuple):
    likelihood: Callable[[Array], Array]
    """A pytree that maps coefficients (subject x coefficient) to each subject's log likelihood."""
    warp: Warp
    """From a subject's free position to its coefficients."""
    population: Population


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
