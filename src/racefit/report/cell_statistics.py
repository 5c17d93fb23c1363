"""Figures of a few statistics in each cell: proportions with quantiles, means, the fastest 1%, and person by person."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from racefit.analysis.grouping import Categories, Grouping, chosen_outcome, is_scored, ratio
from racefit.analysis.predictions import Predictions
from racefit.analysis.statistics import QUANTILES, Band, tally
from racefit.design.predictors import group_rows
from racefit.errors import InputError
from racefit.models.race import Floats
from racefit.report import canvas, style

FASTEST = 0.01
QUARTILES = (0.25, 0.5, 0.75)
MOST_LEVELS = 64
MOST_COLOURED = 6
MOST_VECTOR_POINTS = 400
LAYER_INCHES = {1: 2.5, 2: 2.1, 3: 1.75}
MOST_TIME_LAYERS = 3
FEWEST_TO_AVERAGE = 5


class Layer(NamedTuple):
    """One row of panels."""

    label: str
    band: Band
    """Cell x series x line."""
    time: bool = True
    first_series: int = 0


def _along_first_factor(grouping: Grouping, layers: Sequence[Layer], series_factor: bool) -> Figure:
    """The first factor runs along the axis, the second makes series if `series_factor`, and the rest make panels."""
    rest = 1 + series_factor
    facet, first = group_rows(grouping.codes.T[rest:], len(grouping))
    present, x = np.unique(grouping.codes[:, 0] if grouping.by else [0], return_inverse=True)
    levels = [grouping.levels[0][code] for code in present] if grouping.by else ["all trials"]
    if len(levels) > MOST_LEVELS:
        raise InputError(f"'{grouping.by[0]}' has {len(levels)} levels, and an axis takes {MOST_LEVELS}. Choose fewer.")
    line = grouping.codes[:, 1] if series_factor else np.zeros(len(grouping), int)
    count = len(grouping.levels[1]) if series_factor else layers[0].band.observed.shape[1]
    inches = max(canvas.PANEL[0], 0.09 * len(levels) * (count + 2))
    figure, rows = canvas.grid(grouping.codes[first, rest:], len(layers), (inches, LAYER_INCHES[min(len(layers), 3)]))
    inches = inches if len(first) > 1 else figure.get_figwidth() - 0.8
    spacing, labels = min(0.2, 0.07 * len(levels), 0.8 / count), grouping.labels
    for panels, layer in zip(rows, layers, strict=True):
        for place, axes in enumerate(panels):
            series = count if series_factor else layer.band.observed.shape[1]
            for index in range(series):
                cells = np.flatnonzero((facet == place) & (line == index * series_factor))
                for stroke in range(layer.band.observed.shape[2]):
                    own = layer.band.at(cells, 0 if series_factor else index, stroke)
                    at = x[cells].astype(float) + spacing * (index - (series - 1) / 2)
                    canvas.draw_points(
                        axes, at, own, layer.first_series + index, joined=grouping.by[:1] != ("subject",)
                    )
            canvas.label_levels(axes, levels, inches, shown=panels is rows[-1])
            if panels is rows[0]:
                axes.set_title(canvas.cell_title(dict(list(labels[first[place]].items())[rest:])))
    for panels, layer in zip(rows, layers, strict=True):
        alike = [axes for row, other in zip(rows, layers, strict=True) if other.time == layer.time for axes in row]
        canvas.share_y(panels, layer.label, time=layer.time, among=alike)
    canvas.label_x(rows[-1], "".join(grouping.by[:1]))
    return figure


def _along_ratings(grouping: Grouping, categories: Categories, layers: Sequence[Layer]) -> Figure:
    """A stack of panels for each cell, from surest of the first answer to surest of the second."""
    size = len(categories.ratings)
    ticks = [*categories.ratings[::-1], *categories.ratings, *["–"] * (len(categories) - 2 * size)]
    sides = [np.arange(size), np.arange(size, 2 * size), *np.arange(2 * size, len(categories))[:, None]]
    inches = max(canvas.PANEL[0], 0.2 * len(ticks))
    figure, rows = canvas.grid(grouping.codes, len(layers), (inches, 1.9))
    for panels, layer in zip(rows, layers, strict=True):
        for cell, (axes, labels) in enumerate(zip(panels, grouping.labels, strict=True)):
            for index, side in enumerate(sides):
                for stroke in range(layer.band.observed.shape[2] * (side[0] < layer.band.observed.shape[1])):
                    canvas.draw_points(axes, side.astype(float), layer.band.at(cell, side, stroke), index)
            canvas.label_levels(axes, ticks, inches, shown=panels is rows[-1])
            if panels is rows[0]:
                axes.set_title(canvas.cell_title(labels))
        canvas.share_y(panels, layer.label, time=layer.time)
    canvas.label_x(rows[-1], "Confidence")
    return figure


def _too_few_to_average(count: Floats, grouping: Grouping) -> bool:
    """A person's quantiles of a trial or two all lie near their median, and so would the average of such quantiles."""
    people = grouping.total((count > 0).astype(float))
    common = ratio(grouping.total(count), grouping.total(count).sum(axis=-1, keepdims=True)) > 0.01
    return bool((common & (grouping.total(count) < FEWEST_TO_AVERAGE * people))[0].any())


