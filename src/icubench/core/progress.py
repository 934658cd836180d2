"""Progress and remarks. They go to stderr, so that stdout holds only a command's result."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LOG_LINES = 10


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. A terminal gets a bar; a log gets a line now and then."""
    if not sys.stderr.isatty():
        yield _line_reporter(label, total)
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(escape(label), total=total)
        yield lambda amount: bars.advance(task, amount)


def _line_reporter(label: str, total: float | None) -> Callable[[float], None]:
    note(f"{label} ...")
    done, last_line = 0.0, time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            note(f"{label}: {done / total:.0%}" if total else f"{label}: {done:,.0f} done")

    return advance
