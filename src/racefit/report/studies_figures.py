"""The figures of recovery, cross-fit and calibration studies."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from racefit.errors import InputError, suggest
from racefit.report.style import BAND_ALPHA, COLOURS, GREY, INK, legend, panels, series, styled, wrapped
from racefit.studies.calibration import CalibrationStudy
from racefit.studies.crossfit import CrossfitStudy
from racefit.studies.jobs import UNCONVERGED
from racefit.studies.recovery import RecoveryStudy

SMALL_PANEL = (2.2, 2.0)
MOST_PANELS = 64
MOST_POINTS = 2000
LEVEL_NAMES = {"group_mean": "mean of ", "group_sd": "SD of ", "group_correlation": "correlation ", "data": ""}


def _condition_names(table: pd.DataFrame, conditions: list[str]) -> "pd.Series[str]":
    """Each row's condition, in words: what tells it from the others, or all of it if it is alone."""

    def words(name: str, value: object) -> str:
        return str(value) if name == "fitted" else f"{value} {name.removesuffix('s') if value == 1 else name}"

    shown = [name for name in conditions if table[name].nunique() > 1] or conditions
    return pd.Series([", ".join(map(words, shown, row)) for row in table[shown].to_numpy(object)], table.index)


def _on_two_lines(label: str) -> str:
    return label.replace(",", ",\n", 1) if len(label) > 26 else label


def _line(index: int) -> dict[str, Any]:
    return series(index) | {"marker": ""}


def _point(index: int) -> dict[str, Any]:
    return series(index) | {"linestyle": "none"}


@styled()
def plot_recovery(study: RecoveryStudy, coefficient: str | None = None, condition: int | None = None) -> Figure:
    """Estimated against true. One `coefficient`, or parameter, in every condition; else all in one `condition`."""
    rows = study.estimates[study.estimates["level"] == "individual"].dropna(subset="true")
    rows = rows.assign(condition=_condition_names(rows, study.conditions))
    conditions = list(rows["condition"].unique())
    if rows.empty:
        raise InputError("The fitted model has no parameter in common with the simulated one.")
    if coefficient is not None:
        labels = rows["coefficient"]
        rows = rows[(labels == coefficient) | labels.str.startswith(f"{coefficient}[")]
        if rows.empty:
            raise InputError(f"No coefficient '{coefficient}' has true values. {suggest(coefficient, labels.unique())}")
    if coefficient is None or condition is not None:
        if (condition or 0) not in range(len(conditions)):
            raise InputError(f"condition must be from 0 to {len(conditions) - 1}, not {condition}.")
        conditions = [conditions[condition or 0]]
        rows = rows[rows["condition"] == conditions[0]]
    groups = list(rows.groupby(["condition", "coefficient"], sort=False))[:MOST_PANELS]
    across = rows["coefficient"].nunique()
    figure, axes = panels(len(groups), columns=across if len(conditions) > 1 and across > 1 else None, size=SMALL_PANEL)
    for axis, ((name, label), own) in zip(axes, groups, strict=True):
        varies = own["true"].std() > 1e-6
        title = (
            f"{_on_two_lines(str(label))}\n{_on_two_lines(str(name))}"
            if len(conditions) > 1
            else _on_two_lines(str(label))
        )
        axis.set_title(title, fontsize=9)
        axis.text(
            0.04, 0.97, f"r = {own['true'].corr(own['mean']):.2f}" if varies else "", va="top", transform=axis.transAxes
        )
        doubtful = own["status"] == UNCONVERGED
        shown = own[~doubtful].head(MOST_POINTS)
        axis.plot(
            shown["true"], shown["mean"], ".", markersize=7 if len(shown) < 150 else 4, alpha=0.6, markeredgewidth=0
        )
        axis.plot(own["true"][doubtful], own["mean"][doubtful], "x", markersize=4, color=COLOURS[1])
        ends = rows.loc[rows["coefficient"] == label, ["true", "mean"]].to_numpy()
        axis.plot(*[[ends.min(), ends.max()]] * 2, color=GREY, linewidth=0.8, zorder=0)
        axis.locator_params(nbins=4, steps=[1, 2, 5, 10])
    if (rows["status"] == UNCONVERGED).any():
        legend(figure, [Line2D([], [], marker="x", color=COLOURS[1], linestyle="none")], ["not converged"])
    figure.suptitle(f"Individuals: {conditions[0]}" if len(conditions) == 1 else "Individuals")
    figure.supxlabel("True value (link scale)")
    figure.supylabel("Posterior mean")
    return figure


