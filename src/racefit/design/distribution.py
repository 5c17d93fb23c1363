"""A prior's density, distribution function and quantiles, without the half second that importing scipy.stats takes."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from racefit.models.race import Floats

if TYPE_CHECKING:
    from racefit.design.priors import Form


class Standard(NamedTuple):
    """A kernel before it is moved, stretched and cut."""

    log_kernel: Callable[[Any], Any]
    cdf: Callable[[Any], Any]
    ppf: Callable[[Any], Any]


def _standard(form: "Form") -> Standard:
    shape = form.shape
    match form.kernel:
        case "normal":
            return Standard(lambda z: -z * z / 2, special.ndtr, special.ndtri)
        case "t":
            return Standard(
                lambda z: -(shape + 1) / 2 * np.log1p(z * z / shape),
                partial(special.stdtr, shape),
                partial(special.stdtrit, shape),
            )
        case "gamma":
            return Standard(
                lambda z: special.xlogy(shape - 1, z) - z,
                partial(special.gammainc, shape),
                partial(special.gammaincinv, shape),
            )
        case "lognormal":
            return Standard(
                lambda z: -np.log(z) * (1 + np.log(z) / (2 * shape**2)),
                lambda z: special.ndtr(np.log(z) / shape),
                lambda chance: np.exp(shape * special.ndtri(chance)),
            )
        case "uniform":
            return Standard(np.zeros_like, np.asarray, np.asarray)


class Distribution:
    def __init__(self, form: "Form", log_constant: float) -> None:
        self._form, self._log_constant, self._standard = form, log_constant, _standard(form)
        # An upper tail is read from its mirror image, where small probabilities keep their digits.
        self._side = -1 if form.kernel in ("normal", "t") and form.lower >= form.location else 1
        self._start, self._end = self._uncut_cdf([form.lower, form.upper])

    def _score(self, x: ArrayLike) -> Any:
        form = self._form
        return (np.clip(np.asarray(x, float), form.lower, form.upper) - form.location) / form.scale

    def _uncut_cdf(self, x: ArrayLike) -> Any:
        with np.errstate(divide="ignore"):
            return self._standard.cdf(self._side * self._score(x))

    def pdf(self, x: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            density = np.exp(self._standard.log_kernel(self._score(x)) + self._log_constant)
        return np.where((x >= self._form.lower) & (x <= self._form.upper), density, 0.0)

    def cdf(self, x: ArrayLike) -> Floats:
        return np.asarray((self._uncut_cdf(x) - self._start) / (self._end - self._start))

    def ppf(self, chance: ArrayLike) -> Floats:
        form = self._form
        score = self._side * self._standard.ppf(self._start + np.asarray(chance) * (self._end - self._start))
        return np.asarray(np.clip(form.location + form.scale * score, form.lower, form.upper))
