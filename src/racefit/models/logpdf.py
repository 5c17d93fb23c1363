"""The log density of any race, for use outside a fit."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from racefit.errors import InputError, listing, suggest
from racefit.models.guessing import Window
from racefit.models.process import Process, leading_axes, parameters_of
from racefit.models.race import Parameter, Race
from racefit.models.registry import RACES


def logpdf(
    model: str | Race,
    rt: Any,
    response: Any,
    confidence: Any = None,
    truncated: bool = True,
    dont_know: bool = False,
    window: Window | None = None,
    **parameters: Any,
) -> Array:
    """The joint log density of response, confidence and response time (in seconds), under `jit`, `grad` and `vmap`.

    Responses and confidence count from 1, and with `dont_know` response 0 is "don't know". A parameter of the
    accumulators has them on its last axis, or is one number for all; `d` ends in threshold × accumulator. Everything
    else broadcasts. `st0`, `A_d` and `guess` are off unless given, and `guess` needs `window=(lo, hi)`.

    A response or confidence out of range is an InputError, or NaN if it is traced. Illegal parameter values give NaN.
    """
    race = _race(model)
    table = {parameter.name: parameter for parameter in parameters_of(race)}
    given = _given(race, table, parameters)
    process = Process(race, _accumulators(race, table, given), _levels(given), truncated, dont_know)
    if confidence is not None and (dont_know or not race.confidence):
        reason = "with dont_know, give response 0 instead" if dont_know else f"'{race.name}' has no thresholds"
        raise InputError(f"There is no confidence to give: {reason}.")
    response = jnp.asarray(response) if _traced(response) else np.asarray(response)
    legal = _within("response", response, 0 if dont_know else 1, process.accumulators)
    if confidence is not None:
        confidence = jnp.asarray(confidence) if _traced(confidence) else np.asarray(confidence)
        legal = legal & _within("confidence", confidence, 1, process.levels)
    return jnp.where(legal, _evaluate(process, jnp.asarray(rt, float), response, confidence, given, window), jnp.nan)


def _race(model: str | Race) -> Race:
    if isinstance(model, Race):
        return model
    if model not in RACES:
        raise InputError(f"There is no model '{model}'. {suggest(str(model), RACES)}")
    return RACES[model]


def _traced(x: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(x))


def _given(race: Race, table: Mapping[str, Parameter], parameters: Mapping[str, Any]) -> dict[str, Array]:
    for name in parameters:
        if name not in table:
            raise InputError(f"The model '{race.name}' has no parameter '{name}'. {suggest(name, table)}")
    given = {name: value for name, value in parameters.items() if value is not None}
    for name in ("st0", "A_d", "guess"):
        if name in given and not _traced(given[name]) and np.ndim(given[name]) == 0 and given[name] == 0:
            del given[name]
    missing = [name for name in table if name not in (*given, "st0", "A_d", "guess")]
    if missing:
        raise InputError(f"The model '{race.name}' also needs {listing(missing)}.")
    return {name: jnp.asarray(value, float) for name, value in given.items()}


def _accumulators(race: Race, table: Mapping[str, Parameter], given: Mapping[str, Array]) -> int:
    counts = {name: x.shape[-1] for name, x in given.items() if table[name].per_accumulator and x.ndim}
    if len(set(counts.values()) - {1}) > 1:
        found = ", ".join(f"'{name}' has {count}" for name, count in counts.items())
        raise InputError(f"Each parameter needs one value per accumulator on its last axis, or one for all: {found}.")
    most = max(counts.values(), default=1)
    return (race.accumulators or 1) if most == 1 else most


def _levels(given: Mapping[str, Array]) -> int:
    if "d" not in given:
        return 1
    if given["d"].ndim == 1:
        raise InputError(
            "'d' is threshold × accumulator: write [[0.5, 0.6]] for one threshold each, or [[0.5], [0.6]] for two "
            "that the accumulators share."
        )
    return given["d"].shape[-2] + 1 if given["d"].ndim else 2


def _within(name: str, codes: Any, lowest: int, highest: int) -> Any:
    if codes.dtype.kind not in "iuf":
        raise InputError(f"'{name}' must be whole numbers from {lowest} to {highest}.")
    legal = (codes >= lowest) & (codes <= highest) & (codes == codes.round())
    if not _traced(codes) and not legal.all():
        raise InputError(f"'{name}' must be whole numbers from {lowest} to {highest}, not {codes[~legal].flat[0]}.")
    return legal


def _legal(parameter: Parameter, x: Array) -> Array:
    """Where in the batch a parameter, with its own axes first, is in its range."""
    match parameter.link:
        case "identity":
            legal = jnp.isfinite(x)
        case "log":
            legal = x >= 0
        case "logit":
            legal = (x >= 0) & (x <= 1)
        case "atanh":
            legal = jnp.abs(x) < 1
        case "ordered":
            legal = (x > 0) & (jnp.diff(x, axis=0, append=1.0) > 0)
    return legal.all(axis=tuple(range(leading_axes(parameter))))


@partial(jax.jit, static_argnums=0)
def _evaluate(
    process: Process, rt: Array, response: Array, confidence: Array | None, given: Mapping[str, Array], window: Any
) -> Array:
    n, values, legal = process.accumulators, {}, ~jnp.isnan(rt)
    # The winner goes first, and the others follow in rotation.
    order = (jnp.maximum(response.astype(int) - 1, 0)[..., None] + jnp.arange(n)) % n
    for parameter in parameters_of(process.race):
        if parameter.name not in given:
            continue
        x, lead = given[parameter.name], leading_axes(parameter)
        if lead:
            x = x.reshape((1,) * (lead - x.ndim) + x.shape)
            x, index = jnp.broadcast_arrays(x, order[..., None, :] if lead == 2 else order)
            x = jnp.moveaxis(jnp.take_along_axis(x, index, axis=-1), range(-lead, 0), range(lead))
        values[parameter.name] = x
        legal = legal & _legal(parameter, x)
    unsure = response == 0 if process.dont_know else None
    return jnp.where(legal, process.log_density(rt, values, confidence, unsure, window=window), jnp.nan)
