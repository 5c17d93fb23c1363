"""Progress on stderr, with the time left: a bar in a terminal, one changing line in a notebook, few lines in a log."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

Step = tuple[str, int, int]
"""A stage's name, and the work done and expected in all."""
Report = Callable[[Step], None]
SECONDS_BETWEEN_LINES = 15
SECONDS_BETWEEN_REDRAWS = 0.25
STEPS_REMEMBERED = 200


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class _Pace:
    """The speed of a stage. Its first step is left out, since that includes compiling."""

    def __init__(self) -> None:
        self._stage, self._done = "", 0
        self._marks: deque[tuple[float, int]] = deque(maxlen=STEPS_REMEMBERED)

    def status(self, step: Step) -> str:
        stage, done, expected = step
        if stage != self._stage:
            self._marks.clear()
        elif done > self._done:
            self._marks.append((monotonic(), done))
        self._stage, self._done = stage, done
        if not expected:
            return ""
        if len(self._marks) < 2 or done >= expected:
            return f"{done:,} of {expected:,}"
        (then, before), (now, _) = self._marks[0], self._marks[-1]
        left = (expected - done) * (now - then) / max(done - before, 1)
        return f"{done:,} of {expected:,}, about {_duration(left)} left"


def _lines(show: Callable[[str], None], interval: float) -> Report:
    """Shows each new stage, and its status at most once in `interval` seconds."""
    pace, last_stage, last_time = _Pace(), "", 0.0

    def report(step: Step) -> None:
        nonlocal last_stage, last_time
        stage, status, now = step[0], pace.status(step), monotonic()
        if stage != last_stage or (status and now - last_time >= interval):
            show(f"{stage}: {status}" if stage == last_stage else stage)
            last_stage, last_time = stage, now

    return report


def tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def _changing_line() -> Iterator[Report]:
    width = 0

    def show(text: str) -> None:
        nonlocal width
        width = max(width, len(text))
        print("\r" + text.ljust(width), end="" if text else "\r", file=sys.stderr, flush=True)

    try:
        yield _lines(show, SECONDS_BETWEEN_REDRAWS)
    finally:
        show("")


@contextmanager
def _bar(console: "Console") -> Iterator[Report]:
    from rich.progress import BarColumn, Progress, TextColumn

    stage, status = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[status]}"))
    bar = Progress(
        stage, BarColumn(24), status, console=console, transient=True, refresh_per_second=4, redirect_stdout=False
    )
    pace = _Pace()
    # A task cannot lose its total, so stages of unknown length have one of their own.
    counted, waiting = (bar.add_task("", total=total, visible=False, status="") for total in (1, None))

    def report(step: Step) -> None:
        name, done, expected = step
        shown, hidden = (counted, waiting) if expected else (waiting, counted)
        bar.update(hidden, visible=False)
        bar.update(counted, completed=done, total=expected or None)
        bar.update(shown, visible=True, description=name, status=pace.status(step))

    with bar:
        yield report


def _terminal() -> "Console | None":
    if not sys.stderr.isatty():
        return None
    from rich.console import Console

    console = Console(stderr=True)
    return console if console.is_interactive else None


@contextmanager
def progress_bar(shown: bool) -> Iterator[Report]:
    if not shown:
        yield lambda step: None
    elif type(sys.stderr).__module__.startswith("ipykernel"):
        with _changing_line() as report:
            yield report
    elif console := _terminal():
        with _bar(console) as report:
            yield report
    else:
        yield _lines(tell, SECONDS_BETWEEN_LINES)
