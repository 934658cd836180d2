"""`realicu build` and `timeline`, and opening the authors' dataset."""

from collections import Counter
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from icubench import api
from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.hindsight import read_hindsight, read_outcomes
from icubench.records.events import Kind
from icubench.records.render import render_events
from icubench.records.splits import split_of
from support.raw_tables import RawTables, at
from support.systems import build

TEST_PATIENTS = [subject for subject in range(1, 100) if split_of(subject) == "test"]
DEV_PATIENTS = [subject for subject in range(1, 100) if split_of(subject) == "dev"]


@pytest.fixture(scope="module")
def cohort_store(tmp_path_factory):
    """In the test split: 2 long and 3 short deaths, and 6 survivors of each length."""
    raw, subjects = RawTables(), iter(TEST_PATIENTS)
    for count, hours, dies in [(2, 97, True), (3, 96, True), (6, 120, False), (6, 5, False)]:
        for _ in range(count):
            subject = next(subjects)
            raw.stay(subject, start=-900, hours=8 if dies else hours)
            raw.stay(subject, hours=hours, died=hours if dies else None)
    raw.stay(next(subjects), hours=3.9)
    raw.stay(next(subjects), hours=50).chart(223758, 3.9, "Comfort measures only")
    for subject in DEV_PATIENTS[:3]:
        raw.stay(subject)
    return raw.ingest(tmp_path_factory.mktemp("cohort")).folder


@pytest.fixture(scope="module")
def one_patient(tmp_path_factory):
    """Stays 301 (an earlier admission) and 302 (comfort care from 7:12, death at 10:00)."""
    raw = RawTables().stay(start=-2000, hours=9.9).diagnosis("5849", 9).diagnosis("4280", 9, rank=2)
    raw.lab(50912, -1999, 3.0).lab(50912, -1995, 1.4).chart(220045, -1999, 71)
    raw.stay(hours=12, died=10).diagnosis("J189", rank=2).diagnosis("A419")
    raw.lab(50813, -1, 2.2, stored=-0.5).lab(50813, 0.25, 4.1, stored=1)
    raw.chart(220045, 0, 101).chart(220045, 0.5, 102).chart(220045, 7.1, 103)
    raw.item(220046, "Heart rate Alarm - High", "Alarms").chart(220046, 1, 130)
    raw.infusion(221906, 2, 5, rate=0.1, amount=17).chart(223758, 7.2, "Comfort measures only")
    folder = tmp_path_factory.mktemp("one")
    return build(raw, folder)


def drawn(cli, store, out, *flags):
    done = cli("realicu", "build", store, "--out", out, "--json", *flags)
    bench = open_benchmark(out)
    outcomes = read_outcomes(bench)
    hours = {s.name: (s.leave - s.enter).total_seconds() / 3600 for s in bench.stays}
    return done, bench, Counter((outcomes[name].died, hours[name] > 96) for name in hours)


def values(events):
    return [event.value for event in events if event.value is not None]


def test_the_cohort_is_balanced_by_outcome_and_length(cli, cohort_store, tmp_path):
    done, _, strata = drawn(cli, cohort_store, tmp_path / "b", "--size", 8)

    assert list(strata.values()) == [2, 2, 2, 2]
    assert "not balanced" not in done.out + done.err


def test_a_short_stratum_is_told_and_made_up_for(cli, cohort_store, tmp_path):
    done, bench, strata = drawn(cli, cohort_store, tmp_path / "b", "--size", 14)

    assert (len(bench.stays), strata[True, True], strata[True, False]) == (14, 2, 3)
    assert "only 2 who died, over 96 h" in done.out + done.err


def test_only_one_stay_a_patient_with_four_hours_of_windows_is_eligible(
    cli, cohort_store, tmp_path
):
    done, test, _ = drawn(cli, cohort_store, tmp_path / "test")
    _, dev, _ = drawn(cli, cohort_store, tmp_path / "dev", "--split", "dev")

    assert sorted(stay.subject_id for stay in test.stays) == TEST_PATIENTS[:17]
    assert sorted(stay.subject_id for stay in dev.stays) == DEV_PATIENTS[:3]
    assert done.json["passed_over"] == 1
    assert "Only 17 patients are eligible" in done.out + done.err


