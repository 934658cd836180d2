"""Running jobs side by side, with only a few in hand at a time."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from icubench.runs.session import Session

T = TypeVar("T")


def for_each(
    items: Iterable[T], do: Callable[[T], Awaitable[None]], width: int, session: Session | None
) -> None:
    """Do `width` items at a time. The first error ends all, and closes the session."""
    queue = iter(items)

    async def take_items() -> None:
        for item in queue:
            await do(item)
            await asyncio.sleep(0)  # a replayed job never waits, and Ctrl-C must get through

    async def take_all() -> None:
        interrupted = False
        try:
            async with asyncio.TaskGroup() as group:
                takers = [group.create_task(take_items()) for _ in range(width)]
            for taker in takers:
                taker.result()  # a group passes over a cancelled task, and so over its item
        except asyncio.CancelledError:
            interrupted = True
            raise
        finally:
            if session:
                await session.close(wait=not interrupted)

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


def run_blocking(coroutine: Coroutine[Any, Any, None]) -> None:
    """`asyncio.run`, also where a loop is already running, as in a notebook."""
    if not _loop_is_running():
        return asyncio.run(coroutine)
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)
    with contextlib.closing(loop), ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise


def _loop_is_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
