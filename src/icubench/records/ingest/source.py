"""What a reader hands to `pipeline.write_store`."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.resources import files

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.manifest import Access
from icubench.core.tables.layout import Chunk, Layout
from icubench.core.tables.reading import is_compressed, read_chunks, read_header
from icubench.core.user_files import UserFile
from icubench.records.store import EVENT_SCHEMA, TEXT_COLUMNS

ENCODED = pa.dictionary(pa.int32(), pa.string())
"""Text held as indices into its distinct values."""

ENCODED_SCHEMA = pa.schema(
    column.with_type(ENCODED) if column.name in TEXT_COLUMNS else column for column in EVENT_SCHEMA
)
CODE_SCHEMA = pa.schema(dict.fromkeys(["code", "kind", "description", "relevance"], pa.string()))
Tally = Counter[tuple[str, str]]
"""Numbers of dropped rows by table and reason."""


@dataclass(frozen=True)
class Feed:
    """A table with a `subject_id` column, and the query that turns its rows into events.

    `sql` sees, for one group of patients, every feed by its name, without exact duplicates; also
    `stays`, the source's lookups and views, and the macros of `macros.sql`. It selects
    `subject_id`, `time` and `code`, and any of these:

    - the store's other columns (`available_time` is `time` if left out, and never earlier);
    - `kind`, `description` and `relevance`, unless the source's `codes` has them. They depend on
      the code alone;
    - `dropped`, the reason to leave a row out. A dropped row of the table gives one such row.
    """

    name: str
    schema: pa.Schema
    size: int  # in bytes on disk
    chunks: Callable[[], Iterator[Chunk]]
    sql: str | None = None  # None if the table only serves the queries of other feeds
    compressed: bool = True  # whether `size` counts compressed bytes
    copied: Mapping[str, str] = field(default_factory=dict)
    """A shortcut for a large table whose query gives one event for each row and takes its
    `subject_id`, `hadm_id`, `stay_id`, `time` and `available_time` straight from columns that it
    uses for nothing else: the name of each one's column. No other query sees such a table."""
    uncopied: pc.Expression | None = None
    """The rows that cannot take the shortcut, since the query compares them with each other."""


@dataclass(frozen=True)
class Source:
    name: str
    access: Access
    fingerprint: str
    stays: pa.Table  # the fields of `store.Stay`; only these patients are stored
    feeds: Sequence[Feed]
    lookups: Mapping[str, pa.Table] = field(default_factory=dict)
    codes: pa.Table | None = None  # in CODE_SCHEMA
    notes: Sequence[str] = ()  # what the source lacks
    views: Mapping[str, str] = field(default_factory=dict)  # queries that several feeds share
    macros: str = ""  # statements that define the source's own, which may read its lookups
    has_dates: bool = True  # if not, a patient's admissions are in no known order


def file_feed(name: str, file: UserFile, layout: Layout, sql: str | None) -> Feed:
    """A feed of the file. Its header is checked at once, before any long work starts."""
    read_header(file, layout)
    chunks = partial(read_chunks, file, layout)
    return Feed(name, layout.schema, file.size, chunks, sql, is_compressed(file))


def reshaped_feed(feed: Feed, reshape: Callable[[pa.Table], pa.Table]) -> Feed:
    """The feed with `reshape` applied to each chunk as it is loaded."""

    def load(chunk: Chunk) -> pa.Table:
        return reshape(chunk.load())

    def chunks() -> Iterator[Chunk]:
        return (Chunk(chunk.size, partial(load, chunk)) for chunk in feed.chunks())

    return replace(feed, schema=reshape(feed.schema.empty_table()).schema, chunks=chunks)


def feed_of(name: str, table: pa.Table, sql: str | None) -> Feed:
    """A feed of a table that is already in memory."""
    whole = Chunk(table.nbytes if len(table) else 0, lambda: table)
    return Feed(name, table.schema, whole.size, lambda: iter([whole]), sql)


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The schema's columns with its types, empty where the table lacks them."""
    columns = []
    for wanted in schema:
        column = table[wanted.name] if wanted.name in table.column_names else None
        if column is None or column.null_count == len(table):
            column = pa.nulls(len(table), wanted.type)
        elif wanted.type == ENCODED and column.type != ENCODED:
            column = column.cast(pa.string()).dictionary_encode()
        columns.append(column.cast(wanted.type, safe=False))
    return pa.table(columns, schema=schema)


def read_sql(package: str, path: str) -> str:
    return (files(package) / f"{path}.sql").read_text(encoding="utf-8")


def connect(tables: Mapping[str, pa.Table]) -> duckdb.DuckDBPyConnection:
    """A database on one thread that holds `tables` and the macros of `macros.sql`."""
    # Without a temporary folder, no patient row can be spilled outside the store.
    db = duckdb.connect(config={"threads": 1, "temp_directory": ""})
    db.execute("SET enable_progress_bar = false")
    db.execute(read_sql(__package__, "macros"))
    for name, table in tables.items():
        db.register(name, table)
    return db
