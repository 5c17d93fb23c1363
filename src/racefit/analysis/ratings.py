"""Two choices with confidence, seen as one rating scale from "sure noise" to "sure signal"."""

from dataclasses import dataclass, replace
from functools import cached_property

import jax
import numpy as np
import pandas as pd

from racefit.data.trials import DONT_KNOW, NO_ANSWER, Trials
from racefit.design.design import Design
from racefit.design.predictors import Conditions, Indices, group_rows
from racefit.errors import InputError, suggest
from racefit.models.process import Process
from racefit.models.race import Floats

MOST_CELLS = 400
# Log decision time about its median, in steps that widen towards the long tails of the ballistic races.
_STEPS = np.linspace(-3.6, 3.6, 80)
_LOG_TIMES, _WIDTHS = 0.5 * np.sinh(_STEPS), np.cosh(_STEPS)
RACES_AT_ONCE = 128
ORDER = 1


@dataclass(frozen=True, eq=False)
class RatingDesign:
    """A cell is a combination of the model's factors and the correct answer. A unit is one subject's cell."""

    design: Design
    trials: Trials
    signal: int
    labels: pd.DataFrame
    """Cell x factor. The correct answer has a column only if the factors do not imply it."""
    stimulus: Indices
    """Of each cell."""
    unit_of_trial: Indices
    subject: Indices
    cell: Indices
    """Of each unit."""

    @property
    def ratings(self) -> int:
        return 3 if self.design.process.dont_know else 2 * self.design.process.levels

    @cached_property
    def unit(self) -> Indices:
        """Subject x cell; -1 where a subject has no such trials."""
        table = np.full((len(self.design.subjects), len(self.labels)), -1)
        table[self.subject, self.cell] = np.arange(len(self.cell))
        return table

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each signal cell with each noise cell that it differs from only in levels that one stimulus never has."""
        signals, noises = (np.flatnonzero(self.stimulus == answer) for answer in (self.signal, 1 - self.signal))
        alike = np.ones((len(signals), len(noises)), bool)
        for column in self.labels.to_numpy().T:
            ours, theirs = column[signals], column[noises]
            alike &= (ours[:, None] == theirs) | ~(np.isin(ours, theirs)[:, None] & np.isin(theirs, ours))
        seen = self.unit >= 0
        alike &= seen[:, signals].T @ seen[:, noises]
        return [(int(signals[i]), int(noises[j])) for i, j in np.argwhere(alike)]

    def units_of(self, pair: tuple[int, int]) -> Indices:
        """(Signal, noise) x the subjects who had both."""
        units = self.unit[:, list(pair)]
        return units[(units >= 0).all(axis=1)].T

    def describe(self, cell: int, apart_from: int | None = None) -> str:
        """A cell's levels, or those that another cell lacks."""
        own = self.labels.iloc[cell]
        own = own if apart_from is None else own[own != self.labels.iloc[apart_from]]
        return ", ".join(f"{name}={level}" for name, level in own.items())

    @cached_property
    def _conditions(self) -> Conditions:
        first = self.trials.take(np.unique(self.unit_of_trial, return_index=True)[1])
        covariates = first.covariates.copy()
        for variable, (mean, _) in self.design.standards.items():
            covariates[list((self.design.description.columns_of(variable) or {"": variable.column}).values())] = mean
        return self.design.conditions(replace(first, covariates=covariates))

    def values(self, individual: Floats) -> dict[str, Floats]:
        """Parameters with the batch draw x unit and covariates at their means. The signal's accumulator is second."""
        values = {}
        for name, value in self.design.values(individual, self._conditions).items():
            own_axes = (*value.shape[:-3], 2) if value.ndim > 2 else ()
            value = np.broadcast_to(value, (*own_axes, len(individual), len(self._conditions)))
            value = value[..., self._conditions.of_trial]
            values[name] = np.flip(value, -3) if own_axes and self.signal == 0 else value
        return values

    def counts(self, response: Indices, confidence: Indices) -> Indices:
        """Unit x rating, for one outcome of each trial. Trials without an answer are not counted."""
        steps = 1 if self.design.process.dont_know else confidence
        rating = np.where(response == self.signal, (self.ratings - 1) // 2 + steps, self.ratings // 2 - steps)
        rating, answered = np.where(response == DONT_KNOW, 1, rating), (response >= 0) | (response == DONT_KNOW)
        key = (self.unit_of_trial * self.ratings + rating)[answered]
        return np.bincount(key, minlength=len(self.cell) * self.ratings).reshape(-1, self.ratings)

    def probabilities(self, values: dict[str, Floats]) -> Floats:
        """Rating x draw x unit, guesses aside, by integrating the model's own density over decision time."""
        process = replace(self.design.process, dont_know=False, order=ORDER)
        shape, timed = values["t0"].shape, pd.Series(self.trials.rt)
        typical = timed.groupby(self.unit_of_trial).median().fillna(timed.median()).to_numpy()
        centre = np.maximum(typical - values["t0"], typical / 10).ravel()
        flat = {n: x.reshape(*x.shape[:-2], -1) for n, x in values.items() if n not in ("t0", "st0", "guess")}
        parts = []
        for start in range(0, len(centre), RACES_AT_ONCE):
            at = np.arange(start, start + RACES_AT_ONCE) % len(centre)
            parts.append(np.asarray(_integrate(process, {name: x[..., at] for name, x in flat.items()}, centre[at])))
        chances = np.concatenate(parts, axis=-1)[:, : len(centre)].reshape(-1, *shape)
        return np.add.reduceat(chances, [0, 1, 3]) if self.design.process.dont_know else chances


@jax.jit(static_argnums=0)
def _integrate(process: Process, values: dict[str, jax.Array], centre: jax.Array) -> jax.Array:
    times, confidence = centre * np.exp(_LOG_TIMES)[:, None], np.arange(1, process.levels + 1)[:, None, None, None]
    # The density is that of the first accumulator winning, so each takes a turn in that place.
    both = {n: jax.numpy.stack([x, x[..., ::-1, :] if x.ndim > 1 else x], -2) for n, x in values.items()}
    both = {name: x[..., None, :, None, :] for name, x in both.items()}
    log_density = process.log_density(times, both | {"t0": 0.0}, confidence)
    mass = (jax.numpy.exp(log_density) * times * _WIDTHS[:, None]).sum(axis=-2)
    ordered = jax.numpy.concatenate([mass[::-1, 0], mass[:, 1]])
    return ordered / ordered.sum(axis=0)


def rating_design(design: Design, trials: Trials, signal: str | None = None) -> RatingDesign:
    """`signal` is the response that says "signal" or "old": by default the second, as "old" is after "new"."""
    if len(trials.responses) != 2 or not trials.racing.all():
        raise InputError("Signal detection needs the same two responses on every trial.")
    if signal is not None and str(signal) not in trials.responses:
        raise InputError(f"The signal '{signal}' is not a response. {suggest(str(signal), trials.responses)}")
    codes = [column.cat.codes.to_numpy() for _, column in trials.factors.items()]
    cell, first = group_rows([*codes, trials.stimulus], len(trials))
    if len(first) > MOST_CELLS:
        raise InputError(f"The model's factors make {len(first)} cells, and signal detection takes {MOST_CELLS}.")
    labels, stimulus = trials.take(first).factors.astype(str), trials.stimulus[first]
    if len(group_rows(codes, len(trials))[1]) < len(first):
        answers = ["none" if answer == NO_ANSWER else trials.responses[answer] for answer in stimulus]
        labels["correct answer" if "stimulus" in labels else "stimulus"] = answers
    unit, first = group_rows([trials.subject, cell], len(trials))
    which = 1 if signal is None else trials.responses.index(str(signal))
    return RatingDesign(design, trials, which, labels, stimulus, unit, trials.subject[first], cell[first])
