"""Differences between cells or groups, in a parameter or in anything made of parameters."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from racefit.design.description import about
from racefit.design.design import Design
from racefit.errors import InputError
from racefit.models.race import Floats
from racefit.results.contrast_evidence import BayesFactor, savage_dickey
from racefit.results.contrast_syntax import parse, quoted
from racefit.results.contrast_values import Evaluator, NoCellError
from racefit.results.result import Result

PEOPLE = {"median": "median person", "mean": "population mean"}
OWN_COLUMNS = ("contrast", "person", "subject", "median", "q2.5", "q97.5", "p_positive", *BayesFactor._fields)
MOST_LEVELS_PAIRED = 5
ROUNDING = 1e-10


def usual_contrasts(design: Design, apart_from: Sequence[str] = ()) -> list[str]:
    """Each parameter's slopes, and its differences between levels: all pairs of a few, or each against the first."""
    contrasts = []
    for parameter in design.parameters.values():
        for name in parameter.names:
            for variable in (variable for variable in parameter.variables if variable.name not in apart_from):
                if variable.is_covariate:
                    contrasts.append(f"slope({name}, {quoted(variable.column)})")
                    continue
                cells = [f"{name}[{quoted(variable.name)}={quoted(level)}]" for level in design.levels[variable]]
                pairs = list(combinations(cells, 2))[: None if len(cells) <= MOST_LEVELS_PAIRED else len(cells) - 1]
                contrasts += [f"{later} - {earlier}" for earlier, later in pairs]
    return contrasts


def _describe(result: Result, values: Floats, evidence: Callable[[], BayesFactor]) -> dict[str, Any]:
    if not np.isfinite(values).all():
        raise InputError("this has no value in some draws, as with the log of a negative number or division by zero.")
    positive = float((values > 0).mean())
    if np.ptp(values) < ROUNDING:
        values, positive = values.round(10), np.nan
        factor = BayesFactor(note="The model's formulas fix this value, so the data say nothing about it.")
    elif result.run.settings.prior_only:
        factor = BayesFactor(note="These draws are from the prior alone.")
    else:
        factor = evidence()
    if not result.converged:
        factor = factor._replace(note=f"The fit has not converged. {factor.note}".strip())
    numbers = dict(zip(OWN_COLUMNS[3:6], np.quantile(values, [0.5, 0.025, 0.975]), strict=True))
    return {**numbers, "p_positive": positive, **factor._asdict()}


def _rows(result: Result, function: Callable[[Floats], Floats], person: str) -> Iterator[dict[str, Any]]:
    def row(draws: Floats) -> dict[str, Any]:
        return _describe(result, function(draws), lambda: savage_dickey(function, draws, population.mean_priors))

    population, subjects = result.design.population, result.design.subjects
    if population.pooled:
        yield {"person": PEOPLE[person], **row(result.population)}
        return
    each = result.individual.swapaxes(0, 1)
    if len(subjects) > 1:
        average = np.mean([function(draws) for draws in each], axis=0)
        none = BayesFactor(note="No Bayes factor: without pooling there is no population to test.")
        yield {"person": "mean of subjects", "subject": "", **_describe(result, average, lambda: none)}
    for subject, draws in zip(subjects, each, strict=True):
        yield {"person": "individual", "subject": subject, **row(draws)}


def contrast(
    result: Result,
    expression: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    person: str = "median",
) -> pd.DataFrame:
    """One row for each expression and each cell of `by`. `attrs["definitions"]` spells out the named quantities."""
    if person not in PEOPLE:
        raise InputError(f"person must be 'median' or 'mean', not '{person}'.")
    names = [by] if isinstance(by, str) else list(by or ())
    texts = [expression] if isinstance(expression, str) else expression or usual_contrasts(result.design, names)
    if not texts:
        raise InputError("No parameter varies with a factor or covariate that is left to compare. Give an expression.")
    evaluator, rows = Evaluator(result, mean=person == "mean"), []
    cells = evaluator.cells([evaluator.variable(name, covariates=False) for name in names])
    for text in texts:
        with about(text if len(text) < 200 else f"{text[:200]}…"):
            node, absent = parse(text), []
            for cell, levels in enumerate(cells.labels()):
                labels = {f"{name} (factor)" if name in OWN_COLUMNS else name: level for name, level in levels.items()}
                try:
                    function = evaluator.function(node, {f: [codes[cell]] for f, codes in cells.codes.items()})
                except NoCellError as error:
                    absent.append(error)
                else:
                    rows += [{"contrast": text, **labels, **row} for row in _rows(result, function, person)]
            if expression and len(absent) == len(cells):
                raise absent[0]
    table = pd.DataFrame(rows)
    table.attrs = {"definitions": evaluator.used}
    return table