@style.styled()
def plot_quantiles(
    predictions: Predictions, by: list[str], outcome: str | None = None, pooled: bool | None = None
) -> Figure:
    """Unless told, people are pooled rather than averaged if they have too few trials of some outcome."""
    trials = predictions.trials
    categories = Categories.of(predictions.design, trials, chosen_outcome(trials, by, outcome), confidence=True)
    grouping = Grouping.of(trials, by, bool(pooled))
    found, timed = tally(predictions, grouping, categories, QUANTILES), len(categories.timed)
    if pooled is None and _too_few_to_average(found.trials[1 - predictions.has_data :, :, :timed][:1], grouping):
        return plot_quantiles(predictions, by, outcome, pooled=True)
    times = Band.of(grouping.average(found.quantiles[:, :, :timed]))
    layers = [Layer("Proportion", Band.of(grouping.average(found.proportion[..., None])), time=False)]
    if categories.ratings or timed > MOST_TIME_LAYERS:
        layers.append(Layer(canvas.TIME, times))
    else:
        labels = [f"{style.wrapped(label, 20, 1)}:\nresponse time (s)" for label in categories.labels]
        layers += [Layer(labels[at], times.at(slice(None), [at]), first_series=at) for at in range(timed)]
    if categories.ratings:
        figure = _along_ratings(grouping, categories, layers)
        series = [*categories.answers, *categories.labels[2 * len(categories.ratings) :]]
    else:
        figure, series = _along_first_factor(grouping, layers, series_factor=False), list(categories.labels)
    whom = canvas.whom(trials, "all trials of" if pooled else "mean of")
    keys = canvas.prediction_keys(series, predictions.has_data)
    return canvas.finish(figure, f"Proportions and 10, 50, 90% quantiles: {whom}", keys)


def _main_proportion(predictions: Predictions, grouping: Grouping) -> tuple[str, Floats]:
    """Accuracy among scored answers if there is such a thing, else the share of the first response. By unit."""
    trials, scored = predictions.trials, is_scored(predictions.trials)
    found = tally(
        predictions, grouping, Categories.of(predictions.design, trials, "accuracy" if scored else "response")
    )
    if scored:
        return "Proportion correct", ratio(found.trials[..., 0], found.trials[..., :2].sum(axis=-1))
    return style.wrapped(f"Proportion “{trials.responses[0]}”", 22, 2), found.proportion[..., 0]


