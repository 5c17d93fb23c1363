"""One linear ballistic accumulator, with evidence measured in SDs of its drift rate."""

from functools import cache
from typing import Any

import jax.numpy as jnp
from jax import Array

from racefit.models.normal import Interval, Point, log_of, peak_of, positive
from racefit.models.partials import WithPartials, with_partials


def log_term(per_t: Array, v: Array, A: Array, B: Array, wins: Any, truncated: bool) -> Array:
    """An accumulator's log density at time 1 / `per_t` where it `wins`, and elsewhere its log survivor.

    The two share nearly all their work, so a whole race is one array operation.
    """
    result: Array = _log_term(truncated)(per_t, v, A, B, wins)
    return result


@cache
def _log_term(truncated: bool) -> Any:
    @with_partials
    def term(per_t: Array, v: Array, A: Array, B: Array, wins: Array) -> WithPartials:
        # To finish on time takes a rate between gap (from the highest start) and gap + width (from the lowest).
        gap, width = B * per_t, A * per_t
        slowest, fastest = gap - v, gap - v + width
        peak = peak_of(jnp.where(wins, slowest, -v if truncated else -jnp.inf), fastest)
        a = Point.at(slowest, peak)
        rates = Interval(a, Point.at(fastest, peak), width)
        falling, rising = rates.ramps()
        mean = falling + rising
        slope, first, second = rates.slopes(falling, rising)

        if truncated:
            zero = Point.at(-v, peak)
            too_slow, at_zero = Interval(zero, a, gap).probability(), zero.density
        else:
            too_slow, at_zero = a.cdf, jnp.zeros(())
        scaled = positive(jnp.where(wins, per_t * (gap * mean + width * rising), too_slow + width * falling))
        inverse = 1 / scaled
        by_shift = per_t * (gap * slope + width * first)
        by_v = jnp.where(wins, -by_shift, at_zero - mean) * inverse
        by_gap = jnp.where(wins, by_shift + per_t * mean, mean) * inverse
        by_width = jnp.where(wins, per_t * (rising + gap * first + width * second), rising) * inverse
        by_per_t = by_gap * B + by_width * A + jnp.where(wins, gap * mean + width * rising, 0.0) * inverse
        return log_of(scaled, peak), (by_per_t, by_v, by_width * per_t, by_gap * per_t, 0.0)

    return term
