"""The marginal likelihood of an ANOVA model given its g, at a cost that does not grow with the number of people.

People are independent given g, each with covariance V = I + Σ g Z Zᵀ over the random terms. So the data enter only
through Σ Xᵀ V⁻¹ X, with the outcome as X's last column. People who have the same cells share V, and where one
rotation makes V diagonal for every g (no cell is missing, or there are no random slopes) it falls apart into
scalars: the error strata of a classical ANOVA.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import helmert

from racefit.analysis.bayes_tests.integration import LogDensity
from racefit.analysis.bayes_tests.priors import LOG_G_LIMITS, RANDOM_SCALE, log_prior
from racefit.data.labels import Floats

Term = tuple[str, ...]
"""The factors of a main effect or interaction. As a random term, () is people's intercepts."""

NUMBERS_AT_ONCE = 2**19


@dataclass(frozen=True)
class Stratum:
    """Independent vectors of one length that share a covariance."""

    loadings: Floats
    """Z Zᵀ: random term x length x length."""
    rows: Floats
    """X: vector x length x column."""


def _coding(table: pd.DataFrame, term: Term) -> Floats:
    """Orthonormal sum-to-zero contrasts, a row for each of the table's."""
    parts = [helmert(len(table[name].cat.categories)).T[table[name].cat.codes] for name in term]
    return reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(len(a), -1), parts, np.ones((len(table), 1)))


def _strata(rows: Floats, slopes: Sequence[Floats], people: Sequence[Sequence[ArrayLike]]) -> list[Stratum]:
    """`people` lists, for each pattern of cells, the row numbers of everyone who has it."""
    strata = []
    scalars = defaultdict(list)
    for numbers in map(np.array, people):
        length = numbers.shape[1]
        loadings = np.reshape([z[numbers[0]] @ z[numbers[0]].T for z in slopes], (len(slopes), length, length))
        # If any rotation suits all the loadings, that of a mixture with unrelated weights does.
        rotation = np.linalg.eigh(np.tensordot(np.exp(np.sin(np.arange(len(slopes)))), loadings, 1))[1]
        rotated = rotation.T @ loadings @ rotation
        if np.allclose(rotated * (1 - np.eye(length)), 0):
            rotated_rows = rotation.T @ rows[numbers]
            for index in range(length):
                scalars[tuple(rotated[:, index, index].round(10))].append(rotated_rows[:, index])
        else:
            strata.append(Stratum(loadings, rows[numbers]))
    return strata + [Stratum(np.array(key)[:, None, None], np.vstack(parts)[:, None]) for key, parts in scalars.items()]


class LinearModels:
    """All the models of one data set: `table` has a categorical column for each factor and a row for each value."""

    def __init__(
        self, table: pd.DataFrame, values: Floats, people: "pd.Series[str]", fixed: list[Term], random: list[Term]
    ) -> None:
        codings = [_coding(table, term) for term in [(), *fixed]]
        ends = np.cumsum([coding.shape[1] for coding in codings])
        self._columns = {term: np.arange(ends[index], ends[index + 1]) for index, term in enumerate(fixed)}
        self._random_terms = len(random)
        self._values = len(values)

        rows = np.column_stack([*codings, (values - values.mean()) / values.std()])
        slopes = [_coding(table, term) for term in random]
        signature = np.hstack([np.ones((len(table), 1)), *slopes])
        patterns = defaultdict(list)
        for numbers in people.groupby(people, observed=True).indices.values():
            patterns[signature[numbers].tobytes()].append(numbers)
        self._strata = _strata(rows, slopes, list(patterns.values()))

    def work(self, model: Sequence[Term]) -> int:
        """Roughly the operations in one evaluation of a model."""
        width = len(self._columns_of(model))
        lengths = [stratum.rows.shape[1] for stratum in self._strata]
        return width**3 + sum(length**2 * (width**2 + 400) for length in lengths)

    def _columns_of(self, model: Sequence[Term]) -> list[int]:
        return [0, *(column for term in model for column in self._columns[term]), -1]

    def _stacked(self, columns: list[int]) -> list[tuple[Floats, Floats, Floats]]:
        """For the strata of each length: their loadings, their sizes, and products that turn V⁻¹ into Σ Xᵀ V⁻¹ X."""
        by_length = defaultdict(list)
        for stratum in self._strata:
            rows = stratum.rows[:, :, columns]
            products = np.tensordot(rows, rows, (0, 0)).transpose(0, 2, 1, 3).reshape(-1, len(columns) ** 2)
            by_length[rows.shape[1]].append((stratum.loadings, len(rows), products))
        return [
            (np.stack(loadings, axis=1), np.array(sizes, dtype=float), np.vstack(products))
            for loadings, sizes, products in (zip(*group, strict=True) for group in by_length.values())
        ]

    def log_density(self, model: Sequence[Term], scale: float) -> LogDensity:
        """Prior times marginal likelihood, up to a factor that all models share, as a function of log g: first of the
        random terms, then of the model's. The grand mean, the effects and the residual variance are integrated out."""
        columns = self._columns_of(model)
        stacked = self._stacked(columns)
        random = self._random_terms
        owners = [random + index for index, term in enumerate(model) for _ in self._columns[term]]
        scales = np.array([RANDOM_SCALE] * random + [scale] * len(model))
        diagonal = np.arange(len(columns))

        def evaluate(log_g: Floats) -> Floats:
            bounded = np.clip(log_g, *LOG_G_LIMITS)
            g = np.exp(bounded)
            gram = np.zeros((len(g), len(columns) ** 2))
            log_determinant = bounded[:, owners].sum(axis=1)
            for loadings, sizes, products in stacked:
                precisions, log_determinants = _invert(np.tensordot(g[:, :random], loadings, 1))
                gram += precisions.reshape(len(g), -1) @ products
                log_determinant += log_determinants @ sizes
            matrix = gram.reshape(len(g), len(columns), len(columns))
            matrix[:, diagonal[1:-1], diagonal[1:-1]] += 1 / g[:, owners]
            _, log_pivots = _cholesky(matrix)
            log_determinant += log_pivots[:, :-1].sum(axis=1)
            # The last pivot is the residual sum of squares.
            log_likelihood = -0.5 * (log_determinant + (self._values - 1) * log_pivots[:, -1])
            return np.asarray(log_likelihood + log_prior(np.maximum(log_g, LOG_G_LIMITS[0]), scales).sum(axis=1))

        chunk = max(1, NUMBERS_AT_ONCE // (len(columns) ** 2 + sum(len(products) for *_, products in stacked)))
        return lambda log_g: np.concatenate([evaluate(log_g[at : at + chunk]) for at in range(0, len(log_g), chunk)])


def _cholesky(matrices: Floats) -> tuple[Floats, Floats]:
    """Cholesky factors and their log pivots. The diagonal gains a few rounding errors, which extreme g need."""
    diagonal = np.arange(matrices.shape[-1])
    matrices[..., diagonal, diagonal] *= 1 + 1e-13
    roots = np.linalg.cholesky(matrices)
    return np.asarray(roots, dtype=float), 2 * np.log(roots[..., diagonal, diagonal])


def _invert(random_part: Floats) -> tuple[Floats, Floats]:
    """V⁻¹ and log |V|."""
    if random_part.shape[-1] == 1:
        return 1 / (1 + random_part), np.log1p(random_part[..., 0, 0])
    roots, log_pivots = _cholesky(random_part + np.eye(random_part.shape[-1]))
    inverse_roots = np.linalg.inv(roots)
    return inverse_roots.mT @ inverse_roots, log_pivots.sum(axis=-1)
