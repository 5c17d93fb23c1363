"""The multiple-threshold LBA: two accumulators, with confidence from the loser's evidence."""

from dataclasses import replace

from jax import Array

from racefit.models.ballistic import log_term
from racefit.models.confidence import THRESHOLDS, trapezoid
from racefit.models.correlation import REYNOLDS
from racefit.models.lba import LBA, standardised
from racefit.models.normal import Polyline, log_cdf, log_expectation
from racefit.models.race import Context, Values


def weight_of_travel(A: Array, B: Array, band: tuple[Array, Array] | None) -> Polyline:
    """The chance, over start points, that an accumulator that has travelled a given distance stands in the band."""
    threshold = A + B
    if band is None:
        return Polyline((0.0, B, threshold), (1.0, 1.0, 0.0))
    return trapezoid(band[0] * threshold, band[1] * threshold, A)


def log_density(t: Array, values: Values, context: Context) -> Array:
    v, A, B = standardised(values)
    per_t = 1 / t
    loser = log_expectation(weight_of_travel(A[1], B[1], context.band), v[1] * t, per_t)
    return log_term(per_t, v[0], A[0], B[0], wins=True, truncated=False) + loser - log_cdf(v).sum(axis=0)


MTLBA = replace(
    LBA,
    name="mtlba",
    title="Multiple-threshold linear ballistic accumulator",
    parameters=(*LBA.parameters, THRESHOLDS),
    log_density=log_density,
    confidence=True,
    accumulators=2,
    maskable=False,
    untruncated=False,
    references=(
        "Reynolds, A., Garton, R., Kvam, P., Sauer, J., Osth, A. F., & Heathcote, A. (2021). A dynamic model of "
        "deciding not to choose. Journal of Experimental Psychology: General, 150, 42–66.",
        REYNOLDS,
        *LBA.references,
    ),
)
