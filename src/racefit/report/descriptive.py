"""The cell means behind a t-test or ANOVA."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from racefit.analysis.bayes_tests import Anova, TTest
from racefit.report import style

LETTERS_PER_INCH = 12
LETTERS_PER_LINE = 24


def _wrapped(label: str) -> str:
    return style.wrapped(label, LETTERS_PER_LINE)


def _label_levels(axes: Axes, levels: list[str], inches: float) -> None:
    crowded = (max(map(len, levels)) + 1) * len(levels) > LETTERS_PER_INCH * (inches - 0.6)
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(range(len(levels)), map(_wrapped, levels), **slant)
    axes.set_xlim(-0.5, len(levels) - 0.5)


@style.styled()
def plot_means(result: Anova | TTest) -> Figure:
    """Means over people with 95% intervals: the first factor along the axis, the second as lines, others as panels."""
    cells = result.cells
    means = cells.means()
    factors = list(cells.design.columns)
    levels = [list(cells.design[name].cat.categories) for name in factors] or [list(means.index)]
    lines = [(level,) for level in levels[1]] if len(factors) > 1 else [()]
    facets = list(product(*levels[2:]))

    width = max(style.PANEL_INCHES[0], 0.3 * len(levels[0]))
    legend_width = 0.8 + min(max(map(len, [factors[1], *levels[1]])), LETTERS_PER_LINE) / 12 if lines[0] else 0
    columns = len(levels[3]) if len(factors) > 3 else None
    figure, panels = style.panels(len(facets), columns=columns, size=(width, style.PANEL_INCHES[1]), sharey=True)
    figure.set_figwidth(figure.get_figwidth() + legend_width)
    figure.set_figheight(max(figure.get_figheight(), 0.22 * len(lines) + 0.5))

    spacing = min(0.1, 0.6 / len(lines))
    for axes, facet in zip(panels, facets, strict=True):
        for index, line in enumerate(lines):
            shown = means.reindex([(level, *line, *facet) if line else level for level in levels[0]])
            at = np.arange(len(shown)) + spacing * (index - (len(lines) - 1) / 2)
            axes.errorbar(at, shown["mean"], shown["upper"] - shown["mean"], **style.series(index))
        _label_levels(axes, levels[0], width)
        axes.set_xlabel(factors[0] if factors else "")
        axes.set_title("\n".join(_wrapped(f"{name}: {level}") for name, level in zip(factors[2:], facet, strict=True)))
        axes.grid(axis="y")
    figure.supylabel(f"{_wrapped(cells.name)}\n(mean and 95% interval)", multialignment="center")
    if lines[0]:
        handles = [Line2D([], [], **style.series(index)) for index in range(len(lines))]
        style.legend(figure, handles, [_wrapped(level) for level in levels[1]], _wrapped(factors[1]))
    return figure
