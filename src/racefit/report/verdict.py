"""The plain answers that open a report."""

from typing import Any, Literal, NamedTuple

import pandas as pd

from racefit.analysis.grouping import CORRECT, ERROR, Categories, Grouping
from racefit.analysis.information import CONFLICT, HARDLY, INDIRECTLY, LOOSELY
from racefit.analysis.misfit import Misfit
from racefit.analysis.predictions import Predictions
from racefit.analysis.statistics import Band, tally
from racefit.errors import first_of
from racefit.report.methods import joined
from racefit.results.result import Result

MOST_SENTENCES = 5
MOST_NAMED = 8
GRADES = {
    HARDLY: ("hardly informed", "Such estimates lean on their priors."),
    INDIRECTLY: (
        "did not directly inform",
        "Without confidence, independent accumulators can give the same choices and times as correlated ones. "
        "However narrow this posterior is, it rests on the distributions that the model assumes.",
    ),
    LOOSELY: ("only loosely informed", "Interpret such estimates with care."),
}
STATISTICS = {"rt_q10": "10% RT quantile", "rt_q50": "median RT", "rt_q90": "90% RT quantile"}


class Finding(NamedTuple):
    key: str
    state: Literal["good", "warning", "bad", "neutral"]
    answer: str
    details: list[str]


def some(names: list[str], most: int = MOST_NAMED) -> str:
    return first_of(names, most) if len(names) > most else joined(names)


def convergence(result: Result) -> Finding:
    text = result.convergence_text()
    if result.run.settings.prior_only:
        return Finding("convergence", "neutral", "This is what the priors predict, before the data.", [text])
    figures = text.partition(": ")[2]
    if result.converged:
        return Finding("convergence", "good", "The sampler converged.", [figures])
    if result.unconverged.empty:
        return Finding("convergence", "bad", "Convergence could not be checked.", [text])
    longer = 2 * result.run.draws.shape[1]
    advice = f"Do not report these estimates. Fit again with --max-draws {longer}, or simplify the model."
    return Finding("convergence", "bad", "The sampler did not converge.", [figures, advice])


def statistic_name(outcome: str, statistic: str) -> str:
    outcome = {CORRECT: "correct responses", ERROR: "errors"}.get(outcome, f"“{outcome}”")
    return f"proportion of {outcome}" if statistic == "proportion" else f"{STATISTICS[statistic]} of {outcome}"


def _example(row: "pd.Series[Any]") -> str:
    numbers = row[["observed", "predicted", "q2.5", "q97.5"]]
    form = "{:.1%}" if row["statistic"] == "proportion" else "{:.3f}\N{NO-BREAK SPACE}s"
    seen, expected, low, high = map(form.format, numbers)
    where = f"with {row['cell']}" if row["cell"] else "over all trials"
    what = statistic_name(row["outcome"], row["statistic"])
    return f"{where}, the {what} is {seen}, but the model predicts {expected} ({low} to {high})."


def _sentence(rows: pd.DataFrame) -> str:
    """For the misses of one grouping, worst first."""
    worst, cells = rows.iloc[0], list(dict.fromkeys(rows["cell"]))
    if worst["left_out"]:
        return f"The data depend on {worst['by'][0]}, which the model leaves out: {_example(worst)}"
    if worst["by"] == ("subject",):
        people = some([cell.removeprefix("subject = ") for cell in cells])
        return f"It misses {len(cells)} {'person' if len(cells) == 1 else 'people'} ({people}): {_example(worst)}"
    return (example := _example(worst))[0].upper() + example[1:]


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
    """From `information_table`. Without pooling, the subject with the median width speaks for a coefficient."""
    ordered = table[table["level"] != "group_sd"].sort_values("width", ascending=False, kind="stable")
    own = ordered.groupby("coefficient")
    typical = ordered[own.cumcount() == own["width"].transform("size") // 2]
    answers, details = [], []
    for grade, (how, advice) in GRADES.items():
        if len(rows := typical[typical["informed"] == grade]):
            widths = [f"{name} ({width:.0%})" for name, width in rows[["coefficient", "width"]].to_numpy()]
            answers.append(f"{how} {some(list(rows['coefficient']), 4)}")
            details.append(f"Width of the posterior, as a share of the prior's: {some(widths)}. {advice}")
    if conflicts := list(typical["coefficient"][typical["informed"] == CONFLICT]):
        answers.append(f"went against the prior for {some(conflicts, 4)}")
        details.append(f"The posterior lies far out in the prior for {some(conflicts)}. Check that it suits this task.")
    if answers:
        return Finding("information", "warning", f"The data {', and '.join(answers)}.", details)
    name, width = typical[["coefficient", "width"]].iloc[0]
    widest = f"The widest posterior, of {name}, is {width:.0%} as wide as its prior."
    return Finding("information", "good", "The data informed every parameter.", [widest])


def prior_predictions(predictions: Predictions) -> Finding:
    design, trials = predictions.design, predictions.trials
    everything = Grouping.of(trials, [], pooled=True)
    median = Band.of(tally(predictions, everything, Categories.of(design, trials, "any"), [0.5]).quantiles[:, 0, 0, 0])
    details = [
        f"The median RT is {median.observed:.3g} s in the data, and from {median.lower:.3g} to {median.upper:.3g} s "
        "in 95% of the simulated experiments."
    ]
    if median.lower <= median.observed <= median.upper:
        return Finding("misfit", "good", "The priors allow response times like the data's.", details)
    return Finding("misfit", "warning", "The priors expect other response times than the data's.", details)
