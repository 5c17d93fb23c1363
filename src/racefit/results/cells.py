"""Parameters on their natural scale, in each cell of the design."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from racefit.design.coding import Cells
from racefit.design.design import Design
from racefit.design.formula import Variable
from racefit.design.predictors import Columns, Conditions, Indices
from racefit.inference.prior_draws import people_at
from racefit.models.race import Floats
from racefit.results.result import Result
from racefit.results.summary import NUMBERS_AT_ONCE, quantiles

OWN_COLUMNS = ("parameter", "subject", "median", "q2.5", "q97.5")


def cell_values(design: Design, name: str, coefficients: Floats, columns: Columns, person: Indices) -> Floats:
    """Threshold x ... x cell, from coefficients (..., person, coefficient), with covariates at their means.

    `columns` holds each cell's levels and `person` whose coefficients apply to it. Only `d` has several thresholds.
    """
    count = len(person)
    at_means = {variable: np.full(count, mean) for variable, (mean, _) in design.standards.items()}
    table = {variable: column[:, None] for variable, column in (at_means | dict(columns)).items()}
    conditions = Conditions(np.arange(count), person, np.full(count, np.inf), np.ones((count, 1), bool), table)
    value = design.value(name, coefficients, conditions)
    batch = (*coefficients.shape[:-2], count)
    leading = value.shape[: value.ndim - len(batch)]
    value = value.reshape(leading[0] if len(leading) == 2 else 1, -1, *value.shape[len(leading) :])[:, 0]
    return np.broadcast_to(value, (len(value), *batch))


def cells_over(result: Result, factors: Sequence[Variable]) -> Cells:
    """The combinations of `factors` that occur in the trials."""
    return Cells.of(factors, result.design.conditions(result.trials).flat(), result.design.levels)


def column_name(factor: Variable) -> str:
    return f"{factor.name} (factor)" if factor.name in OWN_COLUMNS else factor.name


def _rows(result: Result, name: str, cells: Cells, cell: Indices, subject: Indices | None = None) -> pd.DataFrame:
    """One row for each threshold and `cell`: of the `subject` beside it, or else of the median person."""
    design, population = result.design, result.population
    step = max(NUMBERS_AT_ONCE // (len(population) * len(design.coefficients)), 1)
    names, parts = design.parameters[name].names, []
    for first in range(0, len(cell), step):
        part = slice(first, first + step)
        columns, count = {factor: codes[cell[part]] for factor, codes in cells.codes.items()}, len(cell[part])
        if subject is None:
            coefficients, person = people_at(design.people(columns, count), population, np.zeros(())), np.arange(count)
        else:
            coefficients, person = result.individual, subject[part]
        values = cell_values(design, name, coefficients, columns, person)
        parts.append([quantiles(threshold, [0.5, 0.025, 0.975]) for threshold in values])
    numbers = np.concatenate(parts, axis=2).swapaxes(0, 1).reshape(3, -1)
    labels = {
        column_name(f): np.tile(np.array(cells.levels[f], object)[c[cell]], len(names)) for f, c in cells.codes.items()
    }
    parameter = np.repeat(names, len(cell))
    return pd.DataFrame({"parameter": parameter, **labels, **dict(zip(OWN_COLUMNS[2:], numbers, strict=True))})


def cells_table(result: Result) -> pd.DataFrame:
    """The population's median person (with an empty `subject`), then every subject."""
    design, groups, people = result.design, [], []
    by = design.description.spec.population.sd_by
    for name, parameter in design.parameters.items():
        cells = parameter.cells
        if by and parameter.positive and design.population.pooled:
            # The median of a normal cut at zero depends on its SD.
            cells = cells_over(result, list(dict.fromkeys([*cells.levels, Variable(by)])))
        if design.population.pooled:
            groups.append(_rows(result, name, cells, np.arange(len(cells))).assign(subject=""))
        theirs = np.ones((len(design.subjects), len(cells)), bool)
        for factor in set(cells.codes) & set(design.between):
            theirs &= design.between[factor][:, None] == cells.codes[factor]
        subject, cell = np.nonzero(theirs)
        labels = np.tile(np.array(design.subjects, object)[subject], len(parameter.names))
        people.append(_rows(result, name, cells, cell, subject).assign(subject=labels))
    table = pd.concat(groups + people, ignore_index=True)
    factors = [column for column in table.columns if column not in OWN_COLUMNS]
    table[factors] = table[factors].fillna("")
    return table[[*OWN_COLUMNS[:2], *factors, *OWN_COLUMNS[2:]]]
