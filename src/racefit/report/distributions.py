"""Whole distributions of response time, a panel for each cell: defective CDFs and conditional accuracy."""

import numpy as np
from matplotlib.figure import Figure

from racefit.analysis.grouping import Categories, Grouping, chosen_outcome, is_scored
from racefit.analysis.predictions import Predictions
from racefit.analysis.statistics import Band, conditional_proportions, defective_cdfs
from racefit.errors import InputError
from racefit.models.race import Floats
from racefit.report import canvas, style

CURVE_POINTS = 81
MARK_EVERY = 5
SPEED_BINS = 5


def _times(predictions: Predictions) -> Floats:
    """From the fastest responses to the slowest 1%: of the data, or of some predictions if there are none."""
    rt = predictions.rt[0] if predictions.has_data else predictions.rt[1:6]
    rt = rt[np.isfinite(rt)]
    low, high = np.quantile(rt, [0.001, 0.99]) if rt.size else (0.0, 1.0)
    return np.linspace(0.8 * low, high + 1e-3, CURVE_POINTS)


@style.styled()
def plot_cdf(predictions: Predictions, by: list[str], outcome: str | None = None) -> Figure:
    trials = predictions.trials
    grouping, times = Grouping.of(trials, by), _times(predictions)
    categories = Categories.of(predictions.design, trials, chosen_outcome(trials, by, outcome))
    figure, (panels,) = canvas.grid(grouping.codes)
    band = Band.of(defective_cdfs(predictions, grouping, categories, times))
    for cell, (axes, labels) in enumerate(zip(panels, grouping.labels, strict=True)):
        for category in categories.timed:
            own, look = band.at(cell, category), style.series(category)
            axes.fill_between(times, own.lower, own.upper, color=look["color"], alpha=0.3, linewidth=0)
            axes.plot(times, own.predicted, color=look["color"], linestyle=look["linestyle"], linewidth=0.9)
            axes.plot(times[::MARK_EVERY], own.observed[::MARK_EVERY], **canvas.data_marks(category, markersize=3.5))
        axes.set_title(canvas.cell_title(labels))
    canvas.share_y(panels, "Cumulative proportion", (-0.03, 1.03))
    canvas.label_x(panels, canvas.TIME)
    keys = canvas.prediction_keys(categories.labels[: len(categories.timed)], predictions.has_data)
    return canvas.finish(figure, f"Response time distributions: {canvas.whom(trials)}", keys)


@style.styled()
def plot_conditional_accuracy(predictions: Predictions, by: list[str], outcome: str | None = None) -> Figure:
    trials = predictions.trials
    if len(trials.responses) == 1:
        raise InputError("With a single response there is no accuracy to plot.")
    outcome = chosen_outcome(trials, by, outcome or ("accuracy" if is_scored(trials) else "response"))
    grouping, categories = Grouping.of(trials, by), Categories.of(predictions.design, trials, outcome)
    figure, (panels,) = canvas.grid(grouping.codes)
    times, shares = conditional_proportions(predictions, grouping, categories, SPEED_BINS)
    time, share = Band.of(times), Band.of(shares)
    shown = categories.timed[: 1 if len(categories.timed) == 2 else None]
    for cell, (axes, labels) in enumerate(zip(panels, grouping.labels, strict=True)):
        for category in shown:
            own, look, at = share.at(cell, slice(None), category), style.series(category), time.predicted[cell]
            axes.fill_between(at, own.lower, own.upper, color=look["color"], alpha=0.3, linewidth=0)
            axes.plot(at, own.predicted, color=look["color"], linestyle=look["linestyle"], linewidth=0.9)
            axes.plot(time.observed[cell], own.observed, **canvas.data_marks(category))
        axes.set_title(canvas.cell_title(labels))
    left, right = np.array([axes.get_xlim() for axes in panels]).T
    for axes in panels:
        axes.set_xlim(left.min(), right.max())
    names = [categories.labels[category] for category in shown]
    what = f"Proportion {names[0]}" if outcome == "accuracy" else f"Proportion “{names[0]}”"
    canvas.share_y(panels, style.wrapped(what, 22, 2) if len(names) == 1 else "Proportion")
    canvas.label_x(panels, canvas.TIME)
    keys = canvas.prediction_keys(names if len(names) > 1 else [], predictions.has_data)
    return canvas.finish(figure, f"{outcome.capitalize()} from fast to slow: {canvas.whom(trials)}", keys)