@styled()
def plot_accuracy(study: RecoveryStudy, population: bool = False) -> Figure:
    """Each coefficient's recovery in each condition: of individuals, or of the population's means."""
    table = study.population[study.population["level"] == "group_mean"] if population else study.table
    if table.empty:
        raise InputError("The fitted model has no population.")
    measures = {"width": "Width of 95% interval", "bias": "Bias", "coverage": "Coverage"}
    measures = (
        measures | {"excludes_zero": "Intervals that exclude 0"}
        if population
        else {"correlation": "Correlation", **measures}
    )
    measures = {name: title for name, title in measures.items() if table[name].notna().any()}
    labels = list(table["coefficient"].unique())
    groups = list(table.groupby(_condition_names(table, study.conditions), sort=False))
    height = 0.6 + len(labels) * min(0.17 + 0.05 * len(groups), 0.5)
    figure, axes = panels(len(measures), columns=len(measures), size=(2.6, height), sharey=True)
    for axis, (measure, title) in zip(axes, measures.items(), strict=True):
        for index, (_, own) in enumerate(groups):
            shift = 0.7 * ((index + 0.5) / len(groups) - 0.5)
            axis.plot(own[measure], own["coefficient"].map(labels.index) + shift, clip_on=False, **_point(index))
        axis.axvline({"coverage": 0.95, "correlation": 1}.get(measure, 0), color=GREY, linewidth=0.8, zorder=0)
        if measure in ("coverage", "excludes_zero"):
            axis.set_xlim(min(table[measure].min(), 0.8) - 0.02, 1.02)
        axis.set_xlabel(title)
        axis.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axis.grid(axis="y")
    axes[0].set_yticks(range(len(labels)), labels)
    axes[0].set_ylim(len(labels) - 0.5, -0.5)
    legend(figure, [Line2D([], [], **_point(i)) for i in range(len(groups))], [str(name) for name, _ in groups])
    figure.suptitle(f"{'Population means' if population else 'Individuals'}, on the link scale")
    return figure


@styled()
def plot_confusion(study: CrossfitStudy, criteria: list[str]) -> Figure:
    matrices = [study.confusion(criterion) for criterion in criteria]
    rows, columns = matrices[0].shape
    figure, axes = panels(len(criteria), size=(1.3 + 0.7 * columns, 1.0 + 0.6 * rows), sharey=True)
    for axis, criterion, matrix in zip(axes, criteria, matrices, strict=True):
        axis.imshow(matrix, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), share in np.ndenumerate(matrix.to_numpy()):
            axis.text(column, row, f"{share:.0%}", ha="center", va="center", color="white" if share > 0.6 else INK)
        axis.set_xticks(range(matrix.shape[1]), matrix.columns, rotation=30, ha="right")
        axis.set_yticks(range(rows), matrix.index)
        axis.set_title(criterion.removeprefix("elpd_").upper())
        axis.spines[:].set_visible(False)
    figure.supylabel("Simulated")
    figure.supxlabel("Fitted model that wins")
    return figure


