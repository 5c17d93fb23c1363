"""From values by cell to the coefficients that give them, whatever the formula's coding."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from racefit.data.labels import matching
from racefit.design.coding import covariates_of
from racefit.design.description import RANGES, about, owner
from racefit.design.design import Design
from racefit.design.formula import Variable
from racefit.design.parameter import ParameterDesign
from racefit.design.predictors import Columns
from racefit.errors import InputError, suggest
from racefit.models.links import to_link
from racefit.models.process import parameters_of
from racefit.models.race import Floats
from racefit.studies.values import Entry, Given

ROUNDING = 0.01
"""How far, on the link scale, a given value may be from the nearest that its formula can make."""
Linear = Callable[[Columns], Floats]
"""Cell x (coefficients, then what is fixed)."""


def _label(parameter: ParameterDesign, name: str, cell: int, slope: Sequence[Variable]) -> str:
    parts = [f"{factor}={level}" for factor, level in parameter.cells.labels()[cell].items()]
    parts += [covariate.name for covariate in slope]
    return f"{name}[{','.join(parts)}]" if parts else name


def _cells_of(entry: Entry, parameter: ParameterDesign) -> NDArray[np.bool_]:
    cells = parameter.cells
    factors, chosen = {factor.name: factor for factor in cells.levels}, np.ones(len(cells), bool)
    for name, level in entry.cell.items():
        if name not in factors:
            raise InputError(f"'{entry.key}': the formula of {parameter.parameter.name} has no factor '{name}'.")
        levels = cells.levels[factors[name]]
        found = [level] if level in levels else matching(level, levels)
        if not found:
            raise InputError(f"'{entry.key}': '{name}' has no level '{level}'. {suggest(level, levels)}")
        chosen &= np.isin(cells.codes[factors[name]], [levels.index(one) for one in found])
    if not chosen.any():
        raise InputError(f"'{entry.key}': the design has no such cell.")
    return chosen


def _by_cell(parameter: ParameterDesign, name: str, slope: Sequence[Variable], entries: Sequence[Entry]) -> Floats:
    """NaN where nothing is given. The key that names more factors wins."""
    values, detail = np.full(len(parameter.cells), np.nan), np.full(len(parameter.cells), -1)
    own = [entry for entry in entries if entry.name == name and entry.covariates == {v.name for v in slope}]
    for entry in sorted(own, key=lambda entry: -len(entry.cell)):
        chosen = _cells_of(entry, parameter) & (detail <= len(entry.cell))
        if (clash := np.flatnonzero(chosen & (detail >= 0) & (values != entry.value))).size:
            raise InputError(
                f"'{_label(parameter, name, clash[0], slope)}' is given two values. Name that cell itself."
            )
        values[chosen], detail[chosen] = entry.value, len(entry.cell)
    return values


def _on_link_scale(parameter: ParameterDesign, natural: Floats) -> Floats:
    with np.errstate(all="ignore"):
        linked: Floats = to_link(parameter.link, natural)
    given = ~np.isnan(natural).any(axis=0)
    bad = given & ~(np.isfinite(linked) & ((natural > 0) | (not parameter.positive))).all(axis=0)
    if bad.any():
        cell, wanted = int(np.argmax(bad)), RANGES.get(parameter.parameter.link, "above 0")
        shown = ", ".join(f"{value:g}" for value in natural[:, cell])
        raise InputError(f"'{_label(parameter, parameter.parameter.name, cell, ())}' must be {wanted}, not {shown}.")
    return linked


def _slopes(parameter: ParameterDesign) -> list[tuple[Variable, ...]]:
    """First no covariates, for the cells' values, then each product of covariates that has a slope."""
    products = dict.fromkeys(covariates_of(block.term) for block in parameter.full)
    return [tuple(v for v in parameter.variables if v in covariates) for covariates in products]


def _rows(design: Design, parameter: ParameterDesign, linear: Linear, slope: Sequence[Variable]) -> Floats:
    """What makes each cell's value with covariates at their means, or its slope: a difference over one unit."""

    def at(raised: Sequence[Variable]) -> Floats:
        count = len(parameter.cells)
        covariates = {v: np.full(count, mean + (v in raised)) for v, (mean, _) in design.standards.items()}
        return linear({**covariates, **parameter.cells.codes})

    corners = [raised for size in range(len(slope) + 1) for raised in combinations(slope, size)]
    return np.asarray(sum((-1) ** (len(slope) - len(raised)) * at(raised) for raised in corners))


