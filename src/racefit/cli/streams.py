"""Standard output and error that no label and no closed pipe can break, and a clean stop on a signal."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

SHOW_CURSOR = "\r\x1b[2K\x1b[?25h"
"""Clears the progress bar's line too."""


class _Pipe(io.FileIO):
    """A reader that has seen enough, such as `head`, must not end a fit or cost it its report."""

    _failed = False

    def write(self, data: Any, /) -> int:
        try:
            return len(data) if self._failed else super().write(data)
        except OSError as error:
            # Other failures are raised once: the flush at exit would print a second as a traceback.
            self._failed = True
            if not isinstance(error, BrokenPipeError):
                raise
            return len(data)


def steady_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            stream = io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8")
        elif stream is not getattr(sys, f"__{name}__"):
            continue
        elif not stream.isatty():
            buffer = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            stream = io.TextIOWrapper(buffer, stream.encoding, line_buffering=True)
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)


@contextmanager
def stopping_at_once(message: str) -> Iterator[None]:
    """On Ctrl-C or SIGTERM, print `message` and end the process. Only for work that survives being killed anywhere.

    An exception would wait for the chains' threads, and is lost if it is raised inside one of JAX's callbacks.
    """

    def stop(number: int, _: object) -> None:
        with suppress(OSError):
            os.write(2, f"{SHOW_CURSOR * os.isatty(2)}{message}\n".encode())
        if os.name == "posix":
            # Dying of the signal is what tells a shell to leave its loop.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        os._exit(128 + number)

    heeded = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
