"""Between the natural scale and the unbounded link scale, for NumPy arrays and JAX arrays alike."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from racefit.models.race import LinkName

# tanh rounds to 1 beyond 19, where a correlated density is undefined.
LARGEST_CORRELATION = 1 - 1e-15


def _module(x: Any) -> Any:
    return jnp if isinstance(x, jax.Array) else np


def _logistic(x: Any) -> Any:
    return jax.lax.logistic(x) if isinstance(x, jax.Array) else np.exp(-np.logaddexp(0.0, -x))


def _logit(p: Any) -> Any:
    return _module(p).log(p) - _module(p).log1p(-p)


def to_natural(link: LinkName, x: Any) -> Any:
    """For "ordered", axis 0 holds the thresholds: entry k is the logit of d_k / d_{k+1}, and d_K is 1."""
    xp = _module(x)
    x = xp.asarray(x, dtype=float)
    match link:
        case "identity":
            return x
        case "log":
            return xp.exp(x)
        case "logit":
            return _logistic(x)
        case "atanh":
            return LARGEST_CORRELATION * xp.tanh(x)
        case "ordered":
            # Spelt out, because XLA makes a slow windowed reduction of cumprod.
            thresholds = list(_logistic(x))
            for k in reversed(range(len(thresholds) - 1)):
                thresholds[k] = thresholds[k] * thresholds[k + 1]
            return xp.stack(thresholds) if thresholds else x


def to_link(link: LinkName, x: Any) -> Any:
    """The inverse of `to_natural`."""
    xp = _module(x)
    x = xp.asarray(x, dtype=float)
    match link:
        case "identity":
            return x
        case "log":
            return xp.log(x)
        case "logit":
            return _logit(x)
        case "atanh":
            return xp.arctanh(x)
        case "ordered":
            return _logit(x / xp.concatenate([x[1:], xp.ones_like(x[:1])]))
