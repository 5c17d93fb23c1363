"""What the figures of a fit share: their grids, their labels, and the marks for data and predictions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from racefit.analysis.statistics import Band
from racefit.data.trials import Trials
from racefit.design.predictors import Indices, group_rows
from racefit.errors import InputError
from racefit.models.race import Floats
from racefit.report import style
from racefit.report.style import wrapped

MOST_PANELS = 64
MOST_SERIES = 40
LETTERS_PER_INCH = 12
PANEL = (2.5, 2.1)
TIME = "Response time (s)"
WIDEST_LINEAR_RANGE = 30
Key = tuple[Any, str]
"""An entry of a legend."""


def cell_label(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{name}: {level}" for name, level in labels.items() if level)


def cell_title(labels: Mapping[str, str]) -> str:
    return "\n".join(wrapped(f"{name}: {level}", lines=2) for name, level in labels.items())


def whom(trials: Trials, how: str = "mean of", members: Indices | None = None) -> str:
    present = np.unique(trials.subject) if members is None else members
    return f"subject {trials.subjects[present[0]]}" if len(present) == 1 else f"{how} {len(present)} people"


def _columns_for(count: int) -> int:
    if count > 12:
        return min(math.ceil(math.sqrt(count)), 6)
    return 2 if count == 4 else min(count, 4 if count in (7, 8) else 3)


def _places(codes: Indices) -> tuple[Indices, int]:
    """Each cell's place, row by row, and the number of columns. The first factor that fits runs across."""
    for at in range(codes.shape[1] if codes.shape[1] > 1 else 0):
        (column, columns), (row, rows) = (
            group_rows(own.T, len(codes)) for own in (codes[:, [at]], np.delete(codes, at, 1))
        )
        if 1 < len(columns) <= 4 and len(rows) <= 6 and len(columns) * len(rows) == len(codes):
            return row * len(columns) + column, len(columns)
    return np.arange(len(codes)), _columns_for(len(codes))


