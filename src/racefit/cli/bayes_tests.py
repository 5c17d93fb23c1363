"""`racefit ttest` and `racefit anova`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from racefit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from racefit.analysis.bayes_tests import Anova, TTest


def _column(help_text: str, *names: str) -> Any:
    return typer.Option(*names, metavar="COLUMN", help=help_text)


def _filter(help_text: str) -> Any:
    return typer.Option(metavar="COLUMN=A,B", help=f"{help_text} May be repeated.")


Data = Annotated[list[Path], typer.Argument(help="Files of trials or of cell means.")]
Value = Annotated[str | None, _column("What to average. Leave out for accuracy from --stimulus and --response.")]
Subject = Annotated[
    str | None, _column("Who each row belongs to. Without it, each of several files is a person, or each row.")
]
Stimulus = Annotated[str | None, _column("The correct answer, in the labels of --response.")]
Response = Annotated[str | None, _column("The answer given. Trials without one are left out.")]
Rt = Annotated[str | None, _column("Response times, if not a --value named as such. Missed trials are left out.")]
RtRange = Annotated[
    tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Response times to keep, in the file's unit.")
]
CorrectOnly = Annotated[bool, typer.Option("--correct-only", help="Keep trials where --response equals --stimulus.")]
Keep = Annotated[list[str] | None, _filter("Keep only rows with these labels.")]
Drop = Annotated[list[str] | None, _filter("Drop rows with these labels.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only the Bayes factors, as JSON.")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the means to a .png, .svg or .pdf file.")]


class Side(StrEnum):
    both = "two-sided"
    greater = "greater"
    less = "less"


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _filters(conditions: list[str] | None) -> dict[str, list[str]]:
    filters: dict[str, list[str]] = {}
    for condition in conditions or []:
        column, equals, labels = condition.partition("=")
        if not equals:
            raise InputError(f"Cannot read the filter '{condition}'. Write it as COLUMN=LABEL or COLUMN=LABEL,LABEL.")
        filters.setdefault(column.strip(), []).extend(_split(labels))
    return filters


def _shared_options(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that both commands pass on, where they were given."""
    plain = ("subject", "stimulus", "response", "correct_only", "rt", "rt_range", "scale")
    options = {name: given[name] for name in plain if given[name] is not None}
    return options | {name: _filters(given[name]) for name in ("keep", "drop")}


def _check_plot(plot: Path | None) -> None:
    if plot is not None:
        from racefit.report.style import format_of

        format_of(plot)


def _show(result: "Anova | TTest", log_factors: "pd.Series[float]", as_json: bool, plot: Path | None) -> None:
    from racefit.analysis.bayes_tests.display import exp_text

    if plot is not None:
        from racefit.report.descriptive import plot_means
        from racefit.report.style import save

        save(plot_means(result), plot)
    if as_json:
        # JSON's numbers have no largest value, but the json module writes only those that fit in a float.
        entries = (f"  {json.dumps(name)}: {exp_text(log_bf, digits=7)}" for name, log_bf in log_factors.items())
        print("{\n" + ",\n".join(entries) + "\n}")
        for note in result.cells.notes:
            print(note, file=sys.stderr)
    else:
        print(result)


def ttest(
    context: typer.Context,
    data: Data,
    value: Value = None,
    subject: Subject = None,
    factor: Annotated[str | None, _column("What to compare; none for one sample.", "--factor", "--factors")] = None,
    levels: Annotated[str | None, typer.Option(metavar="A,B", help="Test A − B. By default, in sorted order.")] = None,
    mu: Annotated[float, typer.Option(help="The mean or difference under the null hypothesis.")] = 0.0,
    alternative: Annotated[Side, typer.Option(help="On which side of --mu the effect is to lie.")] = Side.both,
    scale: Annotated[float | None, typer.Option(help="Of the Cauchy prior on the effect.  [default: 0.707]")] = None,
    stimulus: Stimulus = None,
    response: Response = None,
    correct_only: CorrectOnly = False,
    rt: Rt = None,
    rt_range: RtRange = None,
    keep: Keep = None,
    drop: Drop = None,
    as_json: AsJson = False,
    plot: Plot = None,
) -> None:
    """Bayesian t-test: one-sample, paired or two-sample, as the data have it."""
    from racefit.analysis import bayes_tests

    _check_plot(plot)
    options = _shared_options(context.params)
    options |= {"levels": _split(levels) if levels else None, "mu": mu, "alternative": alternative.value}
    result = bayes_tests.ttest(data, value, factor=factor, **options)
    _show(result, result.table["log_bf"], as_json, plot)


def anova(
    context: typer.Context,
    data: Data,
    factors: Annotated[str, typer.Option(metavar="A,B", help="One to four columns, within or between people.")],
    value: Value = None,
    subject: Subject = None,
    random_slopes: Annotated[
        bool, typer.Option("--random-slopes", help="Let people differ in their within effects too.")
    ] = False,
    scale: Annotated[float | None, typer.Option(help="Of the prior on fixed effects.  [default: 0.5]")] = None,
    stimulus: Stimulus = None,
    response: Response = None,
    correct_only: CorrectOnly = False,
    rt: Rt = None,
    rt_range: RtRange = None,
    keep: Keep = None,
    drop: Drop = None,
    as_json: AsJson = False,
    plot: Plot = None,
) -> None:
    """Bayesian ANOVA: within, between or mixed, as the data have it."""
    from racefit.analysis import bayes_tests

    _check_plot(plot)
    options = _shared_options(context.params)
    result = bayes_tests.anova(data, value, factors=_split(factors), random_slopes=random_slopes, **options)
    _show(result, result.models["log_bf"].iloc[1:], as_json, plot)
