"""Integrals of the normal density."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erfc


def log_phi(x: Array) -> Array:
    return -0.5 * x * x - 0.5 * float(np.log(2 * np.pi))


def cdf(x: Array) -> Array:
    return 0.5 * erfc(-x * 0.5**0.5)


def phi(x: Array) -> Array:
    return jnp.exp(log_phi(x))
