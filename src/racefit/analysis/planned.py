"""A table of planned trials, checked against the fit that is to predict them."""

from dataclasses import replace
from typing import Any

import numpy as np

from racefit.data.layouts import ACCURACY_RESPONSES
from racefit.data.read import read_design
from racefit.data.sources import read_parts
from racefit.data.subjects import has_subjects
from racefit.data.trials import NO_ANSWER, Trials
from racefit.design.design import Design
from racefit.design.predictors import Columns, Conditions, Indices
from racefit.errors import InputError, listing
from racefit.results.result import Result


def check_cells(design: Design, conditions: Conditions) -> None:
    """A combination of levels that was never fitted has no coefficients."""
    columns = conditions.flat()
    for name, parameter in design.parameters.items():
        for block in parameter.full:
            if (unknown := np.flatnonzero(block.cells.find(columns) < 0)).size:
                cell = ", ".join(f"{v.name} = {own[columns[v][unknown[0]]]}" for v, own in block.cells.levels.items())
                raise InputError(f"The design has trials with {cell}, for which {name} was not estimated.")


def _for_everyone(design: Design, trials: Trials) -> Trials:
    """Each fitted subject gets the rows that agree with their groups, and their own between-subject covariates."""
    conditions = design.conditions(trials)
    theirs = np.ones((len(design.subjects), len(trials)), bool)
    for variable, own in design.between.items():
        if not variable.is_covariate:
            theirs &= own[:, None] == conditions.columns[variable][conditions.of_trial, 0]
    subject, row = np.nonzero(theirs)
    present, number = np.unique(subject, return_inverse=True)
    trials = trials.take(row)
    covariates = trials.covariates.assign(**{v.column: x[subject] for v, x in design.between.items() if v.is_covariate})
    subjects = tuple(design.subjects[at] for at in present)
    return replace(trials, subjects=subjects, subject=number, covariates=covariates)


def planned_trials(result: Result, source: Any) -> Trials:
    """`source` has the data's columns, without outcomes. If it has no subject column, everyone does its trials."""
    design, fitted = result.design, result.trials
    columns, settings = design.description.spec.columns, design.description.spec.data
    parts = read_parts(source, [columns.stimulus, *design.description.needs.factors], settings.sheet)
    named = all(all(has_subjects(part, columns)) for part in parts)
    if not named:
        columns = columns.model_copy(update={"subject": "subject"})
    if fitted.responses == ACCURACY_RESPONSES:
        columns = columns.model_copy(update={"correct": "correct", "response": "response"})
    settings = settings.model_copy(update={"responses": fitted.responses})
    trials = read_design(source, columns, settings, design.description.needs)
    trials = replace(trials, confidence_levels=fitted.confidence_levels)
    if (
        (trials.stimulus == NO_ANSWER).any()
        and (fitted.stimulus != NO_ANSWER).all()
        and design.description.needs.stimulus
    ):
        raise InputError(
            f"The design has stimuli that were not fitted. They must be among {listing(fitted.responses)}."
        )
    check_cells(design, design.conditions(trials))
    return trials if named or len(trials.subjects) > 1 else _for_everyone(design, trials)


def between_values(design: Design, trials: Trials, conditions: Conditions) -> Columns:
    """Each of these trials' subjects' groups and other between-subject values."""
    values = {}
    for variable in design.between:
        column = conditions.columns[variable][:, 0]
        values[variable] = np.zeros(len(trials.subjects), column.dtype)
        values[variable][conditions.subject] = column
        if (values[variable][conditions.subject] != column).any():
            raise InputError(f"'{variable.name}' was fitted between subjects, so each can have only one value of it.")
    return values


def fitted_positions(result: Result, trials: Trials, conditions: Conditions) -> Indices:
    """Where each of these trials' subjects stands in the fit."""
    design = result.design
    position = {subject: at for at, subject in enumerate(design.subjects)}
    if unknown := [subject for subject in trials.subjects if subject not in position]:
        raise InputError(f"Subject {listing(unknown)} was not fitted. To simulate new people, set people to 'new'.")
    who = np.array([position[subject] for subject in trials.subjects])
    for variable, values in between_values(design, trials, conditions).items():
        if not np.allclose(values, design.between[variable][who]):
            raise InputError(
                f"The design changes a fitted subject's '{variable.name}'. For others, set people to 'new'."
            )
    return who
