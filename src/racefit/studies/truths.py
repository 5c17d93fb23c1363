"""The true values of a fitted model's coefficients, when the simulated model was coded otherwise or was another."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from racefit.design.predictors import group_rows
from racefit.models.links import to_link
from racefit.models.process import leading_axes
from racefit.models.race import Floats
from racefit.studies.jobs import Attempt
from racefit.studies.plans import rows_by

EQUAL = 1e-6


class Expressed(NamedTuple):
    values: Floats
    """Set x subject x fitted coefficient. NaN for a parameter that the simulated model lacks."""
    exact: np.typing.NDArray[np.bool_]
    """For each coefficient: whether its formula can give the simulated values, and not merely come near."""


def _expressed(attempt: Attempt, simulated: Floats) -> Expressed:
    """The fitted formulas' least-squares match, on the link scale, to each set of `simulated` coefficients."""
    source, target, trials = attempt.job.scenario.design, attempt.result.design, attempt.result.trials
    theirs, ours = source.conditions(trials), target.conditions(trials)
    first = group_rows([theirs.of_trial, ours.of_trial], len(trials))[1]
    their, our, racing = theirs.of_trial[first], ours.of_trial[first], trials.racing[first]
    values = np.full((len(simulated), len(target.subjects), len(target.coefficients)), np.nan)
    exact = np.zeros(len(target.coefficients), bool)
    axes = {parameter.name: leading_axes(parameter) for parameter in source.description.parameters}
    for name, parameter in target.parameters.items():
        if not source.is_on(name):
            continue
        natural = source.value(name, simulated, theirs)[(None,) * (2 - axes[name])]
        natural = np.broadcast_to(natural, (len(natural), racing.shape[1], len(simulated), len(theirs)))
        if name == "d" and trials.confidence_levels:
            natural = natural[attempt.job.refit.kept_thresholds]
        with np.errstate(all="ignore"):
            linked = to_link(parameter.link, natural)[..., their].transpose(3, 1, 2, 0)
        if not np.isfinite(linked[racing]).all():
            continue
        matrix, offset = parameter.matrix(ours.columns)
        matrix = np.broadcast_to(matrix, (*ours.racing.shape, matrix.shape[-1]))[our]
        linked = linked - np.broadcast_to(offset, ours.racing.shape)[our][..., None, None]
        exact[target.span(name)] = True
        for subject, rows in enumerate(rows_by(trials.subject[first])):
            own = matrix[rows][racing[rows]]
            wanted = linked[rows][racing[rows]].reshape(len(own), -1)
            inverse = np.linalg.pinv(own, rcond=1e-10)
            exact[target.span(name)] &= np.abs(own @ inverse @ wanted - wanted).max() < EQUAL
            # A subject who lacks a cell has no true value for the coefficients that depend on it.
            known = np.diag(inverse @ own)[:, None] > 1 - EQUAL
            found = np.where(known, inverse @ wanted, np.nan)
            values[:, subject, target.span(name)] = found.T.reshape(len(simulated), -1)
    return Expressed(values, exact)


def _means(attempt: Attempt, people: Floats, centres: Floats, mirrored: Floats) -> Floats:
    """Only a linear change of coding takes the mean of the population to the mean of the fitted coefficients."""
    matrix = attempt.result.design.population.mean_matrix
    usable = ~np.isnan(centres) & ~(np.abs(people + mirrored - 2 * centres) > EQUAL).any(axis=0)
    inverse = np.linalg.pinv(matrix[usable], rcond=1e-10)
    return np.where(np.diag(inverse @ matrix[usable]) > 1 - EQUAL, inverse @ centres[usable], np.nan)


def true_values(attempt: Attempt) -> pd.DataFrame:
    """For each of the fit's quantities, `true` as its summary would report it, and whether that is `exact`."""
    scenario, truth, result = attempt.job.scenario, attempt.truth, attempt.result
    population, target, quantities = scenario.design.population, result.design, result.quantities
    centres = truth.individual
    if truth.population is not None:
        centres = population.mean_matrix @ truth.population[: len(population.means)]
    values, exact = _expressed(attempt, np.stack([truth.individual, centres, 2 * centres - truth.individual]))

    level, keys = quantities["level"], ["level", "subject", "coefficient"]
    by_label = quantities[keys].merge(scenario.table(truth), how="left")["value"].to_numpy()
    true = np.full(len(quantities), np.nan)
    true[level == "individual"] = values[0].ravel()
    if truth.population is not None and target.population.pooled:
        true[level == "group_mean"] = _means(attempt, *values)
    true /= quantities["scale"].to_numpy()

    # SDs and correlations carry over only where the coefficients are the very same.
    own = (level == "individual").to_numpy()
    differs = ~((np.abs(true - by_label) < EQUAL) | (np.isnan(true) & ~np.isnan(by_label)))[own]
    changed = differs.reshape(values[0].shape).any(axis=0) | ~exact
    altered = {c.parameter for c, flag in zip(target.coefficients, changed, strict=True) if flag}
    inexact = {c.parameter for c, flag in zip(target.coefficients, exact, strict=True) if not flag}
    group = (*target.population.means, *target.population.sds) if target.population.pooled else ()
    pairs = [None] * int((level == "group_correlation").sum())
    parameter = pd.Series(
        [*(c.parameter for c in group), *pairs, *[c.parameter for c in target.coefficients] * len(target.subjects)]
    )
    carried = ((level == "group_sd") & ~parameter.isin(altered)) | ((level == "group_correlation") & (not altered))
    return pd.DataFrame({"true": np.where(carried, by_label, true), "exact": ~parameter.isin(inexact)})
