"""Which hospitals of a store record what. Where a feed is silent, no row does not mean no care."""

import glob
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from icubench.records.events import Kind
from icubench.records.ingest.source import connect, read_sql
from icubench.records.store import HOSPITAL_FEEDS

# A few stray rows are no feed, so each has the least share of a hospital's stays that must show it.
_FEEDS = {
    Kind.PRESCRIPTION: ("drug orders", 0.5),
    Kind.ADMINISTRATION: ("doses given", 0.5),
    Kind.INTAKE: ("fluid intake", 0.5),
    Kind.OUTPUT: ("fluid output", 0.5),
    Kind.INFUSION_START: ("infusions", 0.15),
    Kind.CULTURE_SENT: ("cultures", 0.15),
    Kind.PROCEDURE: ("procedures", 0.05),
}


def write_hospital_feeds(store: Path) -> str:
    """Count the feeds of a store whose other files are written. Returns a note on the gaps."""
    with connect({}) as db:
        for view, files in {
            "events": "data/*.parquet",
            "codes": "metadata/codes.parquet",
            "stays": "metadata/stays.parquet",
        }.items():
            pattern = f"{glob.escape(str(store))}/{files}"
            db.read_parquet(pattern, hive_partitioning=False).create_view(view)
        db.execute("SET VARIABLE kinds = ?", [[kind.value for kind in _FEEDS]])
        feeds = db.sql(read_sql(__package__, "hospital_feeds")).to_arrow_table()
    enough = pc.multiply(feeds["stays"], [_FEEDS[kind][1] for kind in feeds["kind"].to_pylist()])
    feeds = feeds.append_column("recorded", pc.greater_equal(feeds["stays_showing"], enough))
    pq.write_table(feeds, store / HOSPITAL_FEEDS)

    recorded = feeds.filter(feeds["recorded"])["kind"].to_pylist()
    counts = ", ".join(f"{name} in {recorded.count(kind):,}" for kind, (name, _) in _FEEDS.items())
    return (
        f"Of {len(feeds) // len(_FEEDS):,} hospitals, first days show {counts}. "
        f"Elsewhere these count as not recorded; {HOSPITAL_FEEDS} lists each hospital."
    )
