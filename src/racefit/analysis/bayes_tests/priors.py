"""The default priors of Rouder and colleagues (2009, 2012): effects are normal with variance g, in units of the
residual variance, and g is inverse gamma(1/2, scale²/2), which makes the effects Cauchy."""

import math

import numpy as np

from racefit.data.labels import Floats
from racefit.errors import InputError

T_SCALE = math.sqrt(0.5)
FIXED_SCALE = 0.5
RANDOM_SCALE = 1.0
SCALE_LIMITS = (0.05, 20.0)
LOG_G_LIMITS = (-14.0, 50.0)
"""Outside these, no allowed prior has mass that matters."""


def log_prior(log_g: Floats, scale: float | Floats) -> Floats:
    """The log density of log g."""
    return np.asarray(np.log(scale) - 0.5 * (math.log(2 * math.pi) + log_g + scale**2 * np.exp(-log_g)))


def check_scale(scale: float) -> None:
    if not SCALE_LIMITS[0] <= scale <= SCALE_LIMITS[1]:
        raise InputError(f"The prior's scale is {scale:g}. Give one from {SCALE_LIMITS[0]:g} to {SCALE_LIMITS[1]:g}.")
