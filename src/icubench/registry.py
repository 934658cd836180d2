"""From a folder to its `Benchmark`. This is the only list of benchmarks."""

import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from icubench.contract import Benchmark
from icubench.core.errors import InputError
from icubench.core.manifest import read_manifest

BENCHMARKS = [
    "icubench.realicu.benchmark:RealIcu",
    "icubench.supmimic.benchmark:SupMimic",
    "icubench.realicu.probes.benchmark:Probe",
]
"""In the order of a report. Each is imported only when it is needed."""


def benchmarks() -> Iterator[Benchmark[Any]]:
    return (pkgutil.resolve_name(name)() for name in BENCHMARKS)


def benchmark_of(folder: Path, *other_kinds: str) -> Benchmark[Any]:
    """`other_kinds` are the folders that the command takes too, for the error to name."""
    for benchmark in benchmarks():
        if benchmark.recognises(folder):
            return benchmark
    kinds = dict.fromkeys(benchmark.kind for benchmark in benchmarks())
    read_manifest(folder, *kinds, *other_kinds)  # which says what the folder holds instead
    raise InputError(f"{folder} is not a benchmark. Give the folder that a build wrote.")