def _by_two_factors(predictions: Predictions, grouping: Grouping, values: dict[str, Floats], heading: str) -> Figure:
    """`values` are replicate x cell, by their labels."""
    layers = [Layer(label, Band.of(own[..., None, None]), label.endswith("(s)")) for label, own in values.items()]
    two = len(grouping.by) > 1
    keys = canvas.prediction_keys(
        [f"{grouping.by[1]}: {level}" for level in grouping.levels[1]] if two else [], predictions.has_data
    )
    return canvas.finish(_along_first_factor(grouping, layers, series_factor=two), heading, keys)


@style.styled()
def plot_cell_means(predictions: Predictions, by: list[str]) -> Figure:
    trials = predictions.trials
    grouping = Grouping.of(trials, by)
    mean = tally(predictions, grouping, Categories.of(predictions.design, trials, "any")).mean[..., 0]
    label, proportion = _main_proportion(predictions, grouping)
    values = {"Mean response time (s)": grouping.average(mean), label: grouping.average(proportion)}
    return _by_two_factors(predictions, grouping, values, f"Means: {canvas.whom(trials)}")


@style.styled()
def plot_fastest(predictions: Predictions, by: list[str]) -> Figure:
    """People are pooled, as one person seldom has trials enough for so extreme a quantile."""
    trials = predictions.trials
    grouping = Grouping.of(trials, by, pooled=True)
    found = tally(predictions, grouping, Categories.of(predictions.design, trials, "any"), [FASTEST])
    values = {"1% quantile of\nresponse time (s)": found.quantiles[:, :, 0, 0]}
    return _by_two_factors(predictions, grouping, values, f"The fastest 1%: {canvas.whom(trials, 'all trials of')}")


@style.styled()
def plot_people(predictions: Predictions, by: list[str]) -> Figure:
    trials = predictions.trials
    grouping = Grouping.of(trials, by)
    times = tally(predictions, grouping, Categories.of(predictions.design, trials, "any"), QUARTILES).quantiles[:, :, 0]
    values = {f"Response time (s): {p:.0%}": times[..., at] for at, p in enumerate(QUARTILES)}
    values.update([_main_proportion(predictions, grouping)])
    # Colours stand for the last factors, as many as the palette allows.
    first_coloured = next(
        at for at in range(len(by) + 1) if len(np.unique(grouping.codes[:, at:], axis=0)) <= MOST_COLOURED
    )
    colour, examples = group_rows(grouping.codes.T[first_coloured:], len(grouping))
    many = len(grouping.cell) > MOST_VECTOR_POINTS
    figure, (panels,) = canvas.grid(len(values), size=(2.7, 2.5))
    for axes, (label, own) in zip(panels, values.items(), strict=True):
        band = Band.of(own)
        for index in range(len(examples)):
            part = band.at(colour[grouping.cell] == index)
            bars = canvas.segments(part.lower, part.upper)
            marks = canvas.data_marks(index, mew=0, alpha=0.75, markersize=2.5 if many else 4)
            axes.plot(part.observed.repeat(3), bars, color=marks["color"], alpha=0.3, linewidth=0.6, rasterized=many)
            axes.plot(part.observed, part.predicted, **marks, rasterized=many, zorder=3)
        shown = np.concatenate(band[: 2 if many else None])
        low, high = np.nanmin(shown), np.nanmax(shown)
        margin = 0.1 * (high - low) or 0.05
        limits = low - margin, high + margin
        axes.plot(limits, limits, color=style.GREY, linewidth=0.8, zorder=1)
        axes.set(xlim=limits, ylim=limits, title=label)
    for axes in panels[::2]:
        axes.set_ylabel("Predicted (median, 95%)")
    canvas.label_x(panels, "Observed")
    cells = [canvas.cell_label(dict(list(grouping.labels[at].items())[first_coloured:])) for at in examples]
    heading = f"Predicted against observed: {canvas.whom(trials, 'each of')}"
    return canvas.finish(figure, heading, canvas.series_keys(cells if len(cells) > 1 else []))
