"""The Bayes factor of a t statistic, by one-dimensional quadrature."""

import math

import numpy as np
from scipy.special import betaln, logsumexp, stdtr

from racefit.analysis.bayes_tests.priors import LOG_G_LIMITS, log_prior
from racefit.data.labels import Floats

STEP = 0.05


def _log_t_cdf(t: Floats, df: float) -> Floats:
    """Where the distribution function underflows, two terms of its tail series are exact to 1e-5."""
    probability = stdtr(df, t)
    far = probability < 1e-300
    result = np.log(np.where(far, 1.0, probability))
    squared = t[far] ** 2
    result[far] = (
        -(df - 1) / 2 * np.log1p(squared / df)
        - 0.5 * np.log(df * squared)
        - betaln(df / 2, 0.5)
        + np.log1p(-df / ((df + 2) * squared))
    )
    return np.asarray(result)


def t_log_bayes_factor(t: float, df: int, size: float, scale: float, sign: int) -> tuple[float, float]:
    """The log Bayes factor against no effect, and its relative error.

    `size` is n for one sample and n1 n2 / (n1 + n2) for two. `sign` is that of a one-sided effect, or 0.
    """
    log_g = np.arange(LOG_G_LIMITS[0], LOG_G_LIMITS[1] + math.log1p(t * t), STEP)
    signal = size * np.exp(log_g)
    residual = df + t * t / (1 + signal)
    terms = log_prior(log_g, scale) - 0.5 * np.log1p(signal) - (df + 1) / 2 * np.log(residual / (df + t * t))
    if sign:
        # Given g, the effect's posterior is a t distribution; the prior gave each side one half.
        terms += math.log(2) + _log_t_cdf(sign * t * np.sqrt(signal / (1 + signal) * (df + 1) / residual), df + 1)
    fine, coarse = (float(logsumexp(terms[::stride])) + math.log(stride * STEP) for stride in (1, 2))
    return fine, abs(math.expm1(coarse - fine))
