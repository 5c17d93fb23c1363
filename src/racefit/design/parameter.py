"""One parameter's formula, coded twice: for each subject's own coefficients, and for their population means."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from racefit.design.aliasing import aliasing, is_emptied
from racefit.design.cell_keys import Cell, closest_key, names_cell, owner
from racefit.design.coding import Block, Cells, Standards, code_terms, factors_of, matrix_of
from racefit.design.formula import Term, Variable
from racefit.design.predictors import Columns, Levels
from racefit.errors import InputError, suggest
from racefit.models.links import to_link
from racefit.models.race import Floats, LinkName, Parameter


@dataclass(frozen=True)
class Coefficient:
    label: str
    parameter: str
    kind: str
    """`mean` for intercepts and cells; `effect` for contrasts and slopes."""
    family: str
    """The label of its population SD, which the effects of one term share."""
    scale: float
    """Slopes are sampled per SD of the covariate, and divided by this to be reported per unit."""
    cell: Cell = frozenset()
    """Empty unless it stands for one cell."""


@dataclass(frozen=True, eq=False)
class Sample:
    """What coding needs to know about the data."""

    columns: Columns
    """Flat: one row for each condition and accumulator that races."""
    levels: Levels
    standards: Standards
    between: Columns
    """Each subject's value of the variables that are constant within every subject."""
    subjects: int
    pooled: bool


@dataclass(frozen=True, eq=False)
class ParameterDesign:
    parameter: Parameter
    link: LinkName
    """The parameter's own, or the identity in a positive-normal population."""
    positive: bool
    names: tuple[str, ...]
    """The parameter's name, or one for each threshold. Each has its own copy of the coefficients."""
    own: tuple[Block, ...]
    full: tuple[Block, ...]
    fixed: Floats
    """For each column of `own`, its value on the link scale, or NaN if it is estimated."""
    cells: Cells
    """Of all the factors in the formula."""
    emptied: tuple[Term, ...]
    """Interactions that were left out, because empty cells or nesting leave them nothing to estimate."""

    @property
    def free(self) -> NDArray[np.bool_]:
        return np.isnan(self.fixed)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(variable for block in self.full for variable in block.term))

    def matrix(self, columns: Columns) -> tuple[Floats, Floats]:
        """The columns of a subject's free coefficients, and what the fixed ones add. No effect moves a fixed cell."""
        matrix, count = matrix_of(self.own, columns), len(self.own[0].cells)
        in_free_cell = 1 - matrix[..., :count] @ ~self.free[:count]
        return matrix[..., self.free] * in_free_cell[..., None], matrix @ np.nan_to_num(self.fixed)

    def mean_matrix(self, between: Columns, subjects: int) -> Floats:
        """Subject x own coefficient x population coefficient: what turns the latter into each subject's means."""
        within = Cells.of([f for f in self.cells.levels if f not in between], self.cells.codes, self.cells.levels)
        slopes = {v: standard for block in self.own for v, standard in block.standards.items()}
        # Both codings are linear in the products of covariates, so enough arbitrary values pin down the map.
        repeats = 3 * len(self.own) if slopes else 1
        rows, rng = len(within) * repeats, np.random.default_rng(0)
        probes: dict[Variable, NDArray[Any]] = {f: np.tile(codes, repeats) for f, codes in within.codes.items()}
        probes |= {variable: rng.normal(mean, sd, rows) for variable, (mean, sd) in slopes.items()}
        own, _ = self.matrix(probes)
        full = matrix_of(self.full, probes | {variable: values[:, None] for variable, values in between.items()})
        own, full = np.broadcast_to(own, (rows, own.shape[-1])), np.broadcast_to(full, (subjects, rows, full.shape[-1]))
        matrix = np.linalg.pinv(own) @ full
        return np.where(np.abs(matrix) < 1e-10, 0.0, matrix)

    def coefficients(self, blocks: tuple[Block, ...], kept: NDArray[np.bool_] | None = None) -> list[Coefficient]:
        columns = [(block, *column) for block in blocks for column in zip(block.suffixes(), _cells(block), strict=True)]
        return [
            Coefficient(name + end, self.parameter.name, block.kind, name + _family(block, end), block.scale, cell)
            for name in self.names
            for column, (block, end, cell) in enumerate(columns)
            if kept is None or kept[column]
        ]


