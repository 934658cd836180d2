"""Ingest with our sort engine against the same ingest with DuckDB's DISTINCT and ORDER BY.

    python benchmarks/sorting.py SOURCE [--repeats N]

SOURCE is a MIMIC-IV folder. Ours is worth keeping while it saves a fifth of ingest's CPU time.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa

from icubench import api
from icubench.records.ingest import shards
from icubench.records.ingest.sorting import sorted_events
from icubench.records.ingest.sorting.queries import Sorted
from icubench.records.ingest.source import (
    CODE_SCHEMA,
    ENCODED_SCHEMA,
    Source,
    Tally,
    conform,
    connect,
)


def sorted_by_duckdb(source: Source, rows: Mapping[str, pa.Table]) -> Sorted:
    """It counts no dropped rows, lists no codes and breaks no ties, which flatters it."""
    with connect({**source.lookups, "stays": source.stays}) as db:
        for feed in source.feeds:
            db.register(f"raw_{feed.name}", rows[feed.name])
            db.sql(f"SELECT DISTINCT * FROM raw_{feed.name}").create_view(feed.name)
        for name, sql in source.views.items():
            db.sql(sql).create_view(name)
        queries = [feed.sql for feed in source.feeds if feed.sql and len(rows[feed.name])]
        union = " UNION ALL BY NAME ".join(f"({sql}\n)" for sql in queries)
        kept = db.sql(union).filter("dropped IS NULL AND time IS NOT NULL")
        stored = [name for name in ENCODED_SCHEMA.names if name in kept.columns]
        events = kept.select(*stored).order("subject_id, time, code").to_arrow_table()
    groups = (events.slice(start, 65_536) for start in range(0, len(events), 65_536))
    encoded = (conform(group, ENCODED_SCHEMA) for group in groups)
    return Sorted(encoded, CODE_SCHEMA.empty_table(), Tally())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    seconds: dict[str, list[float]] = {"ours": [], "duckdb": []}
    for _ in range(arguments.repeats):
        for name, engine in (("ours", sorted_events), ("duckdb", sorted_by_duckdb)):
            with (
                tempfile.TemporaryDirectory() as scratch,
                patch.object(shards, "sorted_events", engine),
            ):
                start = time.process_time()
                events = api.ingest(arguments.source, out=Path(scratch) / "store").data["events"]
                seconds[name].append(time.process_time() - start)
            print(f"{name}: {events:,} events in {seconds[name][-1]:.1f} CPU seconds")
    ours, duckdb = map(statistics.median, seconds.values())
    print(f"Ours saves {1 - ours / duckdb:.0%} of the CPU time.")


if __name__ == "__main__":
    main()
