"""A hospital's own records: a table of stays, a table of events, and a mapping of their names."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.core.user_files import UserFile, user_file
from icubench.records.ingest.files import find_tables, fingerprint
from icubench.records.ingest.own.events import events_feed
from icubench.records.ingest.own.mapping import read_mapping
from icubench.records.ingest.own.stays import read_stays
from icubench.records.ingest.source import Source, connect, feed_of, read_sql

_TABLES = ("stays", "events")


def open_own_tables(path: Path, mapping: Path) -> Source:
    """The tables in a folder, or on the sheets of one workbook."""
    files = _find_files(path)
    meanings, mapping_notes = read_mapping(mapping)
    listed, stay_notes = read_stays(files["stays"])
    with connect({"listed_stays": listed}) as db:
        stays = db.sql(read_sql(__package__, "stays")).to_arrow_table()
    events, event_notes = events_feed(files["events"], listed, meanings)
    return Source(
        name="Your own dataset",
        access=Access.RESTRICTED,
        fingerprint=fingerprint(files | {"mapping": user_file(mapping)}),
        stays=stays,
        feeds=[feed_of("listed_stays", listed, read_sql(__package__, "stay_events")), events],
        lookups={"mapping": meanings},
        notes=[*event_notes, *stay_notes, *mapping_notes],
    )


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def split_unmapped(dropped: Mapping[str, int]) -> tuple[dict[str, int], dict[str, int]]:
    """Rows by reason for dropping, with one for all unmapped names; and rows by such name."""
    reasons: Counter[str] = Counter()
    names: Counter[str] = Counter()
    for why, rows in dropped.items():
        reason, _, name = why.partition(": ")
        reasons[reason if reason == "unmapped" else why] += rows
        if reason == "unmapped":
            names[name] = rows
    return dict(reasons), dict(names.most_common())


def _find_files(path: Path) -> dict[str, UserFile]:
    if is_workbook(path):
        return dict.fromkeys(_TABLES, user_file(path))
    files = find_tables(path, _TABLES) if path.is_dir() or not path.exists() else {}
    if missing := [name for name in _TABLES if name not in files]:
        raise InputError(
            f"{path} is no folder with a {missing[0]} table. With --mapping, give an unpacked "
            "folder that holds stays and events (as CSV, Parquet or xlsx), or a workbook with a "
            "sheet for each."
        )
    return files
