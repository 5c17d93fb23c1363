"""Guesses: a share of trials whose outcome is at random and whose time is uniform on a window."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from racefit.models.logarithm import log
from racefit.models.race import Parameter

GUESS = Parameter(
    "guess", "probability of a guess", "logit", 0.0, per_accumulator=False, mean="normal(-4, 1)", sd="half_t(4, 1)"
)

Window = tuple[Any, Any]


def _mix(log_race: Array, guess: Array, of_guesses: Array) -> Array:
    """log((1 - guess) exp(log_race) + guess of_guesses), with finite gradients where either term is 0."""
    guessed = guess * of_guesses
    possible = guessed > 0
    either = log(jnp.where(possible, (1 - guess) * jnp.exp(log_race) + guessed, 1.0))
    return jnp.where(possible, either, log_race + jnp.log1p(-guess))


def mix_density(log_race: Array, rt: Array, guess: Array, window: Window, outcomes: Any) -> Array:
    lo, hi = window
    return _mix(log_race, guess, jnp.where((lo <= rt) & (rt <= hi), 1 / (outcomes * (hi - lo)), 0.0))


def mix_survivor(log_race: Array, t: Array, guess: Array, window: Window) -> Array:
    lo, hi = window
    return _mix(log_race, guess, jnp.clip((hi - t) / (hi - lo), 0.0, 1.0))
