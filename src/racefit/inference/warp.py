"""A map from the whole line to an interval that is the identity except close to the bounds."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from racefit.models.race import Floats


def array_module(*arrays: Any) -> Any:
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np


class Bound(NamedTuple):
    at: Any
    """Zero where there is none."""
    present: Any


class Warp(NamedTuple):
    """Beyond a bound it closes in exponentially, at the scale `width`. A log link would bend the whole range."""

    lower: Bound | None
    upper: Bound | None
    width: Any
    log_squeeze: Any
    """The constant part of the log slope."""
    tangent: tuple[Any, Any] | None = None
    """A shift and a stretch of the free values, applied first."""

    @classmethod
    def between(cls, lower: Floats, upper: Floats, width: Floats) -> "Warp":
        bounds = [
            Bound(np.where(np.isfinite(at), at, 0.0), np.isfinite(at)) if np.isfinite(at).any() else None
            for at in (lower, upper)
        ]
        return cls(bounds[0], bounds[1], width, np.log(-np.expm1((lower - upper) / width)))

    def __call__(self, free: Any) -> tuple[Any, Any]:
        """The bounded values, and the log of each one's slope."""
        free = free if self.tangent is None else self.tangent[0] + self.tangent[1] * free
        xp, value, log_slope = array_module(free, self.width), free, self.log_squeeze
        if self.lower is not None:
            above = (free - self.lower.at) / self.width
            soft = xp.logaddexp(above, 0.0)
            value = xp.where(self.lower.present, self.lower.at + self.width * soft, value)
            log_slope = log_slope + xp.where(self.lower.present, above - soft, 0.0)
        if self.upper is not None:
            soft = xp.where(self.upper.present, xp.logaddexp((free - self.upper.at) / self.width, 0.0), 0.0)
            value, log_slope = value - self.width * soft, log_slope - soft
        return value, log_slope

    def inverse(self, value: Floats) -> Floats:
        """Values on or beyond a bound are taken as just inside it."""
        free, inside = value, value
        for bound, side in ((self.lower, 1), (self.upper, -1)):
            if bound is not None:
                gap = np.maximum(side * (inside - bound.at) / self.width, 1e-12)
                shift = side * np.log(-np.expm1(-gap)) * self.width + (bound.at + side * gap * self.width - inside)
                free = free + np.where(bound.present, shift, 0.0)
        return free if self.tangent is None else (free - self.tangent[0]) / self.tangent[1]

    def flat_at(self, free: Floats) -> "Warp":
        """The same curve, moved and stretched so that it touches the identity at the image of `free`."""
        value, log_slope = self(free)
        stretch = np.exp(-log_slope) * np.ones_like(free)
        return self._replace(tangent=(free - stretch * value, stretch), log_squeeze=self.log_squeeze + np.log(stretch))
