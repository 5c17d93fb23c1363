"""Priors as people write them, such as `normal(0, 1)`: a name and its numbers, reduced to a few standard forms."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from racefit.errors import InputError, suggest

if TYPE_CHECKING:
    from racefit.design.distribution import Distribution

Kernel = Literal["normal", "t", "gamma", "lognormal", "uniform"]


class Form(NamedTuple):
    """A standard density, moved and stretched, then cut to (lower, upper)."""

    kernel: Kernel
    location: float = 0.0
    scale: float = 1.0
    shape: float = 1.0
    lower: float = -math.inf
    upper: float = math.inf


FAMILIES: dict[str, tuple[str, Callable[..., Form]]] = {
    "normal": ("mean, sd", lambda mean, sd: Form("normal", mean, sd)),
    "student_t": ("df, location, scale", lambda df, location, scale: Form("t", location, scale, df)),
    "cauchy": ("location, scale", lambda location, scale: Form("t", location, scale)),
    "half_normal": ("sd", lambda sd: Form("normal", 0, sd, lower=0)),
    "half_t": ("df, scale", lambda df, scale: Form("t", 0, scale, df, lower=0)),
    "half_cauchy": ("scale", lambda scale: Form("t", 0, scale, lower=0)),
    "positive_normal": ("mean, sd", lambda mean, sd: Form("normal", mean, sd, lower=0)),
    "truncated_normal": ("mean, sd, lower, upper", lambda mean, sd, *ends: Form("normal", mean, sd, 1, *ends)),
    "gamma": ("shape, rate", lambda shape, rate: Form("gamma", 0, 1 / rate, shape, lower=0)),
    "exponential": ("rate", lambda rate: Form("gamma", 0, 1 / rate, lower=0)),
    "lognormal": ("log_mean, log_sd", lambda mean, sd: Form("lognormal", 0, math.exp(mean), sd, lower=0)),
    "uniform": ("lower, upper", lambda lower, upper: Form("uniform", lower, upper - lower, 1, lower, upper)),
}
_CALL = re.compile(r"\s*(\w+)\s*\(([^()]*)\)\s*")
LARGEST_NUMBER = 1e6


def _normal_mass(lower: float, upper: float) -> float:
    if lower > 0:
        lower, upper = -upper, -lower
    return (math.erfc(-upper / math.sqrt(2)) - math.erfc(-lower / math.sqrt(2))) / 2


@dataclass(frozen=True)
class Prior:
    family: str
    numbers: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> "Prior":
        call = _CALL.fullmatch(text)
        if not call:
            raise InputError(f"'{text}' is not a prior. Write a family and its numbers, such as 'normal(0, 1)'.")
        family = call[1].lower()
        if family not in FAMILIES:
            raise InputError(f"'{call[1]}' is not a family of priors. {suggest(family, FAMILIES)}")
        names = FAMILIES[family][0]
        try:
            prior = cls(family, tuple(float(number) for number in call[2].split(",")))
            sound = len(prior.numbers) == len(names.split(",")) and prior._is_proper()
        except (ValueError, ArithmeticError):
            sound = False
        if not sound:
            raise InputError(
                f"'{text}' is not a proper prior. Write {family}({names}), with positive scales, shapes and rates, "
                f"a lower bound below the upper, and no number beyond {LARGEST_NUMBER:g}."
            )
        return prior

    def _is_proper(self) -> bool:
        form = self.form
        in_range = abs(form.location) <= LARGEST_NUMBER and all(
            1 / LARGEST_NUMBER <= number <= LARGEST_NUMBER for number in (form.scale, form.shape)
        )
        return in_range and form.lower < form.upper and math.isfinite(self.log_constant)

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{number:g}' for number in self.numbers)})"

    @property
    def form(self) -> Form:
        return FAMILIES[self.family][1](*self.numbers)

    @property
    def is_centred(self) -> bool:
        """Whether it is symmetric about zero."""
        form = self.form
        return form.lower == -form.upper and (form.location == 0 or form.kernel == "uniform")

    @property
    def log_constant(self) -> float:
        """What makes the kernel integrate to one."""
        kernel, location, scale, shape, lower, upper = self.form
        match kernel:
            case "normal":
                mass = math.sqrt(2 * math.pi) * _normal_mass((lower - location) / scale, (upper - location) / scale)
            case "t":
                whole = math.sqrt(shape * math.pi) * math.exp(math.lgamma(shape / 2) - math.lgamma((shape + 1) / 2))
                mass = whole / 2 if lower == location else whole
            case "gamma":
                return -math.lgamma(shape) - math.log(scale)
            case "lognormal":
                mass = math.sqrt(2 * math.pi) * shape
            case "uniform":
                mass = 1.0
        return -math.log(mass * scale)

    @property
    def bulk(self) -> tuple[float, float]:
        """A typical value inside the support and a rough spread, to start from."""
        kernel, location, scale, shape, lower, upper = self.form
        if kernel == "gamma":
            return shape * scale, math.sqrt(shape) * scale
        if kernel == "lognormal":
            return scale, shape * scale
        spread = min(scale, (upper - lower) / 3)
        centre = location + scale / 2 if kernel == "uniform" else location
        return min(max(centre, lower + 0.7 * spread), upper - 0.7 * spread), spread

    def distribution(self) -> "Distribution":
        """For quantiles, plots and random draws."""
        from racefit.design.distribution import Distribution

        return Distribution(self.form, self.log_constant)
