"""From terms to design columns: cells, orthonormal contrasts and slopes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from racefit.design.formula import Term, Variable, term_name
from racefit.design.predictors import Columns, Indices, Levels, distinct
from racefit.errors import InputError
from racefit.models.race import Floats

MOST_CELLS = 400
MOST_COMBINATIONS = 10_000
TOO_MANY_LEVELS = "A column of numbers is a factor unless you write linear(column); an item's ID cannot be a factor."
TOLERANCE = 1e-8
Standards = Mapping[Variable, tuple[float, float]]
"""Each covariate's mean and SD."""


def factors_of(term: Term) -> Term:
    return tuple(variable for variable in term if not variable.is_covariate)


def covariates_of(term: Term) -> frozenset[Variable]:
    return frozenset(variable for variable in term if variable.is_covariate)


@dataclass(frozen=True, eq=False)
class Cells:
    """The combinations of some factors that occur in the data, in sorted order."""

    levels: Levels
    codes: Columns

    @classmethod
    def of(cls, factors: Sequence[Variable], columns: Columns, levels: Levels) -> "Cells":
        return cls({factor: levels[factor] for factor in factors}, distinct(columns, factors))

    def __len__(self) -> int:
        return max((len(codes) for codes in self.codes.values()), default=1)

    def _key(self, columns: Columns) -> Indices:
        key = np.zeros((), np.int64)
        for factor, labels in self.levels.items():
            key = key * len(labels) + columns[factor]
        return key

    def find(self, columns: Columns) -> Indices:
        """Each row's cell, or -1 for a combination that does not occur."""
        known, wanted = np.atleast_1d(self._key(self.codes)), self._key(columns)
        found = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
        return np.where(known[found] == wanted, found, -1)

    def labels(self) -> list[dict[str, str]]:
        return [
            {factor.name: self.levels[factor][codes[cell]] for factor, codes in self.codes.items()}
            for cell in range(len(self))
        ]


@dataclass(frozen=True, eq=False)
class Block:
    """The columns of one term."""

    term: Term
    cells: Cells
    coding: Floats
    """Cell x column."""
    kind: Literal["mean", "effect"]
    standards: Standards

    @property
    def scale(self) -> float:
        """What a coefficient is divided by to be per unit of its covariates."""
        return float(np.prod([sd for _, sd in self.standards.values()]))

    def matrix(self, columns: Columns) -> Floats:
        """The broadcast shape of `columns`, by column. Cells that do not occur get zeros."""
        matrix: Floats = np.vstack([self.coding, np.zeros_like(self.coding[:1])])[self.cells.find(columns)]
        for covariate, (mean, sd) in self.standards.items():
            matrix = matrix * ((columns[covariate] - mean) / sd)[..., None]
        return matrix

    def suffixes(self) -> list[str]:
        """What follows the parameter's name in each column's label."""
        if not self.term:
            return [""]
        if self.coding.shape[1] < len(self.cells):
            return [f"[{term_name(self.term)}#{column + 1}]" for column in range(self.coding.shape[1])]
        return [
            "[" + ",".join(f"{v.name}={cell[v.name]}" if v.name in cell else v.name for v in self.term) + "]"
            for cell in self.cells.labels()
        ]


def _helmert(count: int) -> Floats:
    """Column j sets level j + 1 against the earlier ones."""
    level, column = np.arange(count)[:, None], np.arange(count - 1)[None]
    return np.where(level <= column, -1.0, np.where(level == column + 1, level, 0.0))


def _readable_patterns(cells: Cells) -> Floats:
    """Patterns that span all the cells: products of Helmert contrasts, then single cells from the last."""
    singles, products = np.eye(len(cells))[:, ::-1], np.ones((len(cells), 1))
    for factor, codes in cells.codes.items():
        helmert = _helmert(len(cells.levels[factor]))[codes]
        products = (products[:, :, None] * helmert[:, None]).reshape(len(cells), -1)
        if products.shape[1] > MOST_CELLS:
            return singles
    return np.hstack([products, singles])


def _contrasts(cells: Cells, grid: Columns, earlier: Floats) -> Floats:
    """An orthonormal basis for the patterns over `cells` that the `earlier` columns on `grid` cannot make."""
    indicators = np.eye(len(cells))[np.broadcast_to(cells.find(grid), len(earlier))]
    residual = indicators - earlier @ np.linalg.lstsq(earlier, indicators, rcond=TOLERANCE)[0]
    _, strength, directions = np.linalg.svd(residual, full_matrices=False)
    space = directions[strength > TOLERANCE]
    if len(space) == len(cells):
        return np.eye(len(cells))
    # Any orthonormal basis gives the same model, so take one that is easy to read.
    basis = np.zeros((len(cells), 0))
    for candidate in (space.T @ space @ _readable_patterns(cells)).T:
        rest = candidate - basis @ (basis.T @ candidate)
        if np.linalg.norm(rest) > 1e-4:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return np.where(np.abs(basis) < 1e-12, 0.0, basis)


def _refuse_more(count: int, limit: int, message: str) -> None:
    if count > limit:
        raise InputError(f"{message}, and the limit is {limit:,}. {TOO_MANY_LEVELS}")


def code_terms(
    base: Term, others: Sequence[Term], columns: Columns, levels: Levels, standards: Standards
) -> list[Block]:
    """`base` gets one column a cell, and the others what is left. A term that adds nothing gets no columns."""
    cells = {term: Cells.of(factors_of(term), columns, levels) for term in (base, *others)}
    for term, of_term in cells.items():
        _refuse_more(len(of_term), MOST_CELLS, f"the term '{term_name(term)}' has {len(of_term):,} cells")
    everything = Cells.of(list(dict.fromkeys(f for term in cells for f in factors_of(term))), columns, levels)
    grid, size = everything.codes, len(everything)
    _refuse_more(size, MOST_COMBINATIONS, f"its factors occur in {size:,} combinations")
    blocks = [Block(base, cells[base], np.eye(len(cells[base])), "mean", {})]
    # Coarser terms go first, so that a nested factor adds to what it is nested in. Their written order plays no part.
    for term in sorted(others, key=lambda term: (len(cells[term]), len(term), sorted(v.name for v in term))):
        earlier = [np.zeros((size, 1))] + [
            block.coding[np.broadcast_to(block.cells.find(grid), size)]
            for block in blocks
            if covariates_of(block.term) == covariates_of(term)
        ]
        coding = _contrasts(cells[term], grid, np.hstack(earlier))
        blocks.append(Block(term, cells[term], coding, "effect", {v: standards[v] for v in term if v.is_covariate}))
        width = sum(block.coding.shape[1] for block in blocks)
        _refuse_more(width, MOST_CELLS, f"its terms have {width} coefficients or more")
    return [blocks[0], *sorted(blocks[1:], key=lambda block: (len(block.term), bool(block.standards)))]


def matrix_of(blocks: Sequence[Block], columns: Columns) -> Floats:
    matrices = [block.matrix(columns) for block in blocks]
    shape = np.broadcast_shapes(*(matrix.shape[:-1] for matrix in matrices))
    return np.concatenate([np.broadcast_to(matrix, (*shape, matrix.shape[-1])) for matrix in matrices], axis=-1)
