"""The events of a MEDS dataset, as feeds for the raw reader's queries.

Each query in `sql/` that is named after a MIMIC-IV table rebuilds that table from the MEDS rows.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.tables.layout import ID, Chunk, layout_of
from icubench.core.tables.reading import read_chunks
from icubench.core.user_files import UserFile
from icubench.records.ingest.lookups import query_over
from icubench.records.ingest.mimic import COPIED_FROM_CHART, table_sql
from icubench.records.ingest.mimic.tables import DETAILS, RECORDS
from icubench.records.ingest.source import Feed, conform, connect, read_sql

_OTHER_TABLES = (
    *("transfers", "services", "omr", "diagnoses_icd", "procedures_icd", "prescriptions", "emar"),
    *("procedureevents", "inputevents", "outputevents", "labevents"),
)
_COLUMNS = layout_of(
    "subject_id hadm_id? icustay_id? visit_id? order_id? link_order_id? seq_num? emar_seq?",
    times="time start? end?",
    numbers="numeric_value?",
    texts="code text_value? unit? table? route? poe_id? comments? ordercategorydescription?",
)
_OTHER_ROWS = _COLUMNS.schema.append(pa.field("place", ID))
_DATED_WHEN_STORED = pa.array(["icu/outputevents", "icu/inputevents"])


def meds_sql(name: str) -> str:
    return read_sql(__package__, f"sql/{name}")


def event_feeds(shards: Sequence[UserFile], spelled: str) -> list[Feed]:
    """Chart events, which are most rows, and all others. `spelled` respells the others' codes."""
    size = sum(shard.size for shard in shards)

    def chunks(select: Callable[[Chunk], pa.Table]) -> Iterator[Chunk]:
        for shard in shards:
            for chunk in read_chunks(shard, _COLUMNS):
                yield Chunk(chunk.size // 2, partial(select, chunk))

    chart = Feed(
        name="chartevents",
        schema=RECORDS["chartevents"].schema,
        size=size // 2,
        chunks=partial(chunks, _chart_rows),
        sql=table_sql("chartevents"),
        copied=COPIED_FROM_CHART,
    )
    others = Feed(
        name="other_events",
        schema=_OTHER_ROWS,
        size=size // 2,
        chunks=partial(chunks, _other_rows),
        sql=_other_events(spelled),
    )
    return [chart, others]


def blank_tables() -> dict[str, pa.Table]:
    """Joined to a rebuilt table, its blank gives it the columns that MEDS lacks."""
    blanks = {f"blank_{name}": RECORDS[name].schema.empty_table() for name in _OTHER_TABLES}
    return blanks | {name: RECORDS[name].schema.empty_table() for name in DETAILS}


def _is_charted(rows: pa.Table) -> pa.ChunkedArray:
    """MIMIC_IV_MEDS files chart events under LAB, where only their longer item ids tell them."""
    by_code = pc.match_substring_regex(rows["code"], r"^LAB//\d{6}//")
    return pc.or_kleene(by_code, pc.equal(rows["table"], "icu/chartevents")).fill_null(False)


def _chart_rows(chunk: Chunk) -> pa.Table:
    rows = chunk.load()
    with connect({"data": rows.filter(_is_charted(rows))}) as db:
        charted = db.sql(meds_sql("chartevents")).to_arrow_table()
    return conform(charted, RECORDS["chartevents"].schema)


def _other_rows(chunk: Chunk) -> pa.Table:
    """Equal volumes that meds_etl stores in one minute are no duplicates: each gets its place."""
    rows = chunk.load()
    rows = rows.filter(pc.invert(_is_charted(rows)))
    may_repeat = pc.is_in(rows["table"], _DATED_WHEN_STORED)
    return rows.append_column("place", pc.if_else(may_repeat, np.arange(len(rows)), None))


def _other_events(spelled: str) -> str:
    rebuilt = {
        name: f"FROM blank_{name} UNION ALL BY NAME ({meds_sql(name)}\n)" for name in _OTHER_TABLES
    }
    queries = [*map(table_sql, _OTHER_TABLES), meds_sql("unused")]
    events = " UNION ALL BY NAME ".join(f"FROM ({query}\n)" for query in queries)
    return query_over(
        events, data="FROM other_events", spelled=spelled, parts=meds_sql("parts"), **rebuilt
    )
