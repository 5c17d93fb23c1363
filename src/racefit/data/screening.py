"""Far-out fences for response times that no decision produced: anticipations, and pauses."""

import numpy as np

from racefit.data.labels import Floats, Indices

SLOW_IQRS = 6
FAST_IQRS = 3
LEAST_LOG_IQR = 0.1
"""A handful of trials, or a coarse clock, can have quartiles that all but coincide."""

TOO_FAST = "impossibly fast"
TOO_SLOW = "impossibly slow"


def slow_fence(rt: Floats) -> float:
    """Q3 + 6 IQR of log rt, in seconds. NaNs are ignored."""
    low, high = np.nanquantile(np.log(rt), [0.25, 0.75])
    return float(np.exp(high + SLOW_IQRS * max(high - low, LEAST_LOG_IQR)))


def fast_fence(rt: Floats) -> float:
    """Q3 + 3 IQR of 1/rt, in seconds, held to times at which people do no better than chance."""
    low, middle, high = np.nanquantile(1 / rt, [0.25, 0.5, 0.75])
    median = 1 / middle
    return float(np.clip(1 / (high + FAST_IQRS * (high - low)), min(0.15, 0.4 * median), max(0.25, median / 4)))


def subject_fences(rt: Floats, subject: Indices, subjects: int) -> tuple[Floats, Floats]:
    """Each subject's fast and slow fence: zero and infinity for one without response times."""
    fast, slow = np.zeros(subjects), np.full(subjects, np.inf)
    timed = np.flatnonzero(~np.isnan(rt))
    order = timed[np.argsort(subject[timed], kind="stable")]
    for at, times in enumerate(np.split(rt[order], np.searchsorted(subject[order], np.arange(1, subjects)))):
        if len(times):
            fast[at], slow[at] = fast_fence(times), slow_fence(times)
    return fast, slow
