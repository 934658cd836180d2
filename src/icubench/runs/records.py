"""Reading a run's records as typed values. Without digests, damage may show only in their shape."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from icubench.core.errors import DamagedError
from icubench.core.integrity import RESTORE
from icubench.runs.folder import Run
from icubench.runs.job import Record

T = TypeVar("T")


def read_records(run: Run, name: str, read: Callable[[Record], T], repeat: int = 1) -> Iterator[T]:
    """What `read` makes of each record of an output file."""
    for number, record in enumerate(run.records(name, repeat), start=1):
        try:
            yield read(record)
        except (LookupError, TypeError, ValueError) as error:
            problem = f"has a garbled record on line {number}"
            raise DamagedError(run.path(name, repeat), problem, RESTORE) from error
