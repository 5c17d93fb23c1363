"""One parameter's formula, coded twice: for each subject's own coefficients, and for their population means."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from racefit.design.coding import Block, Cells, Standards, check_identified, code_terms, factors_of, matrix_of
from racefit.design.description import owner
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

    @property
    def free(self) -> NDArray[np.bool_]:
        return np.isnan(self.fixed)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(variable for block in self.full for variable in block.term))

    def matrix(self, columns: Columns) -> tuple[Floats, Floats]:
        """The columns of a subject's free coefficients, and what the fixed ones add."""
        matrix = matrix_of(self.own, columns)
        return matrix[..., self.free], matrix @ np.nan_to_num(self.fixed)

    def mean_matrix(self, between: Columns, subjects: int) -> Floats:
        """Subject x own coefficient x population coefficient: what turns the latter into each subject's means."""
        within = Cells.of([f for f in self.cells.levels if f not in between], self.cells.codes, self.cells.levels)
        slopes = {v: standard for block in self.own for v, standard in block.standards.items()}
        # Both codings are linear in the products of covariates, so enough arbitrary values pin down the map.
        repeats = 3 * len(self.own) if slopes else 1
        rows, rng = len(within) * repeats, np.random.default_rng(0)
        probes: dict[Variable, NDArray[Any]] = {f: np.tile(codes, repeats) for f, codes in within.codes.items()}
        probes |= {variable: rng.normal(mean, sd, rows) for variable, (mean, sd) in slopes.items()}
        own = matrix_of(self.own, probes)
        full = matrix_of(self.full, probes | {variable: values[:, None] for variable, values in between.items()})
        own, full = np.broadcast_to(own, (rows, own.shape[-1])), np.broadcast_to(full, (subjects, rows, full.shape[-1]))
        matrix = (np.linalg.pinv(own) @ full)[:, self.free]
        return np.where(np.abs(matrix) < 1e-10, 0.0, matrix)

    def coefficients(self, blocks: tuple[Block, ...], kept: NDArray[np.bool_] | None = None) -> list[Coefficient]:
        columns = [(block, suffix) for block in blocks for suffix in block.suffixes()]
        return [
            Coefficient(name + suffix, self.parameter.name, block.kind, name + _family(block, suffix), block.scale)
            for name in self.names
            for column, (block, suffix) in enumerate(columns)
            if kept is None or kept[column]
        ]


def _family(block: Block, suffix: str) -> str:
    return suffix if block.kind == "mean" else f"[{':'.join(variable.name for variable in block.term)}]"


def _base(terms: tuple[Term, ...], between: Collection[Variable]) -> Term:
    """The term that gets cells: the intercept, else the first within-subject one, else the first."""
    plain = [term for term in terms if term == factors_of(term)]
    if not plain:
        raise InputError("a formula with only covariates needs its intercept. Remove the '0 +'.")
    return () if () in terms else next((term for term in plain if set(term) - set(between)), plain[0])


def _code(base: Term, terms: list[Term], sample: Sample) -> list[Block]:
    others = {frozenset(term): term for term in reversed(terms) if not set(term) <= set(base)}
    return code_terms(base, list(others.values())[::-1], sample.columns, sample.levels, sample.standards)


def _fixed_cells(parameter: Parameter, link: LinkName, own: list[Block], settings: Mapping[str, float]) -> Floats:
    fixed = np.full(sum(block.coding.shape[1] for block in own), np.nan)
    cells = [{f"{name}={level}" for name, level in cell.items()} for cell in own[0].cells.labels()]
    labels = [parameter.name + suffix for suffix in own[0].suffixes()]
    for key, value in settings.items():
        if owner(key) == parameter.name:
            wanted = {"=".join(map(str.strip, part.split("=", 1))) for part in key.partition("[")[2][:-1].split(",")}
            chosen = [i for i, cell in enumerate(cells) if wanted <= cell or key == labels[i]]
            if not chosen:
                hint = suggest(key, labels) if own[0].term else "Start its formula with '0 +' to give it cells."
                raise InputError(f"'{key}' under [fixed] is not one of a subject's cells. {hint}")
            fixed[chosen] = to_link(link, value)
    if not np.isnan(fixed).any():
        raise InputError("every cell is fixed. Leave one free, or give the parameter one number.")
    return fixed


def design_parameter(
    parameter: Parameter,
    terms: tuple[Term, ...],
    sample: Sample,
    fixed: Mapping[str, float],
    thresholds: int,
    positive: bool,
) -> ParameterDesign:
    base = _base(terms, sample.between)
    full = _code(base, list(terms), sample)
    check_identified(full, sample.columns)
    own_base, *own_terms = (tuple(v for v in term if v not in sample.between) for term in (base, *terms))
    own = [block for block in _code(own_base, own_terms, sample) if block.coding.size]
    if positive and len(full) > 1:
        raise InputError(
            "a positive_normal population needs one coefficient for each cell, with no effects or covariates. "
            "Write the formula as \"1\", or as one term such as \"0 + load:match\"."
        )
    link = "identity" if positive else parameter.link
    factors = list(dict.fromkeys(factor for term in terms for factor in factors_of(term)))
    numbered = tuple(f"{parameter.name}{k + 1}" for k in range(thresholds))
    return ParameterDesign(
        parameter=parameter,
        link=link,
        positive=positive,
        names=numbered if link == "ordered" else (parameter.name,),
        own=tuple(own),
        full=tuple(full),
        fixed=_fixed_cells(parameter, link, own, fixed),
        cells=Cells.of(factors, sample.columns, sample.levels),
    )
