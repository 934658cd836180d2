"""Running the feeds' queries on the rows of some patients, and sorting the events they give.

An event is held in two halves: its *occasion* (who, where and when) and its *statement* (what is
said). A million chart rows make only some 20,000 different statements, so the work on text is
done once for each, and only numbers are sorted.
"""

from collections.abc import Mapping
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icubench.records.ingest.columns import (
    ENCODED,
    conform,
    group_rows,
    row_ranks,
    sort_order,
    take,
    without_duplicates,
)
from icubench.records.ingest.source import CODE_SCHEMA, Feed, Source, Tally, connect
from icubench.records.store import EVENT_SCHEMA, TEXT_COLUMNS

ENCODED_SCHEMA = pa.schema(
    field.with_type(ENCODED) if field.name in TEXT_COLUMNS else field for field in EVENT_SCHEMA
)
_OCCASION = ("subject_id", "time", "available_time", "hadm_id", "stay_id")
_OCCASION_SCHEMA = pa.schema(field for field in ENCODED_SCHEMA if field.name in _OCCASION)
_STATEMENT_SCHEMA = pa.schema(
    [*(field for field in ENCODED_SCHEMA if field.name not in _OCCASION), ("dropped", ENCODED)]
)
_DUPLICATE = "exact duplicate"


class Sorted(NamedTuple):
    events: pa.Table  # in ENCODED_SCHEMA
    codes: pa.Table  # in CODE_SCHEMA
    dropped: Tally


class _Found(NamedTuple):
    occasions: pa.Table  # with the column `statement`, a row number in `statements`
    statements: pa.Table
    codes: pa.Table


def sorted_events(source: Source, rows: Mapping[str, pa.Table]) -> Sorted:
    """The events of the patients in `source.stays`, from their rows in each feed."""
    tally = Tally()
    with connect({**source.lookups, "stays": source.stays}) as db:
        for feed in source.feeds:
            table = rows[feed.name] if feed.copied else without_duplicates(rows[feed.name])
            tally[feed.name, _DUPLICATE] = len(rows[feed.name]) - len(table)
            db.register(feed.name, table)
        for name, sql in source.views.items():
            db.sql(sql).create_view(name)
        parts = [_halves(ENCODED_SCHEMA.empty_table())]
        for feed in source.feeds:
            table = rows[feed.name]
            if feed.sql is None or not len(table):
                continue
            if feed.copied:
                found = _query_examples(db, feed, feed.sql, table)
                tally[feed.name, _DUPLICATE] = len(table) - len(found.occasions)
            else:
                found = _halves(db.sql(feed.sql).to_arrow_table())
            for reason, count in _count_dropped(found).items():
                tally[feed.name, reason] += count
            parts.append(found)
    return Sorted(_join(parts), pa.concat_tables(part.codes for part in parts), tally)


def _halves(events: pa.Table) -> _Found:
    statements = conform(events, _STATEMENT_SCHEMA)
    numbers = np.arange(len(events), dtype=np.int32)
    occasions = conform(events, _OCCASION_SCHEMA).append_column("statement", [numbers])
    _, examples = group_rows(statements.select(["code", "dropped"]))
    examples = examples[statements["dropped"].is_null().to_numpy()[examples]]
    return _Found(occasions, statements, conform(events, CODE_SCHEMA).take(examples))


def _query_examples(db: duckdb.DuckDBPyConnection, feed: Feed, sql: str, rows: pa.Table) -> _Found:
    """Query one row for each statement. Its subject_id carries the statement's number."""
    numbers, examples = group_rows(rows.drop_columns(list(feed.copied.values())))
    numbered = rows.take(examples).drop_columns("subject_id")
    db.register(feed.name, numbered.append_column("subject_id", [np.arange(len(examples))]))
    found = _halves(db.sql(sql).order("subject_id").to_arrow_table())
    db.register(feed.name, rows)
    copies = rows.select(list(feed.copied.values())).rename_columns(list(feed.copied))
    occasions = conform(copies, _OCCASION_SCHEMA).append_column("statement", numbers)
    return found._replace(occasions=without_duplicates(occasions))


def _count_dropped(found: _Found) -> dict[str, int]:
    reasons = found.statements["dropped"].take(found.occasions["statement"])
    counts = {
        row["values"]: row["counts"] for row in reasons.drop_null().value_counts().to_pylist()
    }
    untimed = reasons.filter(found.occasions["time"].is_null()).null_count
    return counts | {"no time": counts.get("no time", 0) + untimed}


def _join(parts: list[_Found]) -> pa.Table:
    """The kept events, in an order that depends on their content alone."""
    starts = np.cumsum([0, *(len(part.statements) for part in parts)])
    numbers = np.concatenate(
        [part.occasions["statement"].to_numpy() + starts[i] for i, part in enumerate(parts)]
    )
    statements = pa.concat_tables(part.statements for part in parts)
    statements = statements.unify_dictionaries().combine_chunks()
    occasions = pa.concat_tables(part.occasions.drop_columns("statement") for part in parts)
    available = pc.max_element_wise(occasions["time"], occasions["available_time"])
    occasions = occasions.drop_columns("available_time").append_column("available_time", available)

    kept = statements["dropped"].is_null().to_numpy()[numbers]
    kept &= occasions["time"].is_valid().to_numpy()
    ranks = row_ranks(statements)[numbers]
    order = sort_order(occasions, np.flatnonzero(kept), ("subject_id", "time"), ranks)
    said = numbers[order]
    columns = [
        take(occasions[name], order) if name in _OCCASION else take(statements[name], said)
        for name in ENCODED_SCHEMA.names
    ]
    return pa.table(columns, schema=ENCODED_SCHEMA)