def _cells(block: Block) -> list[Cell]:
    if block.kind == "effect":
        return [frozenset()] * block.coding.shape[1]
    return [frozenset(f"{name}={level}" for name, level in cell.items()) for cell in block.cells.labels()]


def _family(block: Block, suffix: str) -> str:
    return suffix if block.kind == "mean" else f"[{':'.join(variable.name for variable in block.term)}]"


def _base(terms: tuple[Term, ...], between: Collection[Variable]) -> Term:
    """The term that gets cells: the intercept, else the first within-subject one, else the first."""
    plain = [term for term in terms if term == factors_of(term)]
    if not plain:
        raise InputError("a formula with only covariates needs its intercept. Remove the '0 +'.")
    return () if () in terms else next((term for term in plain if set(term) - set(between)), plain[0])


def _code(base: Term, terms: Sequence[Term], sample: Sample) -> list[Block]:
    others = {frozenset(term): term for term in reversed(terms) if not set(term) <= set(base)}
    return code_terms(base, list(others.values()), sample.columns, sample.levels, sample.standards)


def _fixed_cells(name: str, base: Block, settings: Mapping[str, float]) -> Floats:
    """Each cell's value on the natural scale, or NaN."""
    cells = {name + suffix: cell for suffix, cell in zip(base.suffixes(), _cells(base), strict=True)}
    keys = [key for key in settings if owner(key) == name]
    for key in keys:
        if not any(names_cell(key, label, cell) for label, cell in cells.items()):
            hint = suggest(key, cells) if base.term else "Start its formula with '0 +' to give it cells."
            raise InputError(f"'{key}' under [fixed] is not one of a subject's cells. {hint}")
    chosen = [closest_key(keys, label, cell) for label, cell in cells.items()]
    if all(chosen):
        raise InputError("every cell is fixed. Leave one free, or give the parameter one number.")
    return np.array([settings[key] if key else np.nan for key in chosen])


def _fixed_columns(values: Floats, own: Sequence[Block], full: Sequence[Block], columns: Columns) -> Floats:
    """`values` for the cells, then 0 for the effects that act on fixed cells alone and NaN for the rest."""
    effects = np.full(sum(block.coding.shape[1] for block in own[1:]), np.nan)
    if len(full) > 1 and not np.isnan(values).all():
        is_free = np.isnan(values)[own[0].cells.find(columns)]
        free = {variable: column[is_free] for variable, column in columns.items()}
        if problem := aliasing(full, free):
            raise InputError(f"beside the [fixed] cells, {problem} Write one term of cells, such as '0 + E:match'.")
        effects[~matrix_of(own, free)[:, len(values) :].any(axis=0)] = 0
    return np.concatenate([values, effects])


def design_parameter(
    parameter: Parameter,
    terms: tuple[Term, ...],
    sample: Sample,
    fixed: Mapping[str, float],
    thresholds: int,
    positive: bool,
) -> ParameterDesign:
    base = _base(terms, sample.between)
    own_base, *own_terms = (tuple(v for v in term if v not in sample.between) for term in (base, *terms))
    if not sample.pooled:
        # With no population to act on, differences between groups are in each subject's own coefficients.
        base, terms = own_base, tuple(own_terms)
    full = _code(base, terms, sample)
    emptied = [block for block in full if is_emptied(block, full, sample.columns)]
    full = [block for block in full if block not in emptied]
    if problem := aliasing(full, sample.columns):
        raise InputError(f"{problem} Remove one of them.")
    if positive and len(full) > 1:
        raise InputError(
            "a positive_normal population needs one coefficient for each cell, with no effects or covariates. "
            'Write the formula as "1", or as one term such as "0 + match" or "0 + load:match".'
        )
    own = [block for block in _code(own_base, own_terms, sample) if block.coding.size]
    link = "identity" if positive else parameter.link
    values = _fixed_cells(parameter.name, own[0], fixed)
    factors = list(dict.fromkeys(factor for term in terms for factor in factors_of(term)))
    numbered = tuple(f"{parameter.name}{k + 1}" for k in range(thresholds))
    return ParameterDesign(
        parameter=parameter,
        link=link,
        positive=positive,
        names=numbered if link == "ordered" else (parameter.name,),
        own=tuple(own),
        full=tuple(full),
        fixed=_fixed_columns(to_link(link, values), own, full, sample.columns),
        cells=Cells.of(factors, sample.columns, sample.levels),
        emptied=tuple(block.term for block in emptied),
    )
