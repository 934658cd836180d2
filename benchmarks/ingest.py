"""Ingest against `gzip -dc` of the tables it reads, its peak memory, and the time to read a stay.

    python benchmarks/ingest.py SOURCE [SOURCE ...] [--patients N] [--beside OTHER/src]
        [--repeats N] [--memory 3GB] [--threads N]

Give a small and a large MIMIC-IV folder of csv.gz tables to see how the time per row grows.
`--patients` also measures a sample of that size, and `--beside` the whole ingest of another
release. They take turns, and each prints a line.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from icubench.records.ingest.files import find_tables
from icubench.records.ingest.mimic.tables import LAYOUTS
from icubench.records.store import open_store

SAMPLED_STAYS, LONGEST_STAYS, PASSES = 200, 50, 5
THIS_RELEASE = Path(__file__).resolve().parents[1] / "src"


def timed(command: list[str], code: Path = THIS_RELEASE) -> dict[str, float]:
    """Wall seconds, CPU seconds and peak GiB of a command."""
    start = time.perf_counter()
    environment = os.environ | {"PYTHONPATH": str(code)}
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command[:4])} failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_gib": usage.ru_maxrss * unit / 2**30,
    }


def stay_read_times(folder: Path) -> dict[str, float]:
    """Milliseconds to find a stay and read its patient's events, as `timeline` and `build` do."""
    store = open_store(folder)
    sample = random.Random(0).choices(store.stays, k=SAMPLED_STAYS + 1)
    longest = sorted(store.stays, key=lambda stay: stay.hours)[-LONGEST_STAYS:]

    def read(stay_id: int, *, routine: bool = False) -> float:
        start = time.perf_counter()
        stay = store.stay(stay_id)
        store.events(stay.subject_id, routine=routine)
        return 1000 * (time.perf_counter() - start)

    first, *sampled = (read(stay.stay_id) for stay in sample)  # the first also loads the codes
    passes = [[read(stay.stay_id) for stay in longest] for _ in range(PASSES)]
    whole = [[read(stay.stay_id, routine=True) for stay in longest] for _ in range(PASSES)]
    return {
        "stay_ms_first": first,
        "stay_ms_median": statistics.median(sampled),
        "stay_ms_p95": statistics.quantiles(sampled, n=20)[-1],
        "slowest_stay_ms": max(map(statistics.median, zip(*passes, strict=True))),
        "slowest_single_read_ms": max(*sampled, *map(max, passes)),
        "slowest_stay_with_routine_ms": max(map(statistics.median, zip(*whole, strict=True))),
    }


def measure(source: Path, code: Path, flags: list[str], scratch: Path | None) -> dict[str, float]:
    tables = [file.path for file in find_tables(source, LAYOUTS).values()]
    gzip = timed(["gzip", "-dc", *map(str, tables)])
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        store = Path(folder) / "store"
        command = [sys.executable, "-m", "icubench", "ingest", str(source), "--out", str(store)]
        ingest = timed([*command, *flags], code)
        rows = sum(table["read"] for table in open_store(store).manifest.details["rows"].values())
        stored = sum(path.stat().st_size for path in store.rglob("*.parquet"))
        is_whole_and_ours = code == THIS_RELEASE and "--patients" not in flags
        return {
            "rows": rows,
            "gzip_seconds": gzip["seconds"],
            "gzip_cpu_seconds": gzip["cpu_seconds"],
            **ingest,
            "ratio_to_gzip": ingest["seconds"] / gzip["seconds"],
            "cpu_ratio_to_gzip": ingest["cpu_seconds"] / gzip["cpu_seconds"],
            "microseconds_per_row": 1e6 * ingest["seconds"] / rows,
            "store_to_source_size": stored / sum(path.stat().st_size for path in tables),
            **(stay_read_times(store) if is_whole_and_ours else {}),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--patients")
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--scratch", type=Path, help="where to write the stores")
    parser.add_argument("--repeats", type=int, default=1, help="each figure is then the median")
    asked, flags = parser.parse_known_args()
    ingests = {"whole": (THIS_RELEASE, flags)}
    if asked.patients:
        ingests["sample"] = (THIS_RELEASE, [*flags, "--patients", asked.patients])
    if asked.beside:
        ingests["whole, by the other release"] = (asked.beside, flags)
    for source in asked.sources:
        turns = [
            {name: measure(source, *how, asked.scratch) for name, how in ingests.items()}
            for _ in range(asked.repeats)
        ]
        for name in ingests:
            runs = [turn[name] for turn in turns]
            medians = {key: round(statistics.median(r[key] for r in runs), 2) for key in runs[0]}
            ratios = [round(run["ratio_to_gzip"], 2) for run in runs]
            line = {"source": str(source), "ingest": name, **medians, "ratios": ratios}
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
