"""What a race model is: a table of parameters, a joint log density and a simulator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from jax import Array
from numpy.typing import NDArray

from racefit.errors import InputError

LinkName = Literal["identity", "log", "logit", "atanh", "ordered"]
Floats = NDArray[np.float64]
Values = Mapping[str, Any]
"""Natural-scale arrays by name: (n, *batch) per accumulator, (*batch) for the whole race, (K-1, n, *batch) for `d`."""

EXACT_ORDER = 4
"""The finest quadrature rule. Order 0 is the cheapest."""
ADD_ON_NAMES = ("t0", "st0", "guess")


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


class Context(NamedTuple):
    """What a race's functions are told besides the decision time and their parameters."""

    truncated: bool = True
    """Whether drift rates are conditioned on being positive."""
    order: int = EXACT_ORDER
    racing: Any = None
    """A mask (n, *batch) of the accumulators that take part, or None for all. Only `maskable` races get one."""
    band: tuple[Array, Array] | None = None
    """Between which proportions of its threshold the loser stands, or None for anywhere."""


class Run(NamedTuple):
    """Simulated trials of a confidence race. Both arrays are (n, *batch)."""

    times: Floats
    evidence: Floats
    """Each accumulator's evidence as the first one finishes, as a proportion of its threshold."""


LogProbability = Callable[[Array, Values, Context], Array]
Simulator = Callable[[np.random.Generator, Values, Context], Floats | Run]


def no_start(decision_time: float) -> dict[str, float]:
    """Leave every parameter to start at the centre of its prior."""
    return {}


@dataclass(frozen=True)
class Race:
    """A race in decision time. Non-decision time, guessing, censoring and truncation are added by `Process`."""

    name: str
    parameters: tuple[Parameter, ...]
    log_density: LogProbability
    """`(t, values, context)`: the log density that accumulator 0 wins at decision time t > 0."""
    simulate: Simulator
    """`(rng, values, context)`: finishing times (n, *batch), inf for never; a `Run` for a confidence race."""
    log_survivor: LogProbability | None = None
    """`(t, values, context)`: log P(nothing has finished by t). If None, the density is integrated from t on."""
    title: str = ""
    confidence: bool = False
    """Whether it has thresholds `d`, and its density reads `context.band`."""
    accumulators: int | None = None
    """How many it must have; None for any number."""
    maskable: bool = False
    """Whether its functions read `context.racing`, so that conditions can differ in their accumulators."""
    untruncated: bool = False
    """Whether its functions read `context.truncated`."""
    quadrature: tuple[Literal["density", "survivor"], ...] = ()
    """Which of its functions read `context.order`."""
    onset: Callable[[Array, Values, float], Array] | None = None
    """`(t, values, depth)`: for each accumulator, a time when its log density is `depth` below its best up to t.

    It makes `st0` cheaper, by saying where to integrate.
    """
    scale_parameters: tuple[str, ...] = ()
    """At least one value of one of these must be fixed, or the scale of evidence is not identified."""
    references: tuple[str, ...] = ()
    start: Callable[[float], dict[str, float]] = no_start
    """Rough natural-scale values for a typical decision time, from which to start an optimiser."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "parameters", tuple(self.parameters))
        object.__setattr__(self, "title", self.title or self.name)
        names = [*ADD_ON_NAMES, *(parameter.name for parameter in self.parameters)]
        for name in names:
            if names.count(name) > 1:
                raise InputError(
                    f"The race '{self.name}' has two parameters called '{name}'. List each once, and leave out "
                    "t0, st0 and guess, which every race gets."
                )
        if self.confidence and (self.accumulators != 2 or "d" not in names):
            raise InputError(f"The confidence race '{self.name}' needs accumulators=2 and the thresholds 'd'.")
