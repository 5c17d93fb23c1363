"""What races of any number of independent accumulators have in common."""

import jax.numpy as jnp
from jax import Array


def total(log_terms: Array, racing: Array | None, first: int = 0) -> Array:
    """The sum over those accumulators that race, where `log_terms` begins at accumulator `first`."""
    return (log_terms if racing is None else jnp.where(racing[first:], log_terms, 0.0)).sum(axis=0)