@styled()
def plot_cdfs(study: CrossfitStudy, simulated: str) -> Figure:
    """One model's data, and every model's fit to them."""
    rows, fitted = study.cdfs[study.cdfs["simulated"] == simulated], study.names("fitted")
    if rows.empty:
        raise InputError(
            f"No data of '{simulated}' were fitted. {suggest(simulated, study.cdfs['simulated'].unique())}"
        )
    cells = list(rows.groupby("cell", sort=False))
    figure, axes = panels(len(cells), sharex=True, sharey=True)
    data: dict[str, Any] = {"color": "#BBBBBB", "linewidth": 4.5}
    for axis, (cell, own) in zip(axes, cells, strict=True):
        for outcome, curves in own.groupby("outcome", sort=False):
            observed = curves.groupby("rt")["observed"].mean()
            axis.plot(observed, **data)
            axis.annotate(
                str(outcome),
                (observed.index[-1], observed.iloc[-1]),
                (0, 5),
                textcoords="offset points",
                ha="right",
                fontsize=8,
            )
            for name, curve in curves.groupby("fitted", sort=False):
                axis.plot(curve["rt"], curve["predicted"], **_line(fitted.index(str(name))))
        axis.set_title(wrapped(str(cell)))
        axis.set_ylim(0, 1.08)
    lines = [Line2D([], [], **_line(index)) for index in range(len(fitted))]
    legend(figure, [Line2D([], [], **data), *lines], ["data", *fitted])
    figure.suptitle(f"Data simulated from {simulated}")
    figure.supxlabel("Response time (s)")
    figure.supylabel("Cumulative proportion of trials")
    return figure


@styled()
def plot_misfit(study: CrossfitStudy) -> Figure:
    """Predicted minus observed, for each outcome of each cell."""
    simulated, fitted = study.names("simulated"), study.names("fitted")
    kinds = {
        "proportion": "Proportion",
        "rt_q10": "10th percentile (s)",
        "rt_q50": "Median (s)",
        "rt_q90": "90th percentile (s)",
    }
    figure, axes = panels(len(simulated) * len(kinds), columns=len(kinds), size=(2.7, 2.3))
    grid = np.array(axes, object).reshape(len(simulated), -1)
    for name, row in zip(simulated, grid, strict=True):
        for axis, above, (statistic, title) in zip(row, grid[0], kinds.items(), strict=True):
            axis.sharey(above)
            own = study.misfit[(study.misfit["simulated"] == name) & (study.misfit["statistic"] == statistic)]
            for index, model in enumerate(fitted):
                points = own[own["fitted"] == model]
                axis.plot(
                    points["observed"], points["predicted"] - points["observed"], fillstyle="none", **_point(index)
                )
            axis.axhline(0, color=GREY, linewidth=0.8, zorder=0)
            axis.set_xlabel(title)
        row[0].set_ylabel(f"Data of {name}")
    for axis in axes:
        axis.autoscale()  # Sharing an axis switches this off.
    legend(
        figure, [Line2D([], [], fillstyle="none", **_point(index)) for index in range(len(fitted))], fitted, "Fitted"
    )
    figure.supylabel("Predicted minus observed")
    return figure


@styled()
def plot_ranks(study: CalibrationStudy) -> Figure:
    """The ECDF of each quantity's ranks, less the uniform's, in its band. If there are too many, the worst."""
    test, table = study.test, study.table.nsmallest(MOST_PANELS, "p").sort_index()
    lower, upper = (edge / test.runs - test.points for edge in test.band(study.alpha))
    figure, axes = panels(len(table), size=(2.0, 1.5), sharex=True, sharey=True)
    for axis, level, label, inside in zip(axes, table["level"], table["coefficient"], table["inside"], strict=True):
        axis.fill_between(test.points, lower, upper, color=GREY, alpha=BAND_ALPHA, linewidth=0)
        path = test.path(study.by_quantity[level, label]) / test.runs
        axis.plot(test.points, path - test.points, color=COLOURS[not inside], linewidth=1.2)
        axis.set_title(
            LEVEL_NAMES.get(level, "a person's ") + _on_two_lines(label) + "\n(outside)" * (not inside), fontsize=8
        )
        axis.set_xticks([0, 0.5, 1])
    figure.suptitle(f"{study.jobs[0].scenario.design.description.race.title}: ranks in {test.runs} runs")
    figure.supxlabel("Rank of the true value among the draws")
    figure.supylabel("ECDF minus uniform")
    return figure
