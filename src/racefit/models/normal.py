"""Integrals of the normal density that keep their relative accuracy in the tails and over narrow intervals.

Two devices do this without branches. Everything is measured in units of the density's peak over the range in
question, so nothing underflows. And where differences would cancel, the density is interpolated by a cubic instead.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from racefit.models.logarithm import log
from racefit.models.partials import WithPartials, with_partials

ROOT_2PI = math.sqrt(2 * math.pi)
LOG_ROOT_2PI = math.log(ROOT_2PI)
# Keeps a width of zero, and its square, away from divisions.
TINY = 1e-100
# Tails are split here, not at 0: compiled code may round one z in two ways, and round inputs often give z near 0.
SPLIT = 2.718e-9
# Below this change in the log density across an interval, interpolation is more accurate (1e-11) than subtraction.
NARROW = 0.01

# The Mills ratio on [0, inf) as a ratio of monic polynomials, by least squares; relative error under 5e-16.
_NUMERATOR = (
    25.397203229363072, 318.9746716074126, 2552.7835467273285, 14211.723363970625, 56812.043960512776,
    162941.78556847855, 324325.00277550315, 409978.5825327266, 255412.53268391162,
)  # fmt: skip
_DENOMINATOR = (
    25.397203229362383, 319.97467160775346, 2578.1807498988987, 14528.698040491561, 59314.032851907454,
    176525.56790433117, 376285.2556033746, 547616.0889590657, 489716.2496797513, 203789.7164640504,
)  # fmt: skip


def _monic(coefficients: Sequence[float], x: Array) -> Array:
    result = x + coefficients[0]
    for coefficient in coefficients[1:]:
        result = result * x + coefficient
    return result


def mills(x: Array) -> Array:
    """Φ(-x) / φ(x), for x >= 0."""
    x = jnp.minimum(x, 1e12)
    return _monic(_NUMERATOR, x) / _monic(_DENOMINATOR, x)


def log_phi(z: Array) -> Array:
    return -0.5 * z * z - LOG_ROOT_2PI


class Point(NamedTuple):
    """The normal distribution at z, in units of the density at a `peak` that is at least as near to 0."""

    z: Array
    density: Array
    mills: Array
    """The Mills ratio of |z|."""

    @classmethod
    def at(cls, z: Array, peak: Array) -> "Point":
        density = jnp.exp(jnp.minimum(0.5 * (peak - z) * (peak + z), 1.0))
        return cls(z, density, mills(jnp.where(z > SPLIT, z, -z)))

    def take(self, index: int) -> "Point":
        return Point(self.z[index], self.density[index], self.mills[index])

    @property
    def tail(self) -> Array:
        """Φ(z) on the left, and Φ(z) - 1 on the right."""
        return jnp.where(self.z > SPLIT, -self.mills, self.mills) * self.density

    @property
    def cdf(self) -> Array:
        """Φ(z), if the peak is that of all that lies below z."""
        return self.tail + jnp.where(self.z > SPLIT, ROOT_2PI, 0.0)

    @property
    def tail_area(self) -> Array:
        """The integral of `tail`, from the nearer infinity."""
        x = jnp.where(self.z > SPLIT, self.z, -self.z)
        return jnp.where(x > 1e4, self.mills * self.mills, 1 - x * self.mills) * self.density


def peak_of(lo: Any, hi: Any) -> Array:
    """Where on [lo, hi] the density is highest."""
    return jnp.where(lo > 0, lo, jnp.where(hi < 0, hi, 0.0))


def log_of(scaled: Array, peak: Array) -> Array:
    return log(scaled) + log_phi(peak)


def positive(scaled: Any) -> Array:
    """Keep the sign of a quantity in units of the peak, which rounding can lose at a million SDs from the mean."""
    return jnp.maximum(scaled, TINY)


class Interval(NamedTuple):
    """From a to c, with the width given apart so that a narrow one keeps its digits. u runs from 0 at a to 1 at c."""

    a: Point
    c: Point
    width: Array

    @property
    def narrow(self) -> Array:
        return self.width * jnp.maximum(jnp.abs(self.a.z), 1.0) < NARROW

    @property
    def _middle(self) -> Array:
        return jnp.where((self.a.z <= SPLIT) & (self.c.z > SPLIT), ROOT_2PI, 0.0)

    @property
    def _slopes(self) -> tuple[Array, Array]:
        return -self.a.z * self.a.density, -self.c.z * self.c.density

    def probability(self) -> Array:
        (a, c, h), (da, dc) = self, self._slopes
        interpolated = h * (0.5 * (a.density + c.density) + h * (da - dc) / 12)
        return jnp.where(self.narrow, interpolated, c.tail - a.tail + self._middle)

    def ramps(self) -> tuple[Array, Array]:
        """The means of (1 - u) φ and of u φ."""
        (a, c, h), (da, dc) = self, self._slopes
        narrow, change = self.narrow, c.tail_area - a.tail_area
        falling = jnp.where(
            narrow,
            0.35 * a.density + 0.15 * c.density + h * (da / 20 - dc / 30),
            change - h * a.tail + self._middle * c.z,
        )
        rising = jnp.where(
            narrow,
            0.15 * a.density + 0.35 * c.density + h * (da / 30 - dc / 20),
            h * c.tail - change - self._middle * a.z,
        )
        # XLA computes a quotient once, but repeats sums and products in everything that uses them.
        divisor = jnp.where(narrow, 1.0, h * h)
        return falling / divisor, rising / divisor

    def slopes(self, falling: Array, rising: Array) -> tuple[Array, Array, Array]:
        """The means of φ', u φ' and u² φ', given the `ramps`."""
        (a, c, h), (da, dc) = self, self._slopes
        per_width = 1 / jnp.maximum(h, 1e-30)
        mean = -(a.z * falling + c.z * rising)
        first = jnp.where(self.narrow, 0.5 * mean + (dc - da) / 12, (c.density - falling - rising) * per_width)
        second = jnp.where(self.narrow, 0.3 * mean - da / 15 + dc / 10, (c.density - 2 * rising) * per_width)
        return mean, first, second


