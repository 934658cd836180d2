"""CPU time for each stored event: eICU's ingest against MIMIC-IV's, with their peak memory.

    python benchmarks/eicu_ingest.py EICU_DEMO MIMIC_DEMO [--copies 10] [--scratch FOLDER]

Both demos are multiplied alike. The targets are a ratio of at most 1, in under 2 GiB.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
from ingest import timed
from isal import igzip

from icubench.core.manifest import read_manifest
from icubench.records.ingest import eicu, mimic
from icubench.records.ingest.files import find_tables

ID_STEP = 100_000_000  # above every id of both demos
NUMBERED = ("subject_id", "hadm_id", "stay_id", "patientunitstayid", "patienthealthsystemstayid")


def multiply(demo: Path, tables: Mapping[str, object], copies: int, target: Path) -> None:
    """Each copy has its own patients. Concatenated gzip members are one gzip file."""
    target.mkdir()
    db, part = duckdb.connect(), target / "part"
    for name, file in find_tables(demo, tables).items():
        db.execute(
            "CREATE OR REPLACE TABLE rows AS FROM read_csv(?, all_varchar = true, quote = '\"')",
            [str(file.path)],
        )
        columns = db.table("rows").columns
        ids = [f"{c}::BIGINT + $copy * {ID_STEP} AS {c}" for c in columns if c in NUMBERED]
        if "uniquepid" in columns:
            ids.append("uniquepid || printf('%02d', $copy) AS uniquepid")
        if not ids:
            shutil.copy(file.path, target)
            continue
        with (target / f"{name}.csv.gz").open("wb") as whole:
            for copy in range(copies):
                query = f"SELECT * REPLACE ({', '.join(ids)}) FROM rows"
                db.execute(f"COPY ({query}) TO '{part}' (HEADER {copy == 0})", {"copy": copy})
                whole.write(igzip.compress(part.read_bytes()))
    part.unlink()


def measure(source: Path) -> dict[str, float]:
    store = source.with_suffix(".store")
    cost = timed([sys.executable, "-m", "icubench", "ingest", str(source), "--out", str(store)])
    events = read_manifest(store, "store").details["events"]
    shutil.rmtree(store)
    return {"events": events, **cost, "microseconds_per_event": 1e6 * cost["cpu_seconds"] / events}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("eicu", type=Path)
    parser.add_argument("mimic", type=Path)
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--scratch", type=Path, help="keep the copies here, to use them again")
    arguments, found = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as temporary:
        for name, tables in {"eicu": eicu.LAYOUTS, "mimic": mimic.LAYOUTS}.items():
            source = (arguments.scratch or Path(temporary)) / f"{name}-{arguments.copies}"
            if not source.exists():
                # In a process of its own, or its memory would count towards the ingest's peak.
                with ProcessPoolExecutor(1) as apart:
                    demo = getattr(arguments, name)
                    apart.submit(multiply, demo, tables, arguments.copies, source).result()
            found[name] = {key: round(value, 2) for key, value in measure(source).items()}
    ours, theirs = (found[name]["microseconds_per_event"] for name in ("eicu", "mimic"))
    print(json.dumps({**found, "ratio": round(ours / theirs, 2)}))


if __name__ == "__main__":
    main()
