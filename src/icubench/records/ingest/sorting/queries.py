"""Running the feeds' queries on the rows of some patients, and sorting the events they give."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from icubench.records.ingest.sorting.columns import picker, without_duplicates
from icubench.records.ingest.sorting.factored_rows import Half, distinct_halves, joined
from icubench.records.ingest.sorting.ranks import (
    Integers,
    group_rows,
    ranks_of,
    row_ranks,
    sort_order,
)
from icubench.records.ingest.source import (
    CODE_SCHEMA,
    ENCODED,
    ENCODED_SCHEMA,
    Feed,
    Source,
    Tally,
    conform,
    connect,
)
from icubench.records.store import EVENT_SCHEMA

_OCCASION = ["subject_id", "time", "available_time", "hadm_id", "stay_id"]
_STATEMENT = [name for name in EVENT_SCHEMA.names if name not in _OCCASION]
_TIEBREAKERS = [*_STATEMENT, "hadm_id", "stay_id", "available_time"]
_OCCASION_SCHEMA = pa.schema(map(ENCODED_SCHEMA.field, _OCCASION))
_STATEMENT_SCHEMA = pa.schema([*map(ENCODED_SCHEMA.field, _STATEMENT), ("dropped", ENCODED)])
_DUPLICATE = "exact duplicate"
_ROWS_PER_GROUP = 65_536


class Sorted(NamedTuple):
    events: Iterator[pa.Table]  # in ENCODED_SCHEMA, a Parquet row group at a time
    codes: pa.Table  # in CODE_SCHEMA
    dropped: Tally


class _Found(NamedTuple):
    occasions: Half
    statements: Half
    codes: pa.Table


def sorted_events(source: Source, rows: Mapping[str, pa.Table]) -> Sorted:
    """The events of the patients in `source.stays`, from their rows in each feed."""
    tally, parts = Tally(), [_in_halves(ENCODED_SCHEMA.empty_table())]
    with connect({**source.lookups, "stays": source.stays}) as db:
        for feed in source.feeds:
            if not feed.copied:
                db.register(feed.name, distinct := without_duplicates(rows[feed.name]))
                tally[feed.name, _DUPLICATE] = len(rows[feed.name]) - len(distinct)
        if source.macros:
            db.execute(source.macros)
        for name, sql in source.views.items():
            db.sql(sql).create_view(name)
        for feed in source.feeds:
            table = rows[feed.name]
            if feed.sql is None or not len(table):
                continue
            if feed.copied:
                found = [*_query_copied(db, feed, feed.sql, table)]
                kept = sum(len(part.occasions.places) for part in found)
                tally[feed.name, _DUPLICATE] = len(table) - kept
            else:
                found = [_query_rows(db, feed.sql)]
            for part in found:
                tally.update({(feed.name, why): n for why, n in _count_dropped(part).items()})
            parts += found
    return Sorted(_in_order(parts), pa.concat_tables(part.codes for part in parts), tally)


def _query_rows(db: duckdb.DuckDBPyConnection, sql: str) -> _Found:
    return _in_halves(db.sql(sql).to_arrow_table(_ROWS_PER_GROUP))


def _query_copied(
    db: duckdb.DuckDBPyConnection, feed: Feed, sql: str, rows: pa.Table
) -> Iterator[_Found]:
    if feed.uncopied is not None:
        if len(compared := rows.filter(feed.uncopied)):
            db.register(feed.name, without_duplicates(compared))
            yield _query_rows(db, sql)
        rows = rows.filter(~feed.uncopied)
    if len(rows):
        yield _query_statements(db, feed, sql, rows)


def _in_halves(events: pa.Table) -> _Found:
    statements = conform(events, _STATEMENT_SCHEMA)
    _, examples = group_rows(statements.select(["code", "dropped"]))
    examples = examples[statements["dropped"].is_null().to_numpy()[examples]]
    places = np.arange(len(events))
    return _Found(
        Half(conform(events, _OCCASION_SCHEMA), places),
        Half(statements, places),
        conform(events, CODE_SCHEMA).take(examples),
    )


def _query_statements(
    db: duckdb.DuckDBPyConnection, feed: Feed, sql: str, rows: pa.Table
) -> _Found:
    """Query one row for each statement. Its subject_id carries the statement's number."""
    occasions, statements = distinct_halves(rows, feed.copied.values())
    numbered = statements.table.append_column("subject_id", [np.arange(len(statements.table))])
    db.register(feed.name, conform(numbered, feed.schema))
    found = _in_halves(db.sql(sql).order("subject_id").to_arrow_table())
    copies = occasions.table.select(list(feed.copied.values())).rename_columns(list(feed.copied))
    return _Found(
        Half(conform(copies, _OCCASION_SCHEMA), occasions.places),
        Half(found.statements.table, statements.places),
        found.codes,
    )


