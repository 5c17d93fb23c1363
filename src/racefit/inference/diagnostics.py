"""Rank-normalised R-hat and effective sample sizes (Vehtari et al., 2021), for thousands of quantities at once.

They equal ArviZ's, which the tests check. ArviZ takes one quantity at a time, too slow for a stopping rule.
"""

from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from racefit.models.race import Floats

NUMBERS_AT_ONCE = 200_000


@lru_cache(maxsize=4)
def _normal_scores(count: int) -> Floats:
    """Entry j is the score of the rank j / 2 + 1, so that ties have theirs too."""
    return np.array(list(map(NormalDist().inv_cdf, (np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))))


def _rank_normalise(values: Floats) -> tuple[Floats, Floats]:
    """Each row's normal scores, and the row sorted."""
    count = values.shape[1]
    order = np.argsort(values, axis=1)
    order += count * np.arange(len(values))[:, None]
    ordered = values.ravel()[order]
    opens = np.ones(values.shape, bool)
    opens[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.flatnonzero(opens)
    ties = np.diff(first, append=values.size)
    scores = np.empty(values.size)
    scores[order.ravel()] = _normal_scores(count)[2 * (first % count) + ties - 1].repeat(ties)
    return scores.reshape(values.shape), ordered


def _r_hat(chains: Floats) -> Floats:
    draws = chains.shape[2]
    between = chains.mean(axis=2).var(axis=1, ddof=1) / chains.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(between + (draws - 1) / draws)  # type: ignore[no-any-return]


def _ess(chains: Floats) -> Floats:
    """By Geyer's initial monotone sequence."""
    quantities, count, draws = chains.shape
    means = chains.mean(axis=2)
    length = min(factor << max(-(-2 * draws // factor) - 1, 1).bit_length() for factor in (1, 3, 5))
    spectrum = np.fft.rfft((chains - means[..., None]), length)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), length)[:, :draws] / draws
    within = covariance[:, :1] * draws / (draws - 1)
    correlation = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True))
    correlation[:, 0] = 1
    pairs = correlation[:, : 2 * max((draws - 1) // 2, 1)].reshape(quantities, -1, 2)
    sums = pairs.sum(axis=2)
    ends = sums <= 0
    ends[:, -1] = True
    end, each = ends.argmax(axis=1), np.arange(quantities)
    total = np.sum(np.minimum.accumulate(sums, axis=1) * (np.arange(sums.shape[1]) < end[:, None]), axis=1)
    last = np.where(sums[each, end] < 0, np.maximum(pairs[each, end, 0], 0), pairs[each, end, 0])
    return count * draws / np.maximum(2 * total - 1 + last, 1 / np.log10(count * draws))  # type: ignore[no-any-return]


def _split(draws: Floats) -> Floats:
    half = draws.shape[2] // 2
    return np.concatenate([draws[:, :, :half], draws[:, :, -half:]], axis=1)


def _bulk(draws: Floats) -> Floats:
    split = _split(draws)
    flat = split.reshape(len(split), -1)
    scores, ordered = _rank_normalise(flat)
    median = ordered[:, flat.shape[1] // 2 - 1 : flat.shape[1] // 2 + 1].mean(axis=1, keepdims=True)
    folded, _ = _rank_normalise(np.abs(flat - median))
    r_hat = np.maximum(_r_hat(scores.reshape(split.shape)), _r_hat(folded.reshape(split.shape)))
    return np.stack([_ess(scores.reshape(split.shape)), r_hat])


def _tail(draws: Floats) -> Floats:
    cuts = np.quantile(np.sort(draws.reshape(len(draws), -1)), [0.05, 0.95], axis=1)
    split = _split(draws)
    return np.minimum(*(_ess((split <= cut[:, None, None]).astype(float)) for cut in cuts))


def _in_parts(function: Callable[[Floats], Floats], draws: Floats) -> Floats:
    step = max(NUMBERS_AT_ONCE // (draws.shape[0] * draws.shape[1]), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        parts = [
            function(np.ascontiguousarray(draws[..., first : first + step].transpose(2, 0, 1)))
            for first in range(0, draws.shape[2], step)
        ]
    return np.concatenate(parts, axis=-1)


def bulk_ess_and_r_hat(draws: Floats) -> Floats:
    """2 x quantity, for draws of shape chain x draw x quantity. One that never moved gets NaN."""
    return _in_parts(_bulk, draws)


def tail_ess(draws: Floats) -> Floats:
    return _in_parts(_tail, draws)