def _solve(
    parameter: ParameterDesign, rows: Floats, entries: Sequence[Entry], occurs: NDArray[np.bool_], tolerance: float
) -> Floats:
    slopes = _slopes(parameter)
    wanted = [np.array([_by_cell(parameter, name, slope, entries) for name in parameter.names]) for slope in slopes]
    targets = np.hstack([_on_link_scale(parameter, wanted[0]), *wanted[1:]]) - rows[:, -1]
    matrix, occurs, solutions = rows[:, :-1], np.tile(occurs, len(slopes)), []
    for name, target in zip(parameter.names, targets, strict=True):
        given = occurs & ~np.isnan(target)
        inverse = np.linalg.pinv(matrix[given], rcond=1e-10)
        unknown = occurs & (np.abs(matrix - matrix @ inverse @ matrix[given]).max(axis=1) > 1e-8)
        solutions.append(inverse @ target[given])
        miss = np.where(given, np.abs(matrix @ solutions[-1] - target), 0)
        slope, cell = divmod(int(np.argmax(unknown if unknown.any() else miss)), len(parameter.cells))
        label = _label(parameter, name, cell, slopes[slope])
        if unknown.any():
            raise InputError(f"'{label}' needs a value.")
        if miss.max() > tolerance:
            raise InputError(
                f"the formula of {parameter.parameter.name} cannot give '{label}' that value beside the others. Leave "
                "out the cells that are fixed or follow from the rest, or add the interaction to the formula."
            )
    return np.concatenate(solutions)


def _check_names(design: Design, entries: Sequence[Entry]) -> None:
    estimated = {name: parameter for parameter in design.parameters.values() for name in parameter.names}
    fixed = {name: float(value.flat[0]) for name, value in design.constants.items() if name != "d"}
    fixed |= {f"d{k + 1}": float(row[0]) for k, row in enumerate(design.constants.get("d", ()))}
    fixed |= {p.name: 0.0 for p in parameters_of(design.description.race) if not design.is_on(p.name)}
    for entry in entries:
        if entry.name in estimated:
            slopes = [{v.name for v in slope} for slope in _slopes(estimated[entry.name])]
            if entry.covariates not in slopes:
                raise InputError(
                    f"'{entry.key}' is neither a cell, such as v[match=yes], nor a slope in the formula, such as "
                    "v[linear(x)]."
                )
        elif entry.name not in fixed:
            raise InputError(f"the model has no parameter '{entry.name}'. {suggest(entry.name, [*estimated, *fixed])}")
        elif not np.isclose(entry.value, fixed[entry.name]):
            raise InputError(
                f"the model fixes {entry.name} at {fixed[entry.name]:g}. To simulate with {entry.value:g}, give it "
                'that number or a formula, such as "1", in the model.'
            )


def _own(parameter: ParameterDesign) -> Linear:
    def linear(columns: Columns) -> Floats:
        matrix, offset = parameter.matrix(columns)
        both = np.concatenate([matrix, offset[..., None]], axis=-1)
        return np.broadcast_to(both, (len(parameter.cells), both.shape[-1]))

    return linear


def _pooled(design: Design, parameter: ParameterDesign) -> Linear:
    def linear(columns: Columns) -> Floats:
        own = _own(parameter)(columns)
        means = parameter.mean_matrix({v: columns[v] for v in design.between if v in columns}, len(own))
        return np.hstack([np.einsum("co,com->cm", own[:, :-1], means), own[:, -1:]])

    return linear


def _stacked(design: Design, parameter: ParameterDesign, linear: Linear) -> Floats:
    return np.vstack([_rows(design, parameter, linear, slope) for slope in _slopes(parameter)])


def population_means(design: Design, given: Given) -> Floats:
    """The coefficients of `design.population.means`."""
    means = []
    with about("values"):
        _check_names(design, given.typical)
        for parameter in design.parameters.values():
            rows, everywhere = (
                _stacked(design, parameter, _pooled(design, parameter)),
                np.ones(len(parameter.cells), bool),
            )
            means.append(_solve(parameter, rows, given.typical, everywhere, np.inf if given.estimated else ROUNDING))
    return np.concatenate(means)[design.population.reaches]


def own_coefficients(design: Design, given: Given, subjects: Sequence[str]) -> Floats:
    """Subject x coefficient, when the design's subjects take the values of these `subjects` of `given`."""
    rows = {name: _stacked(design, parameter, _own(parameter)) for name, parameter in design.parameters.items()}
    people = []
    for at, subject in enumerate(subjects):
        with about(f"values of subject '{subject}'"):
            entries, own = given.people.get(subject, []), []
            _check_names(design, entries)
            for name, parameter in design.parameters.items():
                occurs = np.ones(len(parameter.cells), bool)
                for factor in set(parameter.cells.codes) & set(design.between):
                    occurs &= parameter.cells.codes[factor] == design.between[factor][at]
                own.append(_solve(parameter, rows[name], entries, occurs, np.inf if given.estimated else ROUNDING))
        people.append(np.concatenate(own))
    return np.array(people)


def population_sds(design: Design, sd: float | Mapping[str, Any]) -> Floats:
    """One for each of `design.population.sds`, from a number, or from numbers by parameter or by the SD's label."""
    sds = design.population.sds
    names = [(c.label, c.family, owner(c.label), c.parameter) for c in sds]
    table = dict(sd) if isinstance(sd, Mapping) else {c.parameter: sd for c in sds}
    for key, value in table.items():
        if not any(key in own for own in names):
            raise InputError(f"sd: nothing called '{key}' varies. {suggest(key, dict.fromkeys(sum(names, ())))}")
        if not isinstance(value, int | float | np.number) or not 0 <= value < np.inf:
            raise InputError(f"sd must be a number from 0 up, not {value!r}.")
    return np.array(
        [next((table[key] for key in own if key in table), 0.0) * c.scale for own, c in zip(names, sds, strict=True)]
    )