def test_the_seed_alone_decides_the_draw(cli, cohort_store, tmp_path):
    def stays(name, seed):
        drawn(cli, cohort_store, tmp_path / name, "--size", 6, "--seed", seed)
        return (tmp_path / name / "trajectories" / "icu_stay.parquet").read_bytes()

    assert stays("a", 1) == stays("b", 1) != stays("c", 2)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--stays", "999"], "no ICU stay 999"),
        (["--stays", "301", "--size", "3"], "leave out --size"),
        (["--stays", "301", "--seed", "3"], "and --seed"),
        (["--size", "0"], "at least one"),
        (["--clock", "wall"], "clock"),
    ],
)
def test_a_mistake_is_explained_and_leaves_no_folder(cli, cohort_store, tmp_path, flags, said):
    assert (
        said in cli("realicu", "build", cohort_store, "--out", tmp_path / "b", *flags, expect=2).err
    )
    assert not (tmp_path / "b").exists()


def test_events_fall_in_the_half_open_window_in_which_they_became_known(one_patient):
    windows = open_benchmark(one_patient).course(302).windows

    found = {window.index: values(window.events) for window in windows if values(window.events)}
    assert found == {0: [101], 1: [102], 2: [4.1], 4: [0.1], 10: [17]}
    ids = [event.id for window in windows for event in window.events]
    assert ids == list(range(len(ids)))
    assert windows[2].events[0].time == at(0.25)


def test_the_charted_clock_moves_results_but_not_an_infusions_total(cli, one_patient, tmp_path):
    store, out = one_patient.parent / "store", tmp_path / "b"
    cli("realicu", "build", store, "--out", out, "--stays", "1_302", "--clock", "charted")

    windows = open_benchmark(out).course("1_302").windows
    assert (values(windows[0].events), values(windows[10].events)) == ([101, 4.1], [17])


def test_routine_charting_is_kept_on_request_and_empty_windows_are_told(cli, one_patient, tmp_path):
    store, out = one_patient.parent / "store", tmp_path / "b"
    done = cli("realicu", "build", store, "--out", out, "--stays", 302, "--routine")

    course = open_benchmark(out).course(302)
    assert "Alarm - High 130" in render_events(course.windows[2].events, course.patient.entered)
    assert "100% of the windows to predict hold no event" in done.out + done.err


def test_a_window_that_masking_empties_is_counted(tmp_path):
    raw = RawTables().stay(hours=8).chart(220045, 1.6, 70).bolus(221906, 3.6, 1)
    made = api.realicu_build(raw.ingest(tmp_path).folder, out=tmp_path / "b", stays=301).data

    assert [made[key] for key in ("predicted_windows", "empty_windows", "empty_when_masked")] == [
        4,
        2,
        3,
    ]


def test_windows_are_whole_and_stop_before_comfort_care_or_the_end(one_patient):
    bench = open_benchmark(one_patient)

    assert bench.course(302).windows[-1].end == at(7)
    assert bench.course(301).windows[-1].end_hour == 9.5


def test_the_outcome_is_in_the_hindsight_files_alone(one_patient):
    bench = open_benchmark(one_patient)
    fatal, earlier = read_hindsight(bench, 302), read_hindsight(bench, 301)

    assert (fatal.died, fatal.hours, fatal.disease_group) == (True, 10, "Sepsis")
    assert (earlier.died, earlier.disease_group) == (False, "Renal and genitourinary")
    assert 103 in values(fatal.later_events)
    assert Kind.DEATH in {event.kind for event in fatal.later_events}
    visible = str(pq.read_table(one_patient / "trajectories" / "events.parquet").to_pylist())
    assert [word for word in ("A419", "Comfort", "DEATH", "DIED", "Alarm") if word in visible] == []


def test_history_keeps_two_days_whole_and_of_older_events_what_still_matters(one_patient):
    patient = open_benchmark(one_patient).course(302).patient

    assert (int(patient.age), patient.sex) == (60, "F")
    assert values(e for e in patient.history if e.kind in (Kind.LAB, Kind.CHART)) == [1.4, 2.2]
    codes = {
        event.code.split("//")[-1] for event in patient.history if event.kind is Kind.DIAGNOSIS
    }
    assert codes == {"5849", "4280"}


def test_timeline_shows_what_was_knowable_by_an_hour(cli, one_patient):
    def timeline(*flags):
        return cli("timeline", one_patient.parent / "store", "--stay", 302, *flags)

    def shown(*flags):
        return [e["value"] for e in timeline(*flags, "--json").json["events"] if e["value"]]

    assert shown("--until", 1) == [2.2, 101, 102]
    assert shown("--until", 1, "--clock", "charted") == [2.2, 101, 4.1, 102]
    assert 130 in shown("--until", 2, "--routine")
    assert "1:00  Lab: Lactate 4.1 mmol/L (happened at 0:15)" in timeline("--until", 2).out
    assert "Death" in timeline().out
    assert "--until" in cli("timeline", one_patient, "--stay", 302, "--until", "nan", expect=2).err


