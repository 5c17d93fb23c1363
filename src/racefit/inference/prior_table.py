"""The log densities of many priors at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from racefit.design.priors import Kernel, Prior
from racefit.inference.compiler import static


def _log_kernel(kernel: Kernel, z: Array, shape: Array) -> Array:
    match kernel:
        case "normal":
            return -0.5 * z * z
        case "t":
            return -0.5 * (shape + 1) * jnp.log(1 + z * z / shape)
        case "gamma":
            return (shape - 1) * jnp.log(z) - z
        case "lognormal":
            return -0.5 * (jnp.log(z) / shape) ** 2 - jnp.log(z)
        case "uniform":
            return jnp.zeros_like(z)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PriorTable:
    kernel: Any
    """Index into `kernels`."""
    location: Any
    scale: Any
    shape: Any
    log_constant: Any
    kernels: tuple[Kernel, ...] = static()

    @classmethod
    def of(cls, priors: Sequence[Prior]) -> "PriorTable":
        forms = [prior.form for prior in priors]
        kernels = tuple(sorted({form.kernel for form in forms}))
        location, scale, shape = np.array([(form.location, form.scale, form.shape) for form in forms], float).T
        constants = np.array([prior.log_constant for prior in priors])
        return cls(np.array([kernels.index(form.kernel) for form in forms]), location, scale, shape, constants, kernels)

    def __call__(self, values: Array) -> Array:
        """The sum over the last axis, for values inside their supports."""
        z, total = (values - self.location) / self.scale, self.log_constant
        for number, kernel in enumerate(self.kernels):
            chosen = self.kernel == number
            total = total + jnp.where(chosen, _log_kernel(kernel, jnp.where(chosen, z, 1.0), self.shape), 0.0)
        return jnp.sum(total, axis=-1)
