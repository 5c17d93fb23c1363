"""What a race model is: a table of parameters, a joint log density and a simulator."""

from dataclasses import dataclass
from typing import Literal

LinkName = Literal["identity", "log", "logit", "atanh", "ordered"]


@dataclass(frozen=True)
class Parameter:
    """One row of a race's parameter table. Priors are for the population, on the link scale."""

    name: str
    description: str
    link: LinkName = "log"
    default: str | float = "1"
    """A formula, or a number that fixes the parameter."""
    per_accumulator: bool = True
    mean: str = "normal(0, 1.5)"
    effect: str = "normal(0, 1)"
    sd: str = "half_t(4, 0.5)"
    unit: str = ""
