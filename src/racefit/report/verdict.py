"""The plain answers that open a report."""

from typing import Any, Literal, NamedTuple

import pandas as pd

from racefit.analysis.grouping import CORRECT, ERROR
from racefit.analysis.information import CONFLICT_TAIL
from racefit.analysis.misfit import Misfit
from racefit.results.result import Result

MOST_SENTENCES = 5
MOST_NAMED = 8
STATISTICS = {"rt_q10": "10% quantile", "rt_q50": "median", "rt_q90": "90% quantile"}


class Finding(NamedTuple):
    key: str
    state: Literal["good", "warning", "bad", "neutral"]
    answer: str
    details: list[str]


def some(names: list[str], most: int = MOST_NAMED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def convergence(result: Result) -> Finding:
    text = result.convergence_text()
    if result.run.settings.prior_only:
        return Finding("convergence", "neutral", "This is what the priors predict, before the data.", [text])
    figures = text.partition(": ")[2]
    if result.converged:
        return Finding("convergence", "good", "The sampler converged.", [figures])
    if result.unconverged.empty:
        return Finding("convergence", "bad", "Convergence could not be checked.", [text])
    advice = f"Do not report these estimates. Fit again with --max-draws {4 * result.run.draws.shape[1]}, or simplify the model."
    return Finding("convergence", "bad", "The sampler did not converge.", [figures, advice])


def statistic_name(outcome: str, statistic: str) -> str:
    outcome = {CORRECT: "correct responses", ERROR: "errors"}.get(outcome, f"“{outcome}”")
    return f"proportion of {outcome}" if statistic == "proportion" else f"{STATISTICS[statistic]} time of {outcome}"


def _example(row: "pd.Series[Any]") -> str:
    numbers = row[["observed", "predicted", "q2.5", "q97.5"]]
    seen, expected, low, high = (f"{x:.1%}" if row["statistic"] == "proportion" else f"{x:.3f} s" for x in numbers)
    return (
        f"{f'with {cell}, ' if (cell := row['cell']) else ''}the {statistic_name(row['outcome'], row['statistic'])} "
        f"is {seen}, but the model predicts {expected} ({low} to {high})."
    )


def _sentence(rows: pd.DataFrame) -> str:
    """For the misses of one grouping, worst first."""
    worst, cells = rows.iloc[0], list(dict.fromkeys(rows["cell"]))
    if worst["left_out"]:
        return f"The data depend on {worst['by'][0]}, which the model leaves out: {_example(worst)}"
    if worst["by"] == ("subject",):
        people = some([cell.removeprefix("subject = ") for cell in cells])
        return f"It misses {len(cells)} {'person' if len(cells) == 1 else 'people'} ({people}): {_example(worst)}"
    return f"{'By ' + ' × '.join(worst['by']) if worst['by'] else 'Over all trials'}: {_example(worst)}"


def fit_to_data(misfit: Misfit) -> Finding:
    table = misfit.table
    if not misfit.tested:
        return Finding("misfit", "neutral", "There are too few trials to check the model's predictions.", [])
    if table.empty:
        also = f" That includes {some(misfit.left_out)}, which the model leaves out." * bool(misfit.left_out)
        detail = f"None of {misfit.tested:,} proportions and quantiles lies clearly outside its predictions.{also}"
        return Finding("misfit", "good", "No misfit was found.", [detail])
    table = table.sort_values("left_out", ascending=False, kind="stable")
    groups = [rows for _, rows in table.groupby("by", sort=False)]
    # A crossing or a person that misses in the way of a broader grouping adds nothing.
    said: dict[tuple[object, ...], str] = {}
    for rows in groups:
        worst = rows.iloc[0]
        own = worst["by"] if worst["left_out"] or worst["by"] == ("subject",) else ()
        said.setdefault((own, worst["outcome"], worst["statistic"], worst["z"] > 0), _sentence(rows))
    ignored = list(dict.fromkeys(by[0] for by in table["by"][table["left_out"]]))
    answer = f"The model misses the effect of {some(ignored)}." if ignored else "The model misses parts of the data."
    count = (
        f"In all, {len(table):,} of {misfit.tested:,} proportions and quantiles lie clearly outside their predictions."
    )
    return Finding("misfit", "bad" if ignored else "warning", answer, [*list(said.values())[:MOST_SENTENCES], count])


def information(table: pd.DataFrame) -> Finding:
    """From `information_table`. Without pooling, a coefficient is judged by its median over subjects."""
    means = table[table["level"] != "group_sd"].groupby("coefficient", sort=False)[["width", "prior_tail", "informed"]]
    typical = means.median()
    weak = typical[typical["informed"] < 0.5].sort_values("width", ascending=False)
    details = []
    if len(weak):
        widths = [f"{name} ({width:.0%})" for name, width in weak["width"].items()]
        details.append(
            f"Width of the posterior, as a share of the prior's: {some(widths)}. These estimates lean on their priors."
        )
    if conflicts := list(typical.index[typical["prior_tail"] < CONFLICT_TAIL]):
        details.append(
            f"The data lie far out in the prior for {some(conflicts)}. Check that the prior suits this task."
        )
    if len(weak):
        return Finding("information", "warning", f"Hardly informed by the data: {some(list(weak.index))}.", details)
    if conflicts:
        return Finding(
            "information", "warning", "The data informed every parameter, but disagree with a prior.", details
        )
    widest = (
        f"The widest posterior, of {typical['width'].idxmax()}, is {typical['width'].max():.0%} as wide as its prior."
    )
    return Finding("information", "good", "The data informed every parameter.", [widest])