def authors_dataset(folder, events, **changed):
    """One stay from 8:00 to 9:10, in the authors' columns alone."""
    (folder / "trajectories").mkdir()
    day = datetime(2150, 3, 1)
    stay = {"stay_id": "1_2", "subject_id": 1, "icu_stay_id": 2, "birth_time": datetime(2100, 1, 1)}
    stay |= {"enter_time": day.replace(hour=8), "leave_time": day.replace(hour=9, minute=10)}
    columns = ["code", "code_specifics", "numeric_value", "text_value", "icu_event_index"]
    rows = [
        {"stay_id": "1_2", "time": day.replace(hour=hour, minute=minute), "source_event_index": n}
        | dict(zip(columns, cells, strict=True))
        | changed
        for n, (hour, minute, *cells) in enumerate(events)
    ]
    pq.write_table(pa.Table.from_pylist([stay]), folder / "trajectories" / "icu_stay.parquet")
    pq.write_table(pa.Table.from_pylist(rows[::-1]), folder / "trajectories" / "events.parquet")
    return open_benchmark(folder)


AUTHORS_EVENTS = [
    (0, 0, "META_GENDER", "M", None, None, None),
    (8, 5, "VITALS", "Temperature Fahrenheit, °F", 102.2, None, 0),
    (8, 5, "VITALS", "Heart Rate, bpm", 9999.0, None, 1),
    (8, 40, "LAB_TEST", "Lactate", 2.4, "mmol/L", 2),
    (8, 45, "NOTE_DISCHARGESUMMARY", None, None, "Died in the evening.", 3),
    (9, 5, "SOMETHING_NEW", "Scan", None, "Clear", 4),
    (9, 10, "META_DEATH", None, None, None, 5),
]


def test_the_authors_dataset_opens_as_restricted_with_its_endings_hidden(tmp_path):
    bench = authors_dataset(tmp_path, AUTHORS_EVENTS)
    known = read_hindsight(bench, 2)

    assert (bench.access, bench.clock) == (Access.RESTRICTED, "charted")
    assert (int(known.course.patient.age), known.course.patient.sex) == (50, "M")
    seen = [[(e.id, e.concept, e.value, e.unit) for e in w.events] for w in known.course.windows]
    assert seen == [
        [(0, "temperature", pytest.approx(39), "°C"), (1, None, 9999, None)],
        [(2, "lactate", 2.4, "mmol/L")],
        [(4, None, None, None)],
    ]
    assert (known.died, known.discharge_summary) == (True, "Died in the evening.")


@pytest.mark.parametrize(
    "layout",
    [
        {"row_group_size": 1},
        {"row_group_size": 3},
        {"row_group_size": 3, "write_statistics": False},
    ],
)
def test_a_stays_events_are_found_however_the_file_is_divided(tmp_path, layout):
    bench = authors_dataset(tmp_path, AUTHORS_EVENTS)
    expected, path = bench.course(2), tmp_path / "trajectories" / "events.parquet"
    rows = pq.read_table(path).to_pylist()
    mixed = [row | {"stay_id": name} for row in rows for name in ("1_1", "1_2", "1_20", "9_9")]
    pq.write_table(pa.Table.from_pylist(mixed), path, **layout)
    assert bench.course(2) == expected

    pq.write_table(pa.Table.from_pylist(mixed[::4]), path, **layout)
    assert not any(window.events for window in bench.course(2).windows)


def test_a_damaged_event_table_is_refused_by_name(tmp_path):
    bench = authors_dataset(tmp_path, AUTHORS_EVENTS, time=None)
    with pytest.raises(InputError, match=r"events\.parquet has rows with no 'time'"):
        bench.course(2)

    (tmp_path / "trajectories" / "events.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(InputError, match=r"Cannot read .*events\.parquet"):
        bench.course(2)


def test_our_benchmark_reads_the_same_through_the_authors_columns_alone(one_patient, tmp_path):
    theirs = {
        "icu_stay": "stay_id subject_id icu_stay_id enter_time leave_time birth_time",
        "events": "stay_id time code code_specifics numeric_value text_value source_event_index "
        "icu_event_index",
    }
    (tmp_path / "trajectories").mkdir()
    for name, columns in theirs.items():
        table = pq.read_table(one_patient / f"trajectories/{name}.parquet", columns=columns.split())
        pq.write_table(table, tmp_path / f"trajectories/{name}.parquet")

    def facts(folder):
        course = open_benchmark(folder).course(302)
        events = [(w.index, e.id, e.value, e.concept) for w in course.windows for e in w.events]
        return course.patient.sex, course.patient.age, events

    assert facts(tmp_path) == facts(one_patient)
