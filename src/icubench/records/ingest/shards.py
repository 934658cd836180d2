"""The second pass: one group of patients' rows becomes one sorted file of events.

Text columns are held as indices into their distinct values, so that only numbers are moved.
"""

import base64
from collections.abc import Mapping
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from icubench.records.ingest.source import CODE_SCHEMA, Feed, Source, Tally
from icubench.records.store import EVENT_SCHEMA, TEXT_COLUMNS

_ROWS_PER_GROUP = 32_768  # reading a patient decodes whole groups
_ENCODED = pa.dictionary(pa.int32(), pa.string())
_FOUND_SCHEMA = pa.schema(
    [field.with_type(_ENCODED) if field.name in TEXT_COLUMNS else field for field in EVENT_SCHEMA]
).append(pa.field("dropped", _ENCODED))


def write_shard(
    db: duckdb.DuckDBPyConnection, source: Source, rows: Mapping[str, pa.Table], target: Path
) -> tuple[Tally, pa.Table]:
    """Write the events of `rows`; return the counts of dropped rows and the codes in use."""
    tally, distinct = Tally(), {}
    for name, table in rows.items():
        distinct[name] = _without_duplicates(db, table)
        tally[name, "exact duplicate"] = len(table) - len(distinct[name])
        db.register(name, distinct[name])
    for name, sql in source.views.items():
        db.sql(sql).create_view(name)
    events, codes = [_FOUND_SCHEMA.empty_table()], [CODE_SCHEMA.empty_table()]
    for feed in source.feeds:
        if feed.sql is None or not len(distinct[feed.name]):
            continue
        found, described = _run(db, feed, feed.sql, distinct[feed.name])
        for reason in pc.value_counts(found["dropped"].drop_null()).to_pylist():
            tally[feed.name, reason["values"]] = reason["counts"]
        tally[feed.name, "no time"] += len(found["dropped"].filter(_untimed(found)))
        events.append(found)
        codes.append(described)
    _write(_sorted(pa.concat_tables(events)), target)
    return tally, pa.concat_tables(codes)


def _without_duplicates(db: duckdb.DuckDBPyConnection, table: pa.Table) -> pa.Table:
    """Only the few rows whose hashes collide are compared."""
    if len(table) < 2:
        return table
    hashes = db.from_arrow(table).select("hash(*columns(*))").to_arrow_table()[0].to_numpy()
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return table
    suspect = pc.is_in(hashes, pa.array(repeated))
    once = table.filter(suspect).group_by(table.column_names, use_threads=False).aggregate([])
    return pa.concat_tables([table.filter(pc.invert(suspect)), once])


def _run(
    db: duckdb.DuckDBPyConnection, feed: Feed, sql: str, rows: pa.Table
) -> tuple[pa.Table, pa.Table]:
    """The feed's events, dropped ones included, and the codes of those that are kept."""
    if not feed.copied:
        found = db.sql(sql).to_arrow_table()
        return _conform(found, _FOUND_SCHEMA), _codes(found)
    # A million chart rows say only some 20,000 different things, so the query sees one row of
    # each. Their subject_id is borrowed to carry the number of the thing said.
    thing_of_row, examples = _group(rows.drop_columns(list(feed.copied.values())))
    numbered = rows.take(examples).drop_columns("subject_id")
    db.register(feed.name, numbered.append_column("subject_id", [np.arange(len(examples))]))
    things = db.sql(sql).order("subject_id").to_arrow_table()
    db.register(feed.name, rows)
    said = [name for name in things.column_names if name not in feed.copied]
    found = _conform(things, _FOUND_SCHEMA).select(sorted({*said} & {*_FOUND_SCHEMA.names}))
    found = found.take(thing_of_row)
    for name, column in feed.copied.items():
        found = found.append_column(name, rows[column])
    return _conform(found, _FOUND_SCHEMA), _codes(things)


def _group(table: pa.Table) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """A number for each row, shared by equal rows, and one row's position for each number."""
    numbers = np.zeros(len(table), np.int32)
    for column in table.columns:
        encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
        pairs = numbers.astype(np.int64) * len(encoded.dictionary) + encoded.indices.to_numpy()
        numbers = pc.dictionary_encode(pairs).indices.to_numpy()
    examples = np.empty(numbers.max() + 1, np.int64)
    examples[numbers] = np.arange(len(table))
    return numbers, examples


def _conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = []
    for field in schema:
        column = table[field.name] if field.name in table.column_names else None
        if column is None or column.null_count == len(table):
            column = pa.nulls(len(table), field.type)
        elif field.type == _ENCODED and column.type != _ENCODED:
            column = column.cast(pa.string()).dictionary_encode()
        columns.append(column.cast(field.type, safe=False))
    return pa.table(columns, schema=schema)


def _codes(found: pa.Table) -> pa.Table:
    codes = _conform(found, CODE_SCHEMA.append(pa.field("dropped", pa.string())))
    codes = codes.group_by(codes.column_names, use_threads=False).aggregate([])
    return codes.filter(codes["dropped"].is_null()).drop_columns("dropped")


def _untimed(found: pa.Table) -> pa.ChunkedArray:
    return pc.and_(found["time"].is_null(), found["dropped"].is_null())


def _sorted(found: pa.Table) -> pa.Table:
    """The kept events in an order that depends on their content alone."""
    found = found.unify_dictionaries().combine_chunks()
    known = pc.max_element_wise(found["time"], found["available_time"])
    found = found.set_column(
        EVENT_SCHEMA.get_field_index("available_time"), "available_time", known
    )
    kept = pc.and_(found["dropped"].is_null(), found["time"].is_valid())
    kept = np.flatnonzero(kept.to_numpy())
    events = found.drop_columns("dropped")
    key = np.zeros(len(events), np.int64)
    for name in ("subject_id", "time", "code"):
        ranks = _ranks(events[name])
        key = key * (ranks.max(initial=0) + 1) + ranks
    order = kept[np.argsort(key[kept])]
    same = key[order[1:]] == key[order[:-1]]
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    if len(tied):
        ties = events.take(order[tied])
        rest = {n: _ranks(ties[n]) if n in TEXT_COLUMNS else ties[n] for n in ties.column_names[3:]}
        keys = pa.table({"key": key[order[tied]], **rest})
        by_all = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
        order[tied] = order[tied][by_all.to_numpy()]
    return events.take(order)


def _ranks(column: pa.ChunkedArray) -> NDArray[np.int64]:
    """Each value's place among the column's distinct values; 0 for a missing one."""
    encoded = pc.dictionary_encode(column).combine_chunks()
    places = pc.rank(encoded.dictionary).cast(pa.int64())
    ranks: NDArray[np.int64] = places.take(encoded.indices).fill_null(0).to_numpy()
    return ranks


def _write(events: pa.Table, target: Path) -> None:
    with pq.ParquetWriter(
        target,
        events.schema,
        compression="zstd",
        use_dictionary=list(TEXT_COLUMNS),
        write_statistics=["subject_id", "time"],
        store_schema=False,
    ) as writer:
        writer.write_table(events, row_group_size=_ROWS_PER_GROUP)
        # Readers are given the MEDS types, not the encoded ones that were written.
        writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(EVENT_SCHEMA.serialize())})
