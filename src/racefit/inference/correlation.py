"""Correlation matrices from free numbers, under the LKJ prior (Lewandowski, Kurowicka & Joe, 2009).

Row i of the Cholesky factor is (y_i, 1) scaled to unit length. LKJ then makes each y_i a multivariate t.
"""

import math
from typing import Any

import numpy as np

from racefit.inference.warp import array_module
from racefit.models.race import Floats


def pair_count(size: int) -> int:
    return size * (size - 1) // 2


def unit_triangle(free: Any, size: int) -> Any:
    """(..., pairs) to (..., size, size), with ones on the diagonal."""
    position = np.zeros((size, size), int)
    position[np.tril_indices(size, -1)] = np.arange(pair_count(size))
    return free[..., position] * np.tri(size, k=-1) + np.eye(size)


def correlations(free: Floats, size: int) -> Floats:
    """The lower triangle, row by row."""
    rows = unit_triangle(free, size)
    rows /= np.linalg.norm(rows, axis=-1, keepdims=True)
    return (rows @ np.swapaxes(rows, -1, -2))[(..., *np.tril_indices(size, -1))]  # type: ignore[no-any-return]


def cholesky_of(pairs: Floats, size: int) -> Floats:
    lower = unit_triangle(pairs, size)
    return np.linalg.cholesky(lower + np.swapaxes(lower, -1, -2) - np.eye(size))


def free_numbers(pairs: Floats, size: int) -> Floats:
    """The inverse of `correlations`."""
    rows = cholesky_of(pairs, size)
    return (rows / np.diagonal(rows, axis1=-2, axis2=-1)[..., None])[(..., *np.tril_indices(size, -1))]


def log_lkj(triangle: Any, shape: float) -> Any:
    """The normalised log density of the free numbers."""
    size = triangle.shape[-1]
    power = size + 2 * shape - 1
    constant = sum(
        math.lgamma(power / 2) - math.lgamma((power - k) / 2) - k / 2 * math.log(math.pi) for k in range(size)
    )
    return constant - power / 2 * array_module(triangle).log((triangle**2).sum(axis=-1)).sum(axis=-1)


def draw_lkj(rng: np.random.Generator, count: int, size: int, shape: float) -> Floats:
    """`count` draws of the free numbers."""
    lengths = np.sqrt(rng.chisquare(size + 2 * shape - 1 - np.arange(size), (count, size)))
    return rng.standard_normal((count, pair_count(size))) / lengths[:, np.tril_indices(size, -1)[0]]
