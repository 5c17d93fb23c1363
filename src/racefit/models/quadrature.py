"""Quadrature in logs."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp


def log_mean(log_f: Callable[[Array], Array], rank: int, order: int) -> Array:
    """log of the integral of exp(log_f) over [0, 1]. `log_f` gets nodes along a new axis before `rank` others."""
    u, w = (x.reshape(-1, *[1] * rank) for x in np.polynomial.legendre.leggauss((6, 10, 16, 32, 64)[order]))
    return logsumexp(log_f(jnp.asarray((u + 1) / 2)) + np.log(w / 2), axis=0)
