"""A map from the whole line to an interval that is the identity except close to the bounds."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from racefit.models.logarithm import log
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

    def _sides(self) -> list[tuple[Bound, int]]:
        return [(bound, side) for bound, side in ((self.lower, 1), (self.upper, -1)) if bound is not None]

    def inverse_and_slope(self, value: Any) -> tuple[Any, Any]:
        """The free values, and the warp's slope there. Values on or beyond a bound are taken as just inside it."""
        xp, free, slope = array_module(value), value, 1.0
        for bound, side in self._sides():
            gap = xp.maximum(side * (value - bound.at) / self.width, 1e-12)
            share = xp.where(bound.present, -xp.expm1(-gap), 1.0)
            shift = xp.where(bound.present, bound.at + side * gap * self.width - value, 0.0)
            free, slope = free + shift + side * self.width * (np.log if xp is np else log)(share), slope * share
        if self.tangent is not None:
            return (free - self.tangent[0]) / self.tangent[1], slope * self.tangent[1]
        return free, slope

    def inverse(self, value: Floats) -> Floats:
        free: Floats = self.inverse_and_slope(value)[0]
        return free

    def keep_inside(self, centre: Any, variance: Any) -> Any:
        """Roughly the mean of a normal distribution cut to the bounds."""
        for bound, side in self._sides():
            gap = side * (centre - bound.at)
            push = ((gap * gap + 4 * variance) ** 0.5 - gap) / 2
            centre = centre + bound.present * side * push
        return centre

    def flat_at(self, free: Floats) -> "Warp":
        """The same curve, moved and stretched so that it touches the identity at the image of `free`."""
        value, log_slope = self(free)
        stretch = np.exp(-log_slope) * np.ones_like(free)
        return self._replace(tangent=(free - stretch * value, stretch), log_squeeze=self.log_squeeze + np.log(stretch))
