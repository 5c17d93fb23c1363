"""A race with particular parameters, as functions of decision time that quadrature can call with extra axes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import jax.numpy as jnp
from jax import Array

from racefit.models.batch import with_rank
from racefit.models.confidence import band
from racefit.models.quadrature import NEGLIGIBLE, RULES, log_mean, log_sum, zoom
from racefit.models.race import Context, Race, Values

# A survivor found by quadrature reaches to exp(this) times the time in question.
LONGEST_LOG_WAIT = 30.0


@dataclass(frozen=True)
class Decision:
    race: Race
    accumulators: int
    values: Values
    leads: Mapping[str, int]
    context: Context

    def _arguments(self, rank: int) -> tuple[Values, Context]:
        values = {name: with_rank(value, self.leads[name], rank) for name, value in self.values.items()}
        racing = self.context.racing
        return values, self.context._replace(racing=None if racing is None else with_rank(racing, 1, rank))

    def led_by(self, first: int) -> "Decision":
        """The same race, with another accumulator in the winner's place."""
        leads, racing = self.leads, self.context.racing
        values = {name: jnp.roll(x, -first, leads[name] - 1) if leads[name] else x for name, x in self.values.items()}
        context = self.context._replace(racing=None if racing is None else jnp.roll(racing, -first, 0))
        return replace(self, values=values, context=context)

    def log_density(self, t: Array, confidence: Array | None = None) -> Array:
        """Of accumulator 0 winning at t, with that confidence or with any."""
        values, context = self._arguments(t.ndim)
        if confidence is not None:
            context = context._replace(band=band(values["d"][:, 1], confidence))
        return self.race.log_density(t, values, context)

    def log_survivor(self, t: Array) -> Array:
        values, context = self._arguments(t.ndim)
        if self.race.log_survivor is not None:
            result = self.race.log_survivor(t, values, context)
        else:
            wins = jnp.stack([self.led_by(i)._log_wins_after(t) for i in range(self.accumulators)])
            result = log_sum(wins if context.racing is None else jnp.where(context.racing, wins, NEGLIGIBLE))
        # Quadrature can overshoot a probability of 1.
        return jnp.where(result > 0, 0.0, result)

    def _log_wins_after(self, t: Array) -> Array:
        def integrand(y: Array) -> Array:
            return self.log_density(t * jnp.exp(y)) + y

        rule = RULES[self.context.order]
        lo, hi = zoom(integrand, jnp.full(t.shape, LONGEST_LOG_WAIT), rule.depth)
        hi = jnp.minimum(hi, LONGEST_LOG_WAIT)
        return log_mean(integrand, lo, hi, 2 * rule.wide_points) + jnp.log((hi - lo) * t)

    def onset(self, t: Array, depth: float) -> Array | None:
        """A time before which no accumulator is likely to finish, if the race can tell."""
        if self.race.onset is None:
            return None
        return self.race.onset(t, self._arguments(t.ndim)[0], depth).min(axis=0)
