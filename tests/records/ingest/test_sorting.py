"""The sort engine, through its one function."""

import itertools
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from icubench.core.manifest import Access
from icubench.records.ingest.sorting import sorted_events
from icubench.records.ingest.source import Source, feed_of

START = datetime(2100, 1, 1)
SCHEMA = pa.schema(
    {
        "subject_id": pa.int64(),
        "time": pa.timestamp("us"),
        "code": pa.string(),
        "numeric_value": pa.float32(),
        "text_value": pa.string(),
    }
)


def row_groups(table, *, copied=False):
    """With `copied`, the rows take the shortcut for large tables."""
    feed = feed_of("rows", table, "SELECT * FROM rows")
    if copied:
        feed = replace(feed, copied={"subject_id": "subject_id", "time": "time"})
    source = Source("invented", Access.SIMULATED, "", pa.table({"subject_id": [1]}), [feed])
    return list(sorted_events(source, {"rows": table}).events)


rows = st.tuples(
    st.sampled_from([1, 2, 2**62]),
    st.sampled_from([None, START, START + timedelta(minutes=1)]),
    st.sampled_from(["a", "b"]),
    st.sampled_from([None, 0.5, -1.0]),
    st.sampled_from([None, "", "x"]),
)


@given(st.lists(rows, min_size=1, max_size=30), st.booleans())
def test_events_are_sorted_and_deduplicated_as_plain_python_does(listed, copied):
    table = pa.table(list(zip(*listed, strict=True)), schema=SCHEMA)
    found = [
        tuple(row.values())
        for group in row_groups(table, copied=copied)
        for row in group.select(SCHEMA.names).to_pylist()
    ]
    timed = {row for row in listed if row[1]}
    assert found == sorted(timed, key=lambda row: [(cell is not None, cell) for cell in row])


def test_ties_are_broken_when_their_ranks_outgrow_an_integer():
    count, draw = 70_000, np.random.default_rng(0)
    columns = {"subject_id": [1] * count, "time": [START] * count, "code": ["a"] * count}
    columns["numeric_value"] = draw.permutation(count).astype(np.float32)
    columns["text_value"] = draw.permutation(count).astype(str)
    columns |= {name: draw.permutation(count) for name in ("hadm_id", "stay_id")}
    found = pa.concat_tables(row_groups(pa.table(columns)))
    assert found["numeric_value"].to_pylist() == list(range(count))


def test_row_groups_end_between_patients_unless_one_fills_a_group():
    subjects = np.repeat([1, 2, 3, 4], [40_000, 20_000, 10_000, 70_000])
    times = np.arange(len(subjects)).astype("datetime64[us]")
    table = pa.table({"subject_id": subjects, "time": times, "code": ["a"] * len(subjects)})
    groups = [group["subject_id"].to_pylist() for group in row_groups(table)]
    assert [sorted(set(group)) for group in groups] == [[1, 2], [3], [4], [4]]
    assert list(itertools.chain(*groups)) == subjects.tolist()
