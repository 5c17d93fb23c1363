"""Non-decision time: a fixed t0, or uniform from t0 to t0 + st0.

With st0, a function of decision time is averaged from t - st0 to t. The variable of integration is y = log(t / x),
in which the abrupt rise of a race's density is smooth.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from racefit.models.logarithm import log
from racefit.models.quadrature import RULES, log_mean, zoom
from racefit.models.race import EXACT_ORDER, Parameter, Values

T0 = Parameter(
    "t0",
    "non-decision time (its lower edge, with st0)",
    per_accumulator=False,
    mean="normal(-1.3, 1)",
    effect="normal(0, 0.5)",
    unit="s",
)
ST0 = Parameter(
    "st0",
    "range of the non-decision time",
    default=0.0,
    per_accumulator=False,
    mean="normal(-2.3, 1)",
    effect="normal(0, 0.5)",
    unit="s",
)

OfTime = Callable[[Array], Array]
Onset = Callable[[Array, float], Array | None]

# No race is taken to end before this share of the time in question.
EARLIEST_SHARE = 1e-7
SMALLEST_ST0 = 1e-14


def _decision_time(rt: Array, values: Values) -> tuple[Array, Array]:
    """The time since t0 (a harmless stand-in where there is none), and where there is some."""
    started = rt > values["t0"]
    return jnp.where(started, rt - values["t0"], 1.0), started


def _reach(t: Array, st0: Array, earliest: Array | None) -> Array:
    """How far back from t to integrate, as a share of t: through st0, or to the onset of the race if that is nearer."""
    share = EARLIEST_SHARE if earliest is None else lax.stop_gradient(earliest / t)
    return jnp.minimum(st0 / t, 1 - jnp.clip(share, EARLIEST_SHARE, 1 - 1e-12))


def _in_log_time(log_f: OfTime, t: Array) -> OfTime:
    return lambda y: log_f(t * jnp.exp(-y)) - y


def delay_density(log_density: OfTime, onset: Onset, rt: Array, values: Values, order: int) -> Array:
    """The log density of response times, from that of decision times."""
    t, started = _decision_time(rt, values)
    if "st0" not in values:
        return jnp.where(started, log_density(t), -jnp.inf)
    rule, st0, integrand = RULES[order], jnp.maximum(values["st0"], SMALLEST_ST0), _in_log_time(log_density, t)
    earliest = onset(t, rule.depth)
    # An onset knows each accumulator alone. The finest rule searches the joint density, to be right in any tail.
    search = earliest is None or order == EXACT_ORDER
    lo, hi = jnp.zeros(()), -jnp.log1p(-_reach(t, st0, None if search else earliest))
    if search:
        lo, found = zoom(integrand, hi, rule.depth)
        hi = jnp.minimum(hi, found)
    mean = log_mean(integrand, lo, hi, rule.wide_points if earliest is None else rule.points)
    return jnp.where(started, mean + log((hi - lo) * t / st0), -jnp.inf)


def delay_survivor(log_survivor: OfTime, onset: Onset, rt: Array, values: Values, order: int) -> Array:
    """The log survivor of response times, from that of decision times."""
    t, started = _decision_time(rt, values)
    if "st0" not in values:
        return jnp.where(started, log_survivor(t), 0.0)
    rule, st0 = RULES[order], jnp.maximum(values["st0"], SMALLEST_ST0)
    earliest = onset(t, rule.depth)
    reach = _reach(t, st0, earliest)
    span = -jnp.log1p(-reach)
    points = RULES[-1].wide_points if earliest is None else rule.wide_points
    running = log_mean(_in_log_time(log_survivor, t), 0.0, span, points) + log(span * t / st0)
    # The rest of the window lies before the race's onset, where the survivor is 1.
    waiting = 1 - reach * t / st0
    waits = waiting > 1e-12
    either = log(jnp.where(waits, waiting, 1.0) + jnp.exp(running))
    return jnp.where(started, jnp.where(waits, either, running), 0.0)