def _count_dropped(found: _Found) -> Counter[str]:
    reasons = found.statements.table["dropped"]
    uses = np.bincount(found.statements.places, minlength=len(reasons))
    rejected = pa.table({"why": reasons, "rows": uses}).drop_null().unify_dictionaries()
    totals = rejected.group_by("why", use_threads=False).aggregate([("rows", "sum")])
    counts = Counter({row["why"]: row["rows_sum"] for row in totals.to_pylist()})
    if found.occasions.table["time"].null_count:
        untimed = _lacks(found.occasions, "time") & _lacks(found.statements, "dropped")
        counts["no time"] += int(untimed.sum())
    return counts


def _lacks(half: Half, column: str) -> NDArray[np.bool_]:
    return np.asarray(half.table[column].is_null()).take(half.places)


def _in_order(parts: Sequence[_Found]) -> Iterator[pa.Table]:
    """The kept events by patient, time and code. Their other columns break ties."""
    occasions = joined([part.occasions for part in parts])
    statements = joined([part.statements for part in parts])
    kept = np.flatnonzero(_lacks(statements, "dropped") & ~_lacks(occasions, "time"))
    if not len(kept):
        return
    events_at = _assembler(occasions, statements)
    by_patient_and_time = row_ranks(occasions.table.select(["subject_id", "time"]))
    by_code = ranks_of(statements.table["code"])
    order = sort_order(
        (by_patient_and_time.take(occasions.places), by_code.take(statements.places)),
        kept,
        tiebreakers=lambda tied: events_at(tied).select(_TIEBREAKERS),
    )
    subjects = occasions.table["subject_id"].to_numpy()
    for rows in _row_groups(order, lambda row: int(subjects[occasions.places[row]])):
        yield events_at(rows)


def _assembler(occasions: Half, statements: Half) -> Callable[[Integers], pa.Table]:
    """A function that puts the two halves of some rows together again, as whole events."""
    of_occasion = {name: picker(occasions.table[name]) for name in _OCCASION}
    # Nothing is known before it happens.
    available = pc.max_element_wise(occasions.table["time"], occasions.table["available_time"])
    of_occasion["available_time"] = picker(available)
    of_statement = {name: picker(statements.table[name]) for name in _STATEMENT}

    def events_at(rows: Integers) -> pa.Table:
        columns: dict[str, pa.Array] = {}
        for half, pickers in ((occasions, of_occasion), (statements, of_statement)):
            places = half.places.take(rows).astype(np.intp)
            columns |= {name: pick(places) for name, pick in pickers.items()}
        return pa.table(columns, schema=ENCODED_SCHEMA)

    return events_at


def _row_groups(order: Integers, subject_of: Callable[[int], int]) -> Iterator[Integers]:
    """Cut between patients where it can, so that reading one decodes a single group."""
    start = 0
    while start < len(order):
        end = start + _ROWS_PER_GROUP
        if end < len(order):
            first_of_next = bisect_left(order, subject_of(order[end]), start, end, key=subject_of)
            end = first_of_next if first_of_next > start else end
        yield order[start:end]
        start = end
