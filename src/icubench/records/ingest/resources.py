"""How much of the machine an ingest may use, and whether the disk can hold its result."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from icubench.core.errors import InputError, StoppedError
from icubench.records.ingest.source import Feed

_MB, _GB = 10**6, 10**9
# Measured with benchmarks/ingest.py, and rounded up.
_MEMORY_AT_REST = 500 * _MB
_MEMORY_PER_ROW = 300
_LEAST_WORKER_MEMORY = 500 * _MB
_DISK_PER_COMPRESSED_BYTE = 3  # the rows set aside, and the store
_DISK_PER_PLAIN_BYTE = 0.4


@dataclass(frozen=True)
class Resources:
    workers: int
    rows_per_worker: int


def plan_resources(memory: str, threads: int | None) -> Resources:
    """As many workers as both the threads and the memory allow."""
    if threads is not None and threads < 1:
        raise InputError(f"--threads is {threads}. Give 1 or more.")
    spare = _in_bytes(memory) - _MEMORY_AT_REST
    if spare < _LEAST_WORKER_MEMORY:
        raise InputError(f"--memory is {memory}, and ingest needs at least 1GB.")
    workers = min(threads or os.cpu_count() or 1, spare // _LEAST_WORKER_MEMORY)
    return Resources(workers, spare // workers // _MEMORY_PER_ROW)


def check_disk_space(work: Path, feeds: Sequence[Feed], share: float) -> None:
    """Stop unless `work` can grow to hold this share of the feeds' patients."""
    needed = share * sum(
        feed.size * (_DISK_PER_COMPRESSED_BYTE if feed.compressed else _DISK_PER_PLAIN_BYTE)
        for feed in feeds
    )
    needed -= sum(path.stat().st_size for path in work.rglob("*"))
    if needed > (free := shutil.disk_usage(work).free):
        raise StoppedError(
            f"Ingest needs about {needed / _MB:,.0f} MB in {work.parent}, which has "
            f"{free / _MB:,.0f} MB free. Free some space and repeat the command, or give --out "
            "on another disk."
        )


def _in_bytes(size: str) -> int:
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) ?([MG])(I?)B?", size.strip().upper())):
        raise InputError(f"--memory is '{size}'. Write a size such as 2GB or 1500MB.")
    base = 1024 if parts[3] else 1000
    return int(float(parts[1]) * base ** {"M": 2, "G": 3}[parts[2]])
