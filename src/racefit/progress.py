"""Showing a run's progress on stderr: a bar with the time left in a terminal, and a few plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Step = tuple[str, int, int]
"""A stage's name, and the work done and expected in all."""
SECONDS_BETWEEN_LINES = 15


def _plain_lines() -> Callable[[Step], None]:
    last_stage, last_time, last_done = "", 0.0, 0

    def report(step: Step) -> None:
        nonlocal last_stage, last_time, last_done
        (stage, done, expected), now = step, time.monotonic()
        if stage != last_stage:
            print(stage, file=sys.stderr, flush=True)
        elif now - last_time > SECONDS_BETWEEN_LINES and done > last_done:
            left = (expected - done) * (now - last_time) / (done - last_done)
            print(f"{stage}: {done} of {expected}, about {left:.0f} s left", file=sys.stderr, flush=True)
        else:
            return
        last_stage, last_time, last_done = stage, now, done

    return report


@contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[Step], None]]:
    if not shown or not sys.stderr.isatty():
        yield _plain_lines() if shown else lambda step: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4, speed_estimate_period=5) as bar:
        task = bar.add_task("", total=None)
        yield lambda step: bar.update(task, description=step[0], completed=step[1], total=step[2] or None)