@with_partials
def log_cdf(z: Array) -> WithPartials:
    """log Φ(z)."""
    peak = jnp.where(z < 0, z, 0.0)
    point = Point.at(z, peak)
    return log_of(point.cdf, peak), (point.density / point.cdf,)


@with_partials
def log_interval(top: Array, width: Array) -> WithPartials:
    """log(Φ(top) - Φ(top - width))."""
    peak = peak_of(top - width, top)
    a, c = Point.at(top - width, peak), Point.at(top, peak)
    interval = Interval(a, c, width)
    probability = positive(interval.probability())
    rise = jnp.where(width < 1e-7, -top * probability, c.density - a.density)
    return log_of(probability, peak), (rise / probability, a.density / probability)


class Polyline(NamedTuple):
    """A weight that runs straight between the given heights at ascending knots, and is 0 outside them."""

    knots: Sequence[Any]
    heights: Sequence[Any]


def log_expectation(weight: Polyline, mean: Array, per_sd: Array) -> Array:
    """The log of a weight's expectation over a normal distribution with the given mean and 1 / SD."""
    return _log_expectation(mean, per_sd, *weight.knots, *weight.heights)


@with_partials
def _log_expectation(mean: Array, per_sd: Array, *polyline: Array) -> WithPartials:
    knots, heights = polyline[: len(polyline) // 2], polyline[len(polyline) // 2 :]
    offsets = [knot - mean for knot in knots]
    peak = peak_of(offsets[0] * per_sd, offsets[-1] * per_sd)
    points = [Point.at(offset * per_sd, peak) for offset in offsets]
    by_z: list[Any] = [-heights[0] * points[0].density, *[0.0] * (len(knots) - 2), heights[-1] * points[-1].density]
    by_height: list[Any] = [0.0] * len(knots)
    for i in range(len(knots) - 1):
        width = (knots[i + 1] - knots[i]) * per_sd
        for end, ramp in enumerate(Interval(points[i], points[i + 1], width).ramps(), start=i):
            by_height[end] += width * ramp
            by_z[end] += (heights[i] - heights[i + 1]) * ramp
    total = positive(sum(height * share for height, share in zip(heights, by_height, strict=True)))
    inverse = 1 / total
    by_scale = sum(offset * slope for offset, slope in zip(offsets, by_z, strict=True))
    partials = (-sum(by_z) * per_sd, by_scale, *(slope * per_sd for slope in by_z), *by_height)
    return log_of(total, peak), [partial * inverse for partial in partials]
