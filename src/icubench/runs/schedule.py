"""Running jobs side by side, with only a few in hand at a time."""

import asyncio
import contextlib
import contextvars
import signal
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent import futures
from typing import Any, TypeVar

from icubench.runs.session import Session

T = TypeVar("T")

_SECONDS_BETWEEN_LOOKS = 0.1  # on Windows, an interrupt cannot end a wait
_MOST_INTERRUPTS_HELD = 2  # to stop, and to drop replies. More mean that a user's code hangs


def for_each(
    items: Iterable[T],
    do: Callable[[T], Coroutine[Any, Any, None]],
    width: int,
    session: Session | None,
) -> None:
    """Do `width` items at a time. The first error or interrupt ends all, and closes the session."""
    queue = iter(items)

    async def take_items() -> None:
        for item in queue:
            # A task gives the item a context of its own, and lets Ctrl-C in between replayed jobs.
            await asyncio.create_task(do(item))

    async def take_all() -> None:
        # The usual pool is as small as the machine, and a `python/` model's calls wait in it.
        asyncio.get_running_loop().set_default_executor(futures.ThreadPoolExecutor(width + 2))
        try:
            async with asyncio.TaskGroup() as group:
                takers = [group.create_task(take_items()) for _ in range(width)]
            for taker in takers:
                taker.result()  # a group passes over a cancelled task, and so over its item
        finally:
            if session:
                await session.close()

    error: Exception | None = None
    try:
        run_blocking(take_all())
    except ExceptionGroup as errors:
        error = first_error(errors)
    # The session's comes first, and ends the run even if a job swallowed it.
    if error := (session.failure if session else None) or error:
        raise error


def first_error(error: Exception) -> Exception:
    return first_error(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, also where a loop is already running, as in a notebook.

    There the work gets a thread and a loop of its own. Each interrupt cancels it once, and is
    raised when it has wound down, so that nothing goes on writing behind the user's back.
    """
    if not _loop_is_running():
        return asyncio.run(coroutine)
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):  # on exit, it ends the loop's own threads
            return loop.run_until_complete(task)

    def cancel() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed meanwhile
            loop.call_soon_threadsafe(task.cancel)

    with _interrupts_held(cancel), futures.ThreadPoolExecutor(1) as thread:
        running = thread.submit(contextvars.copy_context().run, run)
        while not running.done():
            futures.wait([running], _SECONDS_BETWEEN_LOOKS)
    return running.result()


@contextlib.contextmanager
def _interrupts_held(cancel: Callable[[], None]) -> Iterator[None]:
    """Call `cancel` at each Ctrl-C, and raise `KeyboardInterrupt` only after the block."""
    count = 0

    def on_interrupt(*_: object) -> None:
        nonlocal count
        count += 1
        if count > _MOST_INTERRUPTS_HELD:
            raise KeyboardInterrupt
        cancel()

    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield  # no interrupt reaches this thread
        return
    signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if count:
        raise KeyboardInterrupt


def _loop_is_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
