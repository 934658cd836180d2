"""Making many small records quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rare_garbage_collection(objects_between: int = 200_000) -> Iterator[None]:
    """For work that makes many lasting records: rescanning them can take a third of its time."""
    usual = gc.get_threshold()
    gc.set_threshold(objects_between)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
