"""The store as a whole: its format, its access class, and ingest's options."""

import gzip
import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import meds
import numpy as np
import pyarrow.parquet as pq
import pytest

from icubench import api
from icubench.core.errors import InputError, StoppedError
from icubench.core.manifest import Access
from icubench.records.ingest import spill
from icubench.records.ingest.files import find_tables
from icubench.records.ingest.mimic import open_mimic
from icubench.records.ingest.mimic.access import access_of
from icubench.records.ingest.mimic.tables import LAYOUTS
from icubench.records.ingest.pipeline import write_store
from icubench.records.ingest.resources import Resources, plan_resources
from icubench.records.ingest.subjects import read_subjects
from icubench.records.store import open_store
from support.raw_tables import RawTables, at

PATIENTS = spill.PATIENTS_PER_SHARD + 2


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Two shards of patients in no order, and one who was never in the ICU."""
    raw = RawTables()
    for subject in np.random.default_rng(0).permutation(PATIENTS) + 1:
        raw.stay(subject).chart(220045, 2, subject).chart(220045, 1, 60).lab(50813, 1, 2)
    return raw.chart(220045, 1, 70, subject_id=999).write(tmp_path_factory.mktemp("raw"))


@pytest.fixture(scope="module")
def store(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a=[b]") / "store"  # neither a pattern nor a partition
    api.ingest(source, out=folder)
    return open_store(folder)


def rows_of(folder):
    return [pq.ParquetFile(path).read().to_pylist() for path in sorted(folder.glob("data/*"))]


def assert_valid_meds(folder):
    codes = pq.ParquetFile(folder / meds.code_metadata_filepath).read()
    meds.CodeMetadataSchema.validate(codes)
    meds.SubjectSplitSchema.validate(pq.ParquetFile(folder / meds.subject_splits_filepath).read())
    meds.DatasetMetadataSchema.validate(
        json.loads((folder / meds.dataset_metadata_filepath).read_text())
    )
    homes = Counter()
    for path in (folder / meds.data_subdirectory).iterdir():
        shard = pq.ParquetFile(path).read()
        meds.DataSchema.validate(shard)
        keys = shard.select(["subject_id", "time"])
        assert keys.equals(keys.sort_by([("subject_id", "ascending"), ("time", "ascending")]))
        assert set(shard["code"].unique().to_pylist()) <= set(codes["code"].to_pylist())
        homes.update(shard["subject_id"].unique().to_pylist())
    assert set(homes.values()) == {1}


def test_a_store_is_a_valid_meds_dataset(store, simulated_store):
    assert_valid_meds(store.folder)
    assert_valid_meds(simulated_store)


def test_every_patient_gets_their_own_events(store):
    for subject in (1, PATIENTS - 2, PATIENTS - 1, PATIENTS):
        rates = [e.value for e in store.events(subject) if e.concept == "heart_rate"]
        assert rates == [60, subject]
    assert store.events(999) == []
    with store.connect() as db:
        assert db.sql("SELECT count(DISTINCT subject_id) FROM events").fetchall() == [(PATIENTS,)]


def test_rows_are_accounted_for(store):
    assert store.manifest.details["rows"]["chartevents"] == {
        "read": 2 * PATIENTS + 1,
        "kept": 2 * PATIENTS,
        "dropped": {"patient has no usable ICU stay": 1},
    }


def test_a_stay_is_found_by_either_name(store):
    stay = store.stays[3]
    assert store.stay(stay.stay_id) == store.stay(f"{stay.subject_id}_{stay.stay_id}") == stay
    for name in ("9", f"{stay.subject_id + 1}_{stay.stay_id}", "bed 4"):
        with pytest.raises(InputError, match=r"has no ICU stay .* such as 301, 302, 303"):
            store.stay(name)


def test_a_store_that_lost_a_shard_is_refused(store, tmp_path):
    copy = shutil.copytree(store.folder, tmp_path / "copy")
    (copy / "data" / "0001.parquet").unlink()
    with pytest.raises(InputError, match="missing or cut short"):
        open_store(copy)


def test_little_memory_and_one_thread_give_the_same_store(source, store, tmp_path):
    manifest = write_store(open_mimic(source), tmp_path / "store", Resources(1, 400))
    # A few patients were sorted at a time, and each turn wrote a row group of its own.
    assert pq.read_metadata(tmp_path / "store" / "data" / "0000.parquet").num_row_groups > 1
    assert rows_of(tmp_path / "store") == rows_of(store.folder)
    assert manifest.details["rows"] == store.manifest.details["rows"]


def test_chart_rows_are_sorted_and_deduplicated_across_blocks(tmp_path):
    raw = RawTables().stay()
    for hour in (3, 1, 2, 1, 3):
        raw.chart(220277, hour, 90 + hour).chart(220045, hour, 80, hadm_id=None)
        raw.chart(220045, hour, 70, stored=9).chart(220045, None, hour).chart(220045, hour, 999)
    for row in raw.rows["chartevents"]:
        row["caregiver_id"] = "7" * 40_000  # which is not read, and fills more than one block
    raw.rows["chartevents"] *= 10
    store = raw.ingest(tmp_path)

    charted = [(e.time, e.available, e.value, e.hadm_id) for e in store.events(1) if e.concept]
    assert charted == [
        (at(hour), at(stored), value, hadm_id)
        for hour in (1, 2, 3)
        for stored, value, hadm_id in ((9, 70, 201), (hour, 80, None), (hour, 90 + hour, 201))
    ]
    assert store.manifest.details["rows"]["chartevents"] == {
        "read": 250,
        "kept": 9,
        "dropped": {"exact duplicate": 235, "no time": 3, "out of bounds": 3},
    }


def test_memory_limits_the_threads():
    assert plan_resources("1GB", 16).workers == 1
    assert plan_resources("64 GiB", 3).workers == 3
    for memory, threads in (("200MB", 1), ("lots", 1), ("2GB", 0)):
        with pytest.raises(InputError, match=r"--memory|--threads"):
            plan_resources(memory, threads)


def test_an_interrupted_ingest_is_no_store_and_resumes(cli, source, store, tmp_path, monkeypatch):
    command = ("ingest", source, "--out", tmp_path / "store", "--threads", 1)
    real_open = Path.open

    def interrupted_at_the_second_shard(path, mode="r", *more, **named):
        if path.name == "0001.parquet":
            raise KeyboardInterrupt
        return real_open(path, mode, *more, **named)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", interrupted_at_the_second_shard)
        cli(*command, expect=3)
    assert not (tmp_path / "store").exists()
    [first_shard] = tmp_path.glob(".*/data/0000.parquet")
    written = first_shard.stat().st_mtime_ns

    def read_again():
        pytest.fail("a table was read again")

    opened = open_mimic(source)
    unreadable = replace(opened, feeds=[replace(feed, chunks=read_again) for feed in opened.feeds])
    write_store(unreadable, tmp_path / "store", plan_resources("3GB", 1))
    assert (tmp_path / "store" / "data" / "0000.parquet").stat().st_mtime_ns == written
    assert rows_of(tmp_path / "store") == rows_of(store.folder)
    assert {path.name for path in (tmp_path / "store").iterdir()} == {
        "data",
        "metadata",
        "manifest.json",
    }
    assert "up to date" in cli(*command).err


def test_disk_space_is_checked_first(source, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(StoppedError, match="Free some space"):
        api.ingest(source, out=tmp_path / "store")
    assert not list(tmp_path.rglob("*.arrows"))


def test_a_sample_holds_whole_patients_and_follows_its_seed(source, store, tmp_path):
    def sampled(name, **flags):
        api.ingest(source, out=tmp_path / name, **flags)
        return open_store(tmp_path / name)

    def patients_of(stored):
        return {stay.subject_id for stay in stored.stays}

    three = sampled("three", patients=3)
    chosen = patients_of(three)
    assert len(chosen) == 3
    assert {s.stay_id for s in three.stays} == {
        s.stay_id for s in store.stays if s.subject_id in chosen
    }
    assert all(three.events(subject) == store.events(subject) for subject in chosen)
    assert chosen < patients_of(sampled("five", patients=5))
    assert chosen != patients_of(sampled("other", patients=3, seed=1))
    (tmp_path / "ids.txt").write_text("\n".join(map(str, chosen)))
    assert patients_of(sampled("listed", patients=9, subjects=tmp_path / "ids.txt")) == chosen
    with pytest.raises(InputError, match="seed was 0, now 1"):
        sampled("three", patients=3, seed=1)


@pytest.mark.parametrize(("flag", "value"), [("patients", 0), ("seed", 3)])
def test_a_sample_that_means_nothing_is_refused(source, tmp_path, flag, value):
    with pytest.raises(InputError, match=f"--{flag}"):
        api.ingest(source, out=tmp_path / "store", **{flag: value})


def test_a_list_of_subjects_stores_only_them(cli, source, store, tmp_path):
    (tmp_path / "ids.txt").write_text("5\n257\n999\n")
    flags = ("--out", tmp_path / "store", "--subjects", tmp_path / "ids.txt")
    result = cli("ingest", source, *flags, "--json").json
    assert {row["subject_id"] for row in rows_of(tmp_path / "store")[0]} == {5, 257}
    assert open_store(tmp_path / "store").events(257) == store.events(257)
    assert "Listed patients without an ICU stay: 1 (999)." in result["notes"]

    (tmp_path / "ids.txt").write_text("301\n")
    assert "not the ids of stays" in cli("ingest", source, *flags, expect=2).err


@pytest.mark.parametrize(
    "text",
    [
        "10\n20\n",
        "\ufeff10.0\r\n\r\n20.0\r\n10\r\n",
        "10, 20",
        "10,20",
        '"10";\n"20";\n',
        "My cohort\nSubject ID;stay_id\n10;7\n20;8\n",
        ",subject_id\n0,10\n1,20\n",
    ],
)
def test_subject_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "ids.csv").write_bytes(text.encode())
    assert read_subjects(tmp_path / "ids.csv") == [10, 20]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "lists no patient"), ("0,10\n1,20\n", "no header"), ("stay_id\n7\n", "'subject_id'")],
)
def test_unclear_subject_lists_are_refused(tmp_path, text, cause):
    (tmp_path / "ids.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_subjects(tmp_path / "ids.csv")


def with_a_row_repeated(source, table, tmp_path):
    copy = shutil.copytree(source, tmp_path / table, copy_function=shutil.copyfile)
    (path,) = copy.glob(f"*/{table}.csv.gz")
    text = gzip.decompress(path.read_bytes())
    path.write_bytes(gzip.compress(text + text.splitlines(keepends=True)[-1], 1))
    return find_tables(copy, LAYOUTS)


def test_only_the_generators_own_tables_are_simulated(
    store, simulated_source, simulated_store, tmp_path
):
    assert store.manifest.access is Access.RESTRICTED
    assert open_store(simulated_store).manifest.access is Access.SIMULATED
    edited = with_a_row_repeated(simulated_source, "labevents", tmp_path)
    assert access_of(edited) is Access.RESTRICTED


def test_only_the_demos_own_rows_are_open(real_data, demo_store, tmp_path):
    assert open_store(demo_store).manifest.access is Access.OPEN
    edited = with_a_row_repeated(real_data / "mimic-iv-demo", "omr", tmp_path)
    assert access_of(edited) is Access.RESTRICTED


def test_the_real_demo(demo_store):
    assert_valid_meds(demo_store)
    store = open_store(demo_store)
    tables = store.manifest.details["rows"]
    assert (tables["chartevents"]["read"], tables["labevents"]["read"]) == (668_862, 107_727)
    assert tables["prescriptions"]["dropped"] == {"ends before it starts": 753}
    assert (len(store.stays), sum(stay.died_in_icu for stay in store.stays)) == (140, 12)
    with store.connect() as db:
        faults = db.sql(
            """SELECT count(*) FROM events JOIN codes USING (code)
            WHERE available_time < time OR description = code OR contains(text_value, '___')
                OR text_value ILIKE '%acute MI%' AND kind = 'lab'"""
        )
        assert faults.fetchall() == [(0,)]
