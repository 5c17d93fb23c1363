"""The variables of the formulas, evaluated for each condition and accumulator."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from racefit.data.trials import Trials
from racefit.design.description import Description
from racefit.design.formula import ACCUMULATOR, MATCH, Variable
from racefit.errors import InputError, listing

Indices = NDArray[np.int64]
Levels = Mapping[Variable, tuple[str, ...]]
Columns = Mapping[Variable, NDArray[Any]]
"""Arrays that broadcast together: level numbers for factors, floats for covariates."""
NO_YES = ("no", "yes")


def group_rows(columns: Iterable[NDArray[Any]], size: int) -> tuple[Indices, Indices]:
    """Number the distinct rows in sorted order. Returns each row's number, and one row for each number."""
    key, span = np.zeros(size, np.int64), 1
    for column in columns:
        if not size or (column == column[0]).all():
            continue
        codes = column if column.dtype.kind in "ib" else np.unique(column, return_inverse=True)[1]
        codes = codes.astype(np.int64) - int(codes.min())
        count = int(codes.max()) + 1
        if span * count >= 2**62:
            key = np.unique(key, return_inverse=True)[1]
            span = size
        key, span = key * count + codes, span * count
    _, first, number = np.unique(key, return_index=True, return_inverse=True)
    return number, first


def distinct(columns: Columns, variables: Iterable[Variable]) -> dict[Variable, NDArray[Any]]:
    """The combinations of `variables` that occur in flat `columns`, sorted."""
    variables = list(variables)
    if not variables:
        return {}
    _, first = group_rows((columns[variable] for variable in variables), len(columns[variables[0]]))
    return {variable: columns[variable][first] for variable in variables}


@dataclass(frozen=True, eq=False)
class Conditions:
    """Trials of one subject that the model cannot tell apart before the response."""

    of_trial: Indices
    subject: Indices
    deadline: NDArray[np.float64]
    racing: NDArray[np.bool_]
    """Condition x accumulator."""
    columns: Columns
    """Condition x accumulator, with an axis of size 1 for what the accumulators share."""

    def __len__(self) -> int:
        return len(self.subject)

    def flat(self) -> dict[Variable, NDArray[Any]]:
        """One row for each accumulator that races."""
        return {variable: self.per_racer(column) for variable, column in self.columns.items()}

    def per_racer(self, column: NDArray[Any]) -> NDArray[Any]:
        return np.broadcast_to(column, self.racing.shape)[self.racing]


def levels_in(description: Description, trials: Trials) -> dict[Variable, tuple[str, ...]]:
    def of(variable: Variable) -> tuple[str, ...]:
        if variable == Variable(ACCUMULATOR):
            return trials.responses
        if description.is_per_accumulator(variable):
            return NO_YES
        return tuple(trials.factors[variable.column].cat.categories)

    return {variable: of(variable) for variable in description.variables if not variable.is_covariate}


def _positions(trials: Trials, column: str, labels: tuple[str, ...]) -> Indices:
    """Where each trial's level stands in `labels`, or -1."""
    factor = trials.factors[column].cat
    lookup = np.array([labels.index(level) if level in labels else -1 for level in factor.categories], np.int64)
    return lookup[factor.codes.to_numpy()]


def _evaluate(description: Description, trials: Trials, variable: Variable, levels: Levels) -> NDArray[Any]:
    accumulators = np.arange(len(trials.responses))[None]
    if variable == Variable(ACCUMULATOR):
        return accumulators
    if variable == Variable(MATCH):
        return np.asarray(trials.stimulus[:, None] == accumulators, np.int64)
    if variable.function == "matches":
        named = _positions(trials, variable.column, trials.responses)
        return np.asarray(named[:, None] == accumulators, np.int64)
    if by_response := description.columns_of(variable):
        if set(by_response) != set(trials.responses):
            raise InputError(
                f"accumulator_columns.{variable.column} needs one column for each of the responses "
                f"{listing(trials.responses)}, but has {listing(by_response)}."
            )
        return trials.covariates[[by_response[response] for response in trials.responses]].to_numpy(float)
    if variable.is_covariate:
        return trials.covariates[[variable.column]].to_numpy(float)
    codes = _positions(trials, variable.column, levels[variable])
    if (codes < 0).any():
        unknown = trials.factors[variable.column][codes < 0].unique()
        raise InputError(f"'{variable.column}' has levels that were not fitted: {listing(unknown)}.")
    return codes[:, None]


def conditions_of(description: Description, trials: Trials, levels: Levels) -> Conditions:
    columns = {variable: _evaluate(description, trials, variable, levels) for variable in description.variables}
    varying = [
        column for table in (*columns.values(), trials.racing) if len(table) == len(trials) for column in table.T
    ]
    of_trial, first = group_rows([trials.subject, trials.deadline, *varying], len(trials))
    return Conditions(
        of_trial=of_trial,
        subject=trials.subject[first],
        deadline=trials.deadline[first],
        racing=trials.racing[first],
        columns={
            variable: np.broadcast_to(column, (len(trials), column.shape[1]))[first]
            for variable, column in columns.items()
        },
    )
