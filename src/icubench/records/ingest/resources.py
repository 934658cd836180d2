"""How much of the machine an ingest may use, and whether the disk can hold its result."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from icubench.core.errors import InputError
from icubench.records.ingest.source import Feed

_MIB, _GIB = 1 << 20, 1 << 30
_AT_REST, _PER_WORKER = 400 * _MIB, 600 * _MIB


@dataclass(frozen=True)
class Resources:
    workers: int
    worker_memory: int


def plan_resources(memory: str = "3GB", threads: int | None = None) -> Resources:
    """As many workers as both the threads and the memory allow."""
    if threads is not None and threads < 1:
        raise InputError(f"--threads is {threads}. Give 1 or more.")
    spare = _in_bytes(memory) - _AT_REST
    if spare < _PER_WORKER:
        raise InputError(f"--memory is {memory}, and ingest needs at least 1GB.")
    workers = min(threads or os.cpu_count() or 1, spare // _PER_WORKER)
    return Resources(workers, spare // workers)


def check_disk_space(work: Path, feeds: Sequence[Feed], share: float) -> None:
    needed = sum(feed.size for feed in feeds) * share
    if needed > shutil.disk_usage(work).free:
        raise InputError("disk")


def _in_bytes(size: str) -> int:
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) ?([MG])(?:I?B)?", size.strip().upper())):
        raise InputError(f"--memory is '{size}'. Write a size such as 2GB or 1500MB.")
    return int(float(parts[1]) * {"M": _MIB, "G": _GIB}[parts[2]])
