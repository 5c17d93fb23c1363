"""A logarithm that vectorises. XLA calls the C library once per double, which costs as much as a whole density."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_MANTISSA_BITS = 52
_BITS_OF_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.int64)


@jax.custom_jvp
@jax.jit
def _log(x: Any) -> Array:
    """To within 3 units in the last place: x = m 2^e with m near 1, and log m = 2 atanh((m - 1) / (m + 1))."""
    x = jnp.asarray(x, float)
    bits = lax.bitcast_convert_type(x, np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> _MANTISSA_BITS
    mantissa = lax.bitcast_convert_type(bits - (exponent << _MANTISSA_BITS), np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    square, series = ratio * ratio, jnp.asarray(2 / 19)
    for power in range(17, 0, -2):
        series = series * square + 2 / power
    result = exponent.astype(float) * math.log(2) + ratio * series
    return jnp.where(x > 0, jnp.where(x < jnp.inf, result, x), jnp.where(x == 0, -jnp.inf, jnp.nan))


_log.defjvps(lambda tangent, _, x: tangent / x)
log: Callable[[Any], Array] = _log
