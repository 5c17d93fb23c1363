"""The few choices that a user has about a run."""

from dataclasses import dataclass
from numbers import Integral

from racefit.errors import InputError, suggest

SAMPLERS = ("hmc", "de")
LIMITS = {"seed": (0, 2**63 - 1), "chains": (1, 64), "draws": (1, 1_000_000), "max_draws": (20, 1_000_000)}


@dataclass(frozen=True)
class Settings:
    seed: int = 1
    chains: int = 4
    draws: int | None = None
    """The least number kept per chain."""
    max_draws: int | None = None
    """How many per chain before giving up on convergence."""
    exact: bool = False
    sampler: str = "hmc"
    prior_only: bool = False

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise InputError(f"'{self.sampler}' is not a sampler. {suggest(str(self.sampler), SAMPLERS)}")
        for name, (least, most) in LIMITS.items():
            value = getattr(self, name)
            if value is not None or name in ("seed", "chains"):
                if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= most:
                    raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
                object.__setattr__(self, name, int(value))
        for name in ("exact", "prior_only"):
            if (value := getattr(self, name)) not in (True, False):
                raise InputError(f"{name} must be True or False, not {value!r}.")
            object.__setattr__(self, name, bool(value))

    @property
    def identity(self) -> tuple[object, ...]:
        """What decides the draws. Runs that agree in it differ only in length."""
        return self.seed, self.chains, self.exact, self.sampler, self.prior_only
