"""The one style of every figure: draw inside `styled`, on axes from `panels`, and write the result with `save`.

Nothing here touches pyplot or leaves matplotlib's settings changed. All text is plain, so that a `$` in someone's
label stays a `$`: write symbols in Unicode, and give a logarithmic axis a plain formatter.
"""

import io
import math
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from racefit.errors import InputError
from racefit.files import replacing

# Okabe and Ito's palette for colour-blind readers, without the yellow that is lost on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
LINE_STYLES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
INK = "#222222"
GREY = "#777777"
"""For reference lines, priors and whatever else is not data."""
BAND_ALPHA = 0.25
"""The opacity of a shaded interval."""
PANEL_INCHES = (3.2, 2.7)
LEAST_WIDTH_INCHES = 5.0

# Leaving out the date makes the same figure the same file.
_METADATA: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
FORMATS = tuple(_METADATA)

_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 10,
    "figure.titlesize": 11,
    "figure.labelsize": 10,
    "figure.constrained_layout.use": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # Placing titles automatically takes a tenth of the time to draw.
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "lines.linewidth": 1.5,
    "lines.markersize": 5,
    "errorbar.capsize": 2.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.title_fontsize": 9,
    "legend.handlelength": 2.8,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "racefit",
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    """The style, for the length of a `with styled():` block or of a function decorated with `@styled()`."""
    with matplotlib.style.context(["default", _SETTINGS]):
        yield


class StyledFigure(Figure):
    """A figure that keeps the style when it is drawn later, and shows itself in a notebook without pyplot."""

    def draw(self, renderer: RendererBase) -> None:
        with styled():  # Ticks are made as late as this.
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return render(self, "png", dpi=110)


def series(index: int) -> dict[str, Any]:
    """Keywords for `plot` or `errorbar` that tell one series from the others by colour, marker and line at once."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": LINE_STYLES[index % len(LINE_STYLES)],
    }


@styled()
def panels(
    count: int = 1,
    *,
    columns: int | None = None,
    size: tuple[float, float] = PANEL_INCHES,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels of `size` inches each, row by row, in a grid near to square unless told."""
    columns = min(count, columns or (count if count <= 3 else math.ceil(math.sqrt(count))))
    rows = math.ceil(count / columns)
    figure = StyledFigure(figsize=(max(size[0] * columns, LEAST_WIDTH_INCHES), size[1] * rows + 0.7))
    grid = list(figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).flat)
    for spare in range(count, len(grid)):
        grid[spare].remove()
        grid[spare - columns].tick_params(labelbottom=True)
    return figure, grid[:count]


@styled()
def legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str], title: str | None = None) -> None:
    """One legend to the right of all panels. Labels are passed in, as matplotlib skips an artist's own `_label`."""
    figure.legend(handles, labels, title=title, loc="outside right center", alignment="left")


@styled()
def render(figure: Figure, file_format: str, dpi: float | None = None) -> bytes:
    """The figure as the contents of a file in one of FORMATS."""
    contents = io.BytesIO()
    figure.savefig(contents, format=file_format, dpi=dpi, metadata=_METADATA[file_format])
    return contents.getvalue()


def wrapped(label: str, letters: int = 28, lines: int = 3) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in label)
    return textwrap.fill(printable, letters, max_lines=lines, placeholder="…")


def format_of(path: Path | str) -> str:
    """The format that a file's name asks for. Call it before slow work to refuse a bad name early."""
    file_format = Path(path).suffix.lower().removeprefix(".")
    if file_format not in FORMATS:
        raise InputError(f"Cannot save a figure as '{path}'. End the name in .png, .svg or .pdf.")
    return file_format


def save(figure: Figure, path: Path | str) -> None:
    """Write the figure as PNG, SVG or PDF, by the ending of `path`."""
    contents = render(figure, format_of(path))
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path)) as partial:
            partial.write_bytes(contents)
    except OSError as error:
        raise InputError(f"Cannot write '{path}': {error.strerror}. Choose another place.") from error
