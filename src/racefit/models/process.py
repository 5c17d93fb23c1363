"""A race with its add-ons: everything between the stimulus and the recorded response."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from racefit.errors import InputError
from racefit.models import guessing, nondecision
from racefit.models.batch import Batch
from racefit.models.confidence import of_loser, rate
from racefit.models.decision import Decision
from racefit.models.guessing import GUESS, Window
from racefit.models.nondecision import ST0, T0
from racefit.models.quadrature import RULES
from racefit.models.race import EXACT_ORDER, Context, Floats, Parameter, Race, Run, Values

__all__ = ["DONT_KNOW", "EXACT_ORDER", "NO_RESPONSE", "Process", "parameters_of"]

NO_RESPONSE = -1
DONT_KNOW = -2
# How far apart, relative to their size, two closed-form survivors must be for their difference to be trusted.
RESOLUTION = 1e-11
Integers = NDArray[np.intp]


def parameters_of(race: Race) -> tuple[Parameter, ...]:
    """A race's own parameters and those that every race gets."""
    return (*race.parameters, T0, ST0, GUESS)


def leading_axes(parameter: Parameter) -> int:
    """How many axes come before the batch: those of thresholds and accumulators."""
    return (parameter.link == "ordered") + parameter.per_accumulator


@dataclass(frozen=True)
class Process:
    """Densities, survivors and simulations of response times. `st0`, `A_d` and `guess` are on if `values` has them."""

    race: Race
    accumulators: int
    levels: int = 1
    truncated: bool = True
    dont_know: bool = False
    order: int = EXACT_ORDER

    def __post_init__(self) -> None:
        race, name = self.race, f"'{self.race.name}'"
        if self.accumulators < 1 or self.levels < 1:
            raise InputError("A race needs at least one accumulator and one level of confidence.")
        if race.accumulators not in (None, self.accumulators):
            raise InputError(
                f"The model {name} is defined for {race.accumulators} responses, not {self.accumulators}. "
                "Keep only that many, or use 'lba', 'lnr' or 'rdm', which take any number."
            )
        if (self.levels > 1 or self.dont_know) and not race.confidence:
            raise InputError(
                f"The model {name} has no intermediate thresholds, so it predicts neither confidence nor "
                "don't-know answers. Use 'mtlnr', 'mtlba' or 'cmtlba'."
            )
        if self.dont_know and self.levels != 2:
            raise InputError(
                "A don't-know answer is the lower of exactly two levels of confidence, so it cannot be combined "
                "with confidence ratings. Use one or the other."
            )
        if not self.truncated and not race.untruncated:
            raise InputError(f"The model {name} has no form with untruncated drift rates. Only 'lba' has one.")
        if not 0 <= self.order <= EXACT_ORDER:
            raise InputError(f"The order of quadrature must be from 0 to {EXACT_ORDER}, not {self.order}.")

    def check(self, names: Collection[str]) -> None:
        """Refuse parameters that are switched on but have no meaning here."""
        known = [parameter.name for parameter in parameters_of(self.race)]
        if "A_d" in names and "A_d" not in known:
            raise InputError(f"Threshold variability 'A_d' is defined for 'mtlnr', not for '{self.race.name}'.")
        if "A_d" in names and self.race.confidence and self.levels == 1:
            raise InputError("'A_d' shifts the confidence thresholds, and one level of confidence has none. Remove it.")

    def uses_quadrature(self, names: Collection[str], survivor: bool) -> bool:
        """Whether `order` matters, given the parameters that are on and whether survivors or masses are needed."""
        integrated = self.race.log_survivor is None or "survivor" in self.race.quadrature
        return "st0" in names or "density" in self.race.quadrature or (survivor and integrated)

    def log_density(
        self,
        rt: Any,
        values: Values,
        confidence: Any = None,
        unsure: Any = None,
        racing: Any = None,
        window: Window | None = None,
    ) -> Array:
        """The joint log density of accumulator 0 winning at `rt`; of either winning, where `unsure`."""
        if self.levels > 1 and confidence is None and not self.dont_know:
            raise InputError(f"With {self.levels} levels of confidence, the density needs each trial's confidence.")
        batch = self._batch(values, racing, rt, confidence, unsure, *(window or ()))
        decision = self._decision(batch, values, racing)
        rating = batch.flat(confidence) if self.levels > 1 and not self.dont_know else None

        def decided(t: Array) -> Array:
            if not self.dont_know:
                return decision.log_density(t, rating)
            either = batch.flat(False if unsure is None else unsure)
            first, second = (one.log_density(t, jnp.where(either, 1, 2)) for one in (decision, decision.led_by(1)))
            return jnp.where(either, jnp.logaddexp(first, second), first)

        times = batch.flat_times(rt)
        result = nondecision.delay_density(decided, decision.onset, times, decision.values, self.order)
        if "guess" in values:
            answers = self.accumulators if racing is None else batch.flat(racing, 1).sum(axis=0)
            outcomes = answers + 1 if self.dont_know else answers * self.levels
            lo, hi = map(batch.flat, _required(window))
            result = guessing.mix_density(result, times, decision.values["guess"], (lo, hi), outcomes)
        return result.reshape(batch.shape)

    def log_survivor(self, t: Any, values: Values, racing: Any = None, window: Window | None = None) -> Array:
        """log P(no response by `t`)."""
        batch = self._batch(values, racing, t, *(window or ()))
        decision, times = self._decision(batch, values, racing), batch.flat_times(t)
        result = nondecision.delay_survivor(decision.log_survivor, decision.onset, times, decision.values, self.order)
        if "guess" in values:
            lo, hi = map(batch.flat, _required(window))
            result = guessing.mix_survivor(result, times, decision.values["guess"], (lo, hi))
        return result.reshape(batch.shape)

    def log_mass(self, lo: Any, hi: Any, values: Values, racing: Any = None, window: Window | None = None) -> Array:
        """log P(lo < RT < hi) over all outcomes. Where `hi` is inf, trials that never end are included."""
        shape = self._batch(values, racing, lo, hi, *(window or ())).shape
        bounded = jnp.isfinite(hi)
        ends = [jnp.broadcast_to(jnp.asarray(end, float), shape) for end in (lo, jnp.where(bounded, hi, lo))]
        early, late = jax.vmap(lambda t: self.log_survivor(t, values, racing, window))(jnp.stack(ends))
        # A difference too small to resolve is rounded up, so that a sampler that divides by it finds no reward there.
        resolution = RULES[self.order].resolution if self.uses_quadrature(values, survivor=True) else RESOLUTION
        return jnp.where(bounded, early + jnp.log(-jnp.expm1(jnp.minimum(late - early, -resolution))), early)

    def simulate(
        self, rng: np.random.Generator, values: Values, racing: Any = None, window: Window | None = None
    ) -> tuple[Integers, Integers, Floats]:
        """One trial per batch element: response (from 0, NO_RESPONSE or DONT_KNOW), confidence (from 1) and RT."""
        batch = self._batch(values, racing, *(window or ()))
        values, racing = batch.spread_values(values), None if racing is None else batch.spread(racing, 1)
        run, response, rt = self._run(rng, values, racing)
        confidence = rate(rng, _with_evidence(run), response, values) if self.levels > 1 else np.ones_like(response)
        response = np.where(np.isfinite(rt), response, NO_RESPONSE)
        if "guess" in values:
            lo, hi = _required(window)
            guessed = rng.random(rt.shape) < values["guess"]
            lots = rng.random((self.accumulators, *rt.shape))
            response = np.where(guessed, np.argmax(lots if racing is None else lots * racing, axis=0), response)
            if self.dont_know:
                level = np.where(rng.random(rt.shape) < 1 / 3, 1, 2)
            else:
                level = rng.integers(1, self.levels + 1, rt.shape)
            confidence = np.where(guessed, level, confidence)
            rt = np.where(guessed, rng.uniform(lo, hi, rt.shape), rt)
        if self.dont_know:
            response = np.where((confidence == 1) & (response != NO_RESPONSE), DONT_KNOW, response)
        return response, confidence, rt

    def balance(self, rng: np.random.Generator, values: Values) -> tuple[Integers, Floats, Floats]:
        """Simulated winners, RTs and Vickers's balance of evidence: how far the loser is short of its threshold."""
        if not self.race.confidence:
            raise InputError(f"The model '{self.race.name}' has no balance of evidence. Use a confidence model.")
        run, response, rt = self._run(rng, self._batch(values, None).spread_values(values), None)
        return response, rt, 1 - of_loser(_with_evidence(run).evidence, response)

    def _batch(self, values: Values, racing: Any, *others: Any) -> Batch:
        self.check(values)
        if racing is not None and not self.race.maskable:
            raise InputError(f"The model '{self.race.name}' needs all of its accumulators to race on every trial.")
        leads = {parameter.name: leading_axes(parameter) for parameter in parameters_of(self.race)}
        shapes = [np.shape(value)[leads[name] :] for name, value in values.items()]
        shape = np.broadcast_shapes(*shapes, np.shape(racing)[1:], *map(np.shape, others))
        return Batch(shape, self.accumulators, leads)

    def _decision(self, batch: Batch, values: Values, racing: Any) -> Decision:
        context = Context(self.truncated, self.order, None if racing is None else batch.flat(racing, 1))
        return Decision(self.race, self.accumulators, batch.flat_values(values), batch.leads, context)

    def _run(self, rng: np.random.Generator, values: Values, racing: Any) -> tuple[Floats | Run, Integers, Floats]:
        run = self.race.simulate(rng, values, Context(self.truncated, self.order, racing))
        times = run.times if isinstance(run, Run) else run
        if racing is not None:
            times = np.where(racing, times, np.inf)
        rt = times.min(axis=0) + values["t0"]
        if "st0" in values:
            rt = rt + values["st0"] * rng.random(rt.shape)
        return run, times.argmin(axis=0), rt


def _with_evidence(run: Floats | Run) -> Run:
    if not isinstance(run, Run):
        raise InputError("The simulator of a confidence race must return Run(times, evidence), not times alone.")
    return run


def _required(window: Window | None) -> Window:
    if window is None:
        raise InputError("Guesses need the range of times over which they are spread: give window=(lo, hi).")
    return window
