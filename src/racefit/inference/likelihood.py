"""The log likelihood of each subject's coefficients, over trials laid out as node x row x subject."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from racefit.design.design import natural_value
from racefit.inference.compiler import static
from racefit.models.process import Process
from racefit.models.race import LinkName


class Slot(NamedTuple):
    """Where an estimated parameter's coefficients stand, and what shape its values have."""

    name: str
    link: LinkName
    axes: int
    start: int
    stop: int
    thresholds: int


class Rows(NamedTuple):
    """Cells of trials that share their parameters. Arrays end in row x subject, with the winner as accumulator 0."""

    matrices: dict[str, Any]
    """Coefficient x accumulator x row x subject. A parameter with one value a subject has none."""
    offsets: dict[str, Any]
    racing: Any
    window: Any
    ones: Any
    """Dividing by these makes XLA store a parameter in full. Inlined, its indexing stops the density vectorising."""


class Responses(NamedTuple):
    rows: Rows
    rt: Any
    weight: Any
    """Node x row x subject; 0 marks padding."""
    confidence: Any
    unsure: Any
    t0_limit: Any


class Intervals(NamedTuple):
    """Probabilities of time ranges: positive weights for missed deadlines, negative ones to correct for truncation."""

    rows: Rows
    lower: Any
    upper: Any
    """None if every range is open-ended."""
    weight: Any


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Likelihood:
    responses: Responses
    intervals: Intervals | None
    constants: dict[str, Any]
    process: Process = static()
    slots: tuple[Slot, ...] = static()

    def _values(self, coefficients: Array, rows: Rows) -> dict[str, Array]:
        """Parameters with the batch shape 1 x row x subject."""
        values = {name: value.reshape(*value.shape, 1, 1, 1) for name, value in self.constants.items()}
        for name, link, axes, start, stop, thresholds in self.slots:
            own = coefficients[:, start:stop].T.reshape(thresholds, -1, 1, 1, len(coefficients))
            linear = (own * rows.matrices[name]).sum(axis=1) if name in rows.matrices else own[:, 0]
            if name in rows.offsets:
                linear = linear + rows.offsets[name]
            value = natural_value(link, axes, linear[:, :, None]) / rows.ones
            if axes:
                value = jnp.broadcast_to(value, (*value.shape[:-4], self.process.accumulators, *value.shape[-3:]))
            values[name] = value
        return values

    def log_densities(self, coefficients: Array) -> Array:
        """At each node, for coefficients (subject x coefficient)."""
        rows, rt, _, confidence, unsure, t0_limit = self.responses
        values = self._values(coefficients, rows)
        density = self.process.log_density(rt, values, confidence, unsure, rows.racing, rows.window)
        # Nodes lie above the fastest trial, so they alone would let t0 pass it.
        return density + jnp.where(values["t0"] < t0_limit, 0.0, -jnp.inf)

    def log_masses(self, coefficients: Array) -> Array:
        """Of each interval, as 1 x row x subject."""
        assert self.intervals is not None
        rows, lower, upper, _ = self.intervals
        values = self._values(coefficients, rows)
        if upper is None:
            return self.process.log_survivor(lower, values, rows.racing, rows.window)
        return self.process.log_mass(lower, upper, values, rows.racing, rows.window)

    def __call__(self, coefficients: Array) -> Array:
        total = _weighted(self.log_densities(coefficients), self.responses.weight)
        if self.intervals is not None:
            total += _weighted(self.log_masses(coefficients), self.intervals.weight)
        return total


def _weighted(terms: Array, weight: Array) -> Array:
    return (jnp.where(weight != 0, terms, 0.0) * weight).sum(axis=(0, 1))
