"""Which hospitals of a store record what. Where a feed is silent, no row does not mean no care."""

import glob
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from icubench.records.events import Kind
from icubench.records.ingest.source import connect, read_sql
from icubench.records.store import HOSPITAL_FEEDS

_FEEDS = {
    Kind.PRESCRIPTION: "drug orders",
    Kind.ADMINISTRATION: "doses given",
    Kind.INFUSION_START: "infusions",
    Kind.INTAKE: "fluid intake",
    Kind.OUTPUT: "fluid output",
    Kind.CULTURE_SENT: "cultures",
    Kind.PROCEDURE: "procedures",
}
_LEAST_SHARE = 0.05  # of a hospital's stays; a few stray rows are no feed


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
    enough = pc.multiply(feeds["stays"], _LEAST_SHARE)
    feeds = feeds.append_column("recorded", pc.greater_equal(feeds["stays_showing"], enough))
    pq.write_table(feeds, store / HOSPITAL_FEEDS)

    recorded = feeds.filter(feeds["recorded"])["kind"].to_pylist()
    counts = ", ".join(f"{name} in {recorded.count(kind):,}" for kind, name in _FEEDS.items())
    return (
        f"Of {len(feeds) // len(_FEEDS):,} hospitals, the first day shows {counts}. "
        f"Elsewhere these count as not recorded; {HOSPITAL_FEEDS} lists each hospital."
    )
