"""The first pass: each table is read once, and its rows are set aside by shard."""

import itertools
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel

from icubench.core.files import write_text
from icubench.core.tables.layout import Chunk
from icubench.records.ingest.source import Feed
from icubench.records.ingest.workers import in_order

PATIENTS_PER_SHARD = 256
"""About two million rows of MIMIC-IV: they sort in memory, and dwarf the cost of planning."""

_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_ON_THIS_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


class _Index(BaseModel):
    """Written last, so a table that has one need not be read again."""

    rows_read: int = 0
    pieces: dict[int, list[tuple[int, int, int]]] = {}  # by shard: rows, offset and length


@dataclass(frozen=True)
class Spill:
    feed: Feed
    path: Path
    index: _Index

    def count(self, shard: int) -> int:
        return sum(rows for rows, _, _ in self.index.pieces.get(shard, ()))

    def rows_of(self, shard: int, only: pa.Array | None) -> pa.Table:
        """The shard's rows, or those of `only` some of its patients."""
        pieces = [self.feed.schema.empty_table()]
        with pa.OSFile(str(self.path)) as file:
            for _, offset, length in self.index.pieces.get(shard, ()):
                file.seek(offset)
                rows = pa.ipc.open_stream(file.read_buffer(length), options=_ON_THIS_THREAD)
                piece = rows.read_all()
                if only is not None:
                    piece = piece.filter(pc.is_in(piece["subject_id"], only))
                pieces.append(piece)
        return pa.concat_tables(pieces[1:] or pieces)


class _Divided(NamedTuple):
    size: int  # the chunk's
    rows_read: int
    pieces: list[tuple[int, int, pa.Buffer]]  # shard, rows and content


def spill_all(
    feeds: Sequence[Feed],
    subjects: NDArray[np.int64],
    folder: Path,
    threads: int,
    advance: Callable[[float], None],
    *,
    are_few: bool,
) -> list[Spill]:
    """Set aside the rows of `subjects`, which are sorted and fill the shards in that order.

    If they `are_few` of the source's patients, the others' rows are passed over where they can be.
    """
    paths = {feed.name: folder / f"{feed.name}.arrows" for feed in feeds}
    unread = [feed for feed in feeds if not _index_path(paths[feed.name]).exists()]
    advance(sum(feed.size for feed in feeds) - sum(feed.size for feed in unread))

    def tasks() -> Iterator[Callable[[], _Divided | None]]:
        """One stream for all tables, so that no thread waits between two of them."""
        for feed in unread:
            yield from (partial(_divide, subjects, are_few, chunk) for chunk in feed.chunks())
            yield lambda: None  # the end of this table

    with closing(in_order(operator.call, tasks(), threads)) as done:
        for feed in unread:
            _write(paths[feed.name], iter(done.__next__, None), advance)
    return [Spill(feed, paths[feed.name], _read_index(paths[feed.name])) for feed in feeds]


def _write(path: Path, chunks: Iterable[_Divided], advance: Callable[[float], None]) -> None:
    index = _Index()
    with path.open("wb") as file:
        for chunk in chunks:
            index.rows_read += chunk.rows_read
            for shard, rows, content in chunk.pieces:
                index.pieces.setdefault(shard, []).append((rows, file.tell(), len(content)))
                file.write(content)
            advance(chunk.size)
        file.flush()
        os.fsync(file.fileno())
    write_text(_index_path(path), index.model_dump_json())


def _index_path(path: Path) -> Path:
    return path.with_suffix(".json")


def _read_index(path: Path) -> _Index:
    return _Index.model_validate_json(_index_path(path).read_bytes())


def _divide(subjects: NDArray[np.int64], are_few: bool, chunk: Chunk) -> _Divided:
    picked = chunk.pick("subject_id", pa.array(subjects)) if are_few else None
    table = picked.rows if picked else chunk.load()
    pieces = [(shard, len(rows), _packed(rows)) for shard, rows in _by_shard(table, subjects)]
    return _Divided(chunk.size, picked.picked_from if picked else len(table), pieces)


def _by_shard(table: pa.Table, subjects: NDArray[np.int64]) -> Iterator[tuple[int, pa.Table]]:
    runs = pc.run_end_encode(table["subject_id"].fill_null(subjects[0] - 1).combine_chunks())
    ids = runs.values.to_numpy()
    places = np.searchsorted(subjects, ids)
    shards = np.where(subjects.take(places, mode="clip") == ids, places // PATIENTS_PER_SHARD, -1)
    shards = shards.astype(np.int32).repeat(np.diff(runs.run_ends, prepend=0))
    if np.any(shards[1:] < shards[:-1]):  # the big tables mostly come in order of patient
        order = np.argsort(shards, kind="stable")
        order = order[shards[order] >= 0]
        table, shards = table.take(order), shards[order]
    starts = np.flatnonzero(np.diff(shards, prepend=-1)).tolist()
    for start, end in itertools.pairwise([*starts, len(shards)]):
        yield int(shards[start]), table.slice(start, end - start)


def _packed(rows: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema, options=_COMPRESSED) as writer:
        writer.write_table(rows)
    return sink.getvalue()
