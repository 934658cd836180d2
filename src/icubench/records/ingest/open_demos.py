"""The two open demos as the open track reads them: alike from every copy of their tables."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.manifest import Access
from icubench.core.tables.layout import Chunk
from icubench.records.ingest.eicu import open_eicu
from icubench.records.ingest.mimic import open_mimic
from icubench.records.ingest.source import Feed, Source


def open_mimic_demo(path: Path) -> Source:
    """Without any module beside it, and without the times at which chart entries were stored.

    Not every copy of the demo has those times, so an entry is known from its `charttime` in all.
    """
    source = _checked(open_mimic(path), path, "MIMIC-IV demo")
    feeds = [
        replace(feed, chunks=partial(_without_store_times, feed))
        if feed.name == "chartevents"
        else feed
        for feed in source.feeds
    ]
    return replace(source, feeds=feeds, fingerprint=digest([source.fingerprint, "no storetime"]))


def open_eicu_demo(path: Path) -> Source:
    return _checked(open_eicu(path), path, "eICU demo")


def _checked(source: Source, path: Path, demo: str) -> Source:
    if source.access is not Access.OPEN:
        raise InputError(
            f"{path} does not hold the open {demo} as it was published. Give an unchanged copy, "
            "or leave out its flag, and it is downloaded."
        )
    return source


def _without_store_times(feed: Feed) -> Iterator[Chunk]:
    def load(chunk: Chunk) -> pa.Table:
        rows = chunk.load()
        place = rows.column_names.index("storetime")
        return rows.set_column(place, "storetime", pa.nulls(len(rows), rows[place].type))

    return (Chunk(chunk.size, partial(load, chunk)) for chunk in feed.chunks())
