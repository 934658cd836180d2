"""Nothing that becomes known after hour 24 reaches a feature."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from icubench.core.manifest import read_manifest
from icubench.records.first_day import first_day_features
from icubench.records.store import Store, open_store, shard_path
from support.damage import without_digests
from support.raw_tables import RawTables

# Each rewrites the `late` events: those that became known after the chosen stay's hour 24.
CHANGES = [
    "FROM late WHERE hash(time, code, {seed}) % 2 = 0",
    "FROM late WHERE false",
    "SELECT * REPLACE (numeric_value * (hash(time, {seed}) % 30) / 10 AS numeric_value) FROM late",
    """SELECT * REPLACE (
        ['Endotracheal tube', 'No Response-ETT', 'Positive'][1 + (hash(time, {seed}) % 3)::INT]
        AS text_value) FROM late""",
    # It happened on the first day, and was only recorded later.
    """SELECT * REPLACE (cutoff - to_minutes((hash(time, code, {seed}) % 1800)::INT) AS time)
        FROM late""",
]


def with_another_future(store, folder, change, seed):
    """A changed copy of the store, and for each patient the stay whose future was changed."""
    shutil.copytree(store.folder, folder, ignore=shutil.ignore_patterns("data"))
    (folder / "data").mkdir()
    with store.connect() as db:
        db.execute(f"""
            CREATE TABLE chosen AS
            SELECT DISTINCT ON (subject_id)
                subject_id, stay_id AS id, enter + INTERVAL 24 HOUR AS cutoff
            FROM stays ORDER BY hash(stay_id, {seed});
            CREATE VIEW timed AS FROM events JOIN chosen USING (subject_id);
            CREATE VIEW late AS FROM timed WHERE available_time > cutoff
        """)
        db.sql(f"""
            SELECT * EXCLUDE (id, cutoff)
            FROM (FROM timed WHERE available_time <= cutoff UNION ALL {change.format(seed=seed)})
        """).write_parquet(str(shard_path(folder, 0)))
        db.sql(f"""
            SELECT stays.* REPLACE (
                if(leave > cutoff, cutoff + to_minutes(1 + {seed}), leave) AS leave,
                if(discharged > cutoff, cutoff + to_days(1 + {seed}), discharged) AS discharged,
                NOT died_in_hospital AS died_in_hospital,
                0 AS shard
            ) FROM stays JOIN chosen USING (subject_id)
        """).write_parquet(str(folder / "metadata" / "stays.parquet"))
        chosen = [stay_id for (stay_id,) in db.sql("SELECT id FROM chosen").fetchall()]
    without_digests(folder)
    return Store(folder, read_manifest(folder, "store")), chosen


def stays_that_change(store, change, seed, **options):
    with tempfile.TemporaryDirectory() as scratch:
        changed, stays = with_another_future(store, Path(scratch) / "store", change, seed)
        before, after = (
            first_day_features(version, stay_ids=stays, **options).to_pylist()
            for version in (store, changed)
        )
    return [old["stay_id"] for old, new in zip(before, after, strict=True) if old != new]


@pytest.mark.parametrize("change", CHANGES, ids=range(len(CHANGES)))
@settings(max_examples=2)
@given(seed=st.integers(0, 10_000), look_back_hours=st.integers(0, 48))
def test_changing_the_future_changes_no_feature(simulated_store, change, seed, look_back_hours):
    store = open_store(simulated_store)
    assert stays_that_change(store, change, seed, look_back_hours=look_back_hours) == []


def test_nor_does_it_on_real_records(demo_store):
    assert stays_that_change(open_store(demo_store), CHANGES[-1], seed=1) == []


@pytest.mark.parametrize("leak", [{"clock": "charted"}, {"admission_codes": True}])
def test_the_check_notices_the_settings_that_do_see_the_future(simulated_store, leak):
    assert stays_that_change(open_store(simulated_store), CHANGES[1], seed=1, **leak)


def test_two_raw_records_that_part_after_hour_24_have_the_same_features(tmp_path):
    raw = RawTables()
    for subject, hours, died, code, ph in [(1, 30, 30, "C787", 7.0), (2, 200, None, "I10", 7.4)]:
        raw.stay(subject, hours=hours, died=died).diagnosis(code)
        raw.infusion(221906, 20, hours, rate=0.2, amount=hours).procedure(225792, 1, hours)
        raw.lab(52033, 28, "ART.").lab(50821, 28, 90).lab(50818, 28, 40).lab(50820, 28, ph)
        raw.chart(220045, 23, hours, stored=25)
    store = raw.ingest(tmp_path)

    def differing(**options):
        first, second = first_day_features(store, **options).to_pylist()
        return {name for name in first if first[name] != second[name]}

    assert differing() == {"subject_id", "hadm_id", "stay_id"}
    assert "apsiii" not in differing(admission_codes=True)
    assert "apsiii" in differing(clock="charted", admission_codes=True)
