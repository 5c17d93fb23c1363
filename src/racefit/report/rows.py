"""Figures with a row for each estimate, and the outlines of densities to put in them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from racefit.analysis.grouping import Names, as_list
from racefit.errors import InputError, suggest
from racefit.models.race import Floats
from racefit.report import style
from racefit.results.result import Result

OUTLINE_POINTS = 48
OUTLINE_DRAWS = 600
MOST_ROWS = 400


def chosen_parameters(result: Result, parameters: Names) -> list[str]:
    for name in as_list(parameters):
        if name not in result.design.parameters:
            raise InputError(f"No parameter '{name}' was estimated. {suggest(name, result.design.parameters)}")
    return as_list(parameters) or list(result.design.parameters)


def outline(draws: Floats) -> tuple[Floats, Floats]:
    """A kernel density over the central 99.5%, with a peak of 1."""
    low, lower, upper, high = np.quantile(draws, [0.0025, 0.25, 0.75, 0.9975])
    x = np.linspace(low, high, OUTLINE_POINTS)
    width = max(0.8 * (upper - lower) * len(draws) ** -0.2, (high - low) / OUTLINE_POINTS, 1e-12)
    density = np.exp(-0.5 * np.minimum(np.abs(x[:, None] - draws) / width, 30) ** 2).sum(axis=1)
    return x, density / density.max()


def shape(x: Floats, below: Floats | float, above: Floats) -> Floats:
    return np.column_stack([np.r_[x, x[::-1]], np.r_[above, np.broadcast_to(below, x.shape)[::-1]]])


def row_panels(labels: Sequence[Sequence[str]], row_inches: float) -> tuple[Figure, list[Axes]]:
    """One panel below another, with a labelled row for each of its `labels`, from the top."""
    if (count := sum(map(len, labels))) > MOST_ROWS:
        raise InputError(f"This figure would have {count} rows, and the limit is {MOST_ROWS}. Choose parameters.")
    texts = [[style.wrapped(label, 44, 2) for label in own] for own in labels]
    inches = [(len(own) + 0.3) * max(row_inches, 0.34 * any("\n" in text for text in own)) for own in texts]
    longest = max(len(line) for own in texts for text in own for line in text.split("\n"))
    figure = style.StyledFigure(figsize=(max(4.6 + longest / 14, 5.5), sum(inches) + 0.62 * len(labels) + 0.45))
    panels = list(figure.subplots(len(labels), height_ratios=inches, squeeze=False).flat)
    for axes, own in zip(panels, texts, strict=True):
        axes.set_yticks(range(len(own)), own)
        axes.set_ylim(len(own) - 0.4, -0.6)
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axes.grid(axis="x")
    return figure, panels
