"""Progress in a log, a notebook and a terminal, on a clock that the test sets."""

import io
import sys

import pytest

from racefit import progress


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown_on(stream, monkeypatch, shown=True, stage="Sampling"):
    """Compiling takes a minute, and after it 10 sweeps take a second. The run stops at 400 of 1,000."""
    now = 0.0
    monkeypatch.setattr(progress, "monotonic", lambda: now)
    monkeypatch.setattr(sys, "stderr", stream)
    with progress.progress_bar(shown) as report:
        report(("Finding a start", 0, 0))
        report((stage, 0, 1000))
        for done in range(10, 401, 10):
            now = 60 + done / 10
            report((stage, done, 1000))
    return stream.getvalue()


def test_a_log_gets_few_lines_and_the_true_time_left(monkeypatch):
    assert shown_on(io.StringIO(), monkeypatch).splitlines() == [
        "Finding a start",
        "Sampling",
        "Sampling: 10 of 1,000",
        "Sampling: 160 of 1,000, about 84 s left",
        "Sampling: 310 of 1,000, about 69 s left",
    ]


def test_a_notebook_gets_one_line_that_is_cleared(monkeypatch):
    shown = shown_on(Notebook(), monkeypatch)
    *_, last, blank, end = shown.split("\r")
    assert "\n" not in shown
    assert last.strip() == "Sampling: 400 of 1,000, about 60 s left"
    assert (blank, end) == (" " * len(last), "")


@pytest.mark.parametrize(("term", "has_bar"), [("xterm", True), ("dumb", False)])
def test_a_terminal_gets_a_bar_if_it_can_draw_one(monkeypatch, term, has_bar):
    monkeypatch.setenv("TERM", term)
    monkeypatch.setenv("COLUMNS", "100")
    shown = shown_on(Terminal(), monkeypatch, stage="Scoring [/bold]")
    assert "Scoring [/bold]" in shown
    assert ("\x1b[" in shown) == has_bar
    assert ("about 60 s left" if has_bar else "about 69 s left") in shown


def test_progress_can_be_turned_off(monkeypatch):
    assert not shown_on(Terminal(), monkeypatch, shown=False)
