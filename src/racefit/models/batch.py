"""Bringing times, parameters and masks of different shapes into line."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray


def with_rank(x: Any, lead: int, rank: int) -> Any:
    """Put axes of size 1 after the `lead` first, so that `rank` axes follow those."""
    return x.reshape(x.shape[:lead] + (1,) * (rank + lead - x.ndim) + x.shape[lead:])


@dataclass(frozen=True)
class Batch:
    """The shape that the trials share. An array's `lead` axes (thresholds, then accumulators) come before it."""

    shape: tuple[int, ...]
    accumulators: int
    leads: Mapping[str, int]

    def _front(self, x: Any, lead: int) -> tuple[int, ...]:
        return (*x.shape[: lead - 1], self.accumulators) if lead else ()

    def flat(self, x: Any, lead: int = 0) -> Array:
        """With all batch axes after the first merged, as XLA vectorises only along a long last axis."""
        array = with_rank(jnp.asarray(x), lead, len(self.shape))
        front, first, rest = self._front(array, lead), array.shape[lead : lead + 1], array.shape[lead + 1 :]
        if any(size != 1 for size in rest):
            rest = self.shape[1:]
        merged = (int(np.prod(rest)),) if rest else ()
        return jnp.broadcast_to(array, front + first + rest).reshape(front + first + merged)

    def flat_times(self, t: Any) -> Array:
        return self.flat(jnp.broadcast_to(jnp.asarray(t, float), self.shape))

    def flat_values(self, values: Mapping[str, Any]) -> dict[str, Array]:
        return {name: self.flat(jnp.asarray(value, float), self.leads[name]) for name, value in values.items()}

    def spread(self, x: Any, lead: int = 0) -> NDArray[Any]:
        """A NumPy view with the whole shape, from which a simulator can read how many draws to make."""
        array = with_rank(np.asarray(x), lead, len(self.shape))
        return np.broadcast_to(array, self._front(array, lead) + self.shape)

    def spread_values(self, values: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        return {name: self.spread(np.asarray(value, float), self.leads[name]) for name, value in values.items()}
