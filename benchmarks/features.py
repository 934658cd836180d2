"""First-day features against `gzip -dc` of the tables that the store was made from.

    python benchmarks/features.py RAW STORE

RAW holds MIMIC-IV's csv.gz files, and STORE is their ingest. The target is a ratio of at most 1.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from icubench.records.ingest.mimic.tables import LAYOUTS
from icubench.records.store import open_store

REPEATS = 5


def measure(name: str, *command: str | Path) -> float:
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"{name} failed")
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{name:10}{seconds:8.1f} s{cpu:8.1f} CPU-s{usage.ru_maxrss / 1024:8.0f} MiB at most")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raw", type=Path)
    parser.add_argument("store", type=Path)
    paths = parser.parse_args()
    tables = [path for name in LAYOUTS for path in paths.raw.glob(f"*/{name}.csv.gz")]
    if not tables:
        parser.error(f"{paths.raw} has no hosp/ or icu/ folder of csv.gz files")
    print(f"{len(open_store(paths.store).stays):,} stays")
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        command = ["supmimic", "features", paths.store, "--out", Path(scratch) / "features.parquet"]
        for _ in range(REPEATS):
            gzip = measure("gzip -dc", "gzip", "-dc", *tables)
            ratios.append(measure("features", sys.executable, "-m", "icubench", *command) / gzip)
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(f"ratio {statistics.median(ratios):.2f}, from {spread} (target: at most 1)")


if __name__ == "__main__":
    main()