def grid(cells: Indices | int, stack: int = 1, size: tuple[float, float] = PANEL) -> tuple[Figure, list[list[Axes]]]:
    """A stack of axes for each of the sorted `cells` (cell x factor). They are indexed by height, then by cell."""
    count = cells if isinstance(cells, int) else len(cells)
    if count > MOST_PANELS:
        raise InputError(
            f"This figure would have {count} panels, and the limit is {MOST_PANELS}. Choose fewer factors or subjects."
        )
    order, columns = _places(np.arange(count)[:, None] if isinstance(cells, int) else cells)
    rows = math.ceil(count / columns) * stack
    figure = style.StyledFigure(figsize=(max(size[0] * columns + 0.5, style.LEAST_WIDTH_INCHES), size[1] * rows + 0.7))
    places = figure.add_gridspec(rows, columns)
    layers = [
        [figure.add_subplot(places[at // columns * stack + height, at % columns]) for at in order.tolist()]
        for height in range(stack)
    ]
    for axes in figure.axes:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    return figure, layers


def share_y(
    panels: Sequence[Axes],
    label: str,
    limits: tuple[float, float] | None = None,
    time: bool = False,
    among: Sequence[Axes] = (),
) -> None:
    """One scale for `panels`, wide enough for `among`. Times that span orders of magnitude get a logarithmic one."""
    ends = np.array([axes.dataLim.intervaly for axes in (*panels, *among)])
    ends = ends[np.isfinite(ends).all(axis=1)]
    low, high = (ends.min(), ends.max()) if ends.size else (0.0, 1.0)
    logarithmic = time and high > WIDEST_LINEAR_RANGE * low > 0
    margin = 0.07 * (high - low) or 0.05
    for axes in panels:
        if logarithmic:
            axes.set_yscale("log")
            axes.yaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_locator=NullLocator())
        axes.set_ylim(limits or ((low / 1.3, high * 1.3) if logarithmic else (low - margin, high + margin)))
        axes.grid(axis="y")
        if (place := axes.get_subplotspec()) and place.is_first_col():
            axes.set_ylabel(label)
        else:
            axes.tick_params(labelleft=False, left=False)


def label_x(panels: Sequence[Axes], label: str) -> None:
    """Label the lowest panel of each column."""
    places = sorted(
        (place.num1, place.colspan.start, at) for at, axes in enumerate(panels) if (place := axes.get_subplotspec())
    )
    for at in {column: at for _, column, at in places}.values():
        panels[at].set_xlabel(wrapped(label, 32))


def label_levels(axes: Axes, levels: Sequence[str], inches: float, shown: bool = True) -> None:
    labels = [wrapped(level, 16, 2) for level in levels]
    longest = max((len(line) for label in labels for line in label.splitlines()), default=0)
    crowded = (longest + 1) * len(levels) > LETTERS_PER_INCH * inches
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(range(len(levels) * shown), labels * shown, **slant)
    axes.set_xlim(-0.5, len(levels) - 0.5)


def segments(lower: Floats, upper: Floats) -> Floats:
    """Three points for each interval, so that one line with gaps draws them all."""
    return np.stack([lower, upper, np.full(len(lower), np.nan)], axis=1).ravel()


def draw_points(axes: Axes, x: Floats, band: Band, index: int, joined: bool = True, width: float = 9) -> None:
    """The data as markers, over a bar for the 95% interval of the predictions and a line through their medians."""
    look = style.series(index)
    bars = segments(band.lower, band.upper)
    axes.plot(x.repeat(3), bars, color=look["color"], alpha=0.3, linewidth=width, solid_capstyle="butt")
    line = look["linestyle"] if joined else "none"
    axes.plot(x, band.predicted, color=look["color"], linestyle=line, linewidth=0.9, marker="_", markersize=width)
    axes.plot(x, band.observed, **data_marks(index), zorder=3)


def data_marks(index: int, **changes: Any) -> dict[str, Any]:
    return style.series(index) | {"linestyle": "none", "markersize": 4.5, "mec": style.INK, "mew": 0.5} | changes


def series_keys(labels: Sequence[str]) -> list[Key]:
    if len(labels) > MOST_SERIES:
        raise InputError(f"This figure would have {len(labels)} lines a panel, and the limit is {MOST_SERIES}.")
    return [(Line2D([], [], **data_marks(index)), label) for index, label in enumerate(labels)]


def prediction_keys(labels: Sequence[str], observed: bool = True) -> list[Key]:
    """A legend of these series, and of what the marks mean."""
    band = Patch(color=style.GREY, alpha=0.3, linewidth=0), Line2D([], [], color=style.GREY, linewidth=0.9)
    data = Line2D([], [], **(data_marks(0, color="white", mew=1) if labels else data_marks(0)))
    return [*series_keys(labels), *[(data, "data")] * observed, (band, "model: median, 95%")]


def finish(figure: Figure, heading: str, keys: Sequence[Key] = ()) -> Figure:
    """Put the heading above and the legend below."""
    width = figure.get_figwidth()
    letters = int(11 * width)
    lines = [heading] if len(heading) <= letters else heading.replace(": ", ":\n", 1).split("\n", 1)
    figure.suptitle("\n".join(wrapped(line, letters, 2) for line in lines))
    if keys:
        labels = [wrapped(label, 36, 2) for _, label in keys]
        inches = sorted((0.6 + max(map(len, label.split("\n"))) / 14 for label in labels), reverse=True)
        columns = max(int((np.cumsum(inches) < width).sum()), 1)
        rows = math.ceil(len(keys) / columns)
        figure.set_figheight(figure.get_figheight() + 0.2 * rows)
        handles = [handle for handle, _ in keys]
        spacing: dict[str, Any] = {"handlelength": 1.6, "columnspacing": 1.2, "handletextpad": 0.5}
        figure.legend(handles, labels, loc="outside lower center", ncols=math.ceil(len(keys) / rows), **spacing)
    return figure
