"""Functions that bring their own derivatives, which keeps gradients cheap to compile and to run."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero

WithPartials = tuple[Array, Sequence[Any]]


def with_partials(function: Callable[..., WithPartials]) -> Callable[..., Array]:
    """From an elementwise function that returns its value and a partial derivative per argument, one of the value.

    The function's body is differentiated only for second derivatives.
    """
    traced_once = jax.jit(function)

    def value(*arguments: Any) -> Any:
        return traced_once(*arguments)[0]

    def tangent(arguments: Sequence[Any], tangents: Sequence[Any]) -> tuple[Array, Array]:
        result, partials = traced_once(*arguments)
        terms = [p * x for p, x in zip(partials, tangents, strict=True) if not isinstance(x, SymbolicZero)]
        return result, jnp.broadcast_to(reduce(operator.add, terms), result.shape)

    differentiable = jax.custom_jvp(value)
    differentiable.defjvp(tangent, symbolic_zeros=True)
    return differentiable
