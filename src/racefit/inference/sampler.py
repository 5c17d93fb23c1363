"""What the run loop asks of a sampler."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from racefit.inference.start import Start
from racefit.inference.target import Target
from racefit.models.race import Floats

State = dict[str, NDArray[Any]]
"""Plain arrays, so that it can be saved as it is."""
Result = TypeVar("Result")


class Draws(NamedTuple):
    """Both start with chain x sweep x member. A chain has one member unless it is an ensemble, which
    must take an even number of sweeps at a time."""

    hyper: Floats
    position: Floats


def as_chains(parts: list[Floats]) -> Floats:
    """Chain x draw x quantity, from parts of chain x sweep x member x quantity.

    Each member's draws stay in sequence, so that their autocorrelation counts. All members' earlier halves come first,
    so that split R-hat sees a drift.
    """
    draws = np.concatenate(parts, axis=1)
    chains, _, members, quantities = draws.shape
    if members > 1:
        draws = draws.reshape(chains, 2, -1, members, quantities).swapaxes(2, 3)
    return draws.reshape(chains, -1, quantities)


def as_sweeps(draws: Floats, members: int) -> Floats:
    """The inverse of `as_chains`."""
    chains, _, quantities = draws.shape
    if members > 1:
        draws = draws.reshape(chains, 2, members, -1, quantities).swapaxes(2, 3)
    return draws.reshape(chains, -1, members, quantities)


class ForEachChain(Protocol):
    def __call__(self, function: Callable[[int], Result], chains: Iterable[int], /) -> Iterable[Result]: ...


class Sampler(Protocol):
    name: str
    members: int
    least_draws: int
    most_draws: int
    """Per chain, before giving up on convergence."""

    def begin(self, target: Target, start: Start, rngs: Sequence[np.random.Generator]) -> State:
        """The state holds `position`, and in `warm_until` the number of sweeps before any is kept.

        The loop adds the `log_likelihood` and its `gradient` at the positions.
        """

    def try_harder(self, state: State, done: int, draws_needed: float, positions: Callable[[], Floats]) -> State | None:
        """A state that warms up afresh, if that promises to be quicker than taking `draws_needed` more a chain.

        `positions` gives those of the draws so far, which are then discarded.
        """

    def advance(
        self, target: Target, state: State, done: int, rngs: Sequence[np.random.Generator], each: ForEachChain
    ) -> tuple[State, Draws]:
        """A few more sweeps after the `done` so far, with one generator a chain."""


def chunk_length(cost: float, lengths: tuple[int, ...]) -> int:
    """Sweeps a call, given the nodes evaluated in one sweep. Calls must be short, as checkpoints come between them."""
    return next((length for length in lengths if length * cost <= 6e6), 1)
