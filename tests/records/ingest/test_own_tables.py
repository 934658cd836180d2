"""A hospital's own tables, starting from the worked example."""

import re
import shutil
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pandas
import pytest

from icubench import api
from icubench.core.errors import InputError
from icubench.realicu.dataset.folder import open_benchmark
from icubench.records.events import Kind
from icubench.records.store import open_store

EXAMPLE = Path(__file__).parents[3] / "examples" / "own-data"
TABLES = ("stays", "events", "mapping")
TIMES = ("enter", "leave", "admitted", "discharged", "time", "available_time", "end_time")


def march(clock, day=14):
    return datetime.fromisoformat(f"2031-03-{day} {clock}")


def record(store):
    return store.stays, store.events(1), store.events(2)


def ingest(source, mapping=None):
    api.ingest(source, out=source.parent / "store", mapping=mapping or source / "mapping.csv")
    return open_store(source.parent / "store")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return ingest(shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("own") / "source"))


@pytest.fixture
def source(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "source")


def edit(path, old, new):
    assert old in path.read_text(encoding="utf-8")
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def test_what_is_unmapped_is_listed(cli, source, tmp_path):
    words = ("ingest", source, "--mapping", source / "mapping.csv", "--out", tmp_path / "store")
    unmapped = cli(*words, "--json").json["unmapped"]
    assert unmapped == {"Pressure sore score [points]": 2, "Crea [mg/dL]": 1}


def test_values_reach_their_concepts_unit_and_bounds(store):
    values = {}
    for event in store.events(1):
        values.setdefault((event.concept, event.unit), []).append(event.value)
    assert values["creatinine", "mg/dL"] == pytest.approx([177 / 88.4], abs=0.001)
    assert values["po2", "mmHg"] == pytest.approx([73.5], abs=0.01)
    assert values["temperature", "°C"] == pytest.approx([39.1, 38], abs=0.001)
    assert values["heart_rate", "/min"] == [124, 116, 102, 84]
    assert store.manifest.details["rows"]["events"]["dropped"]["out of bounds"] == 1
    [bound] = [event for event in store.events(1) if event.name == "Procalcitonin"]
    assert (bound.value, bound.text, bound.unit) == (None, ">100", "µg/L")


def test_nothing_is_dated_before_it_could_be_known(store):
    known = {(e.concept or e.code, e.value): e.available for e in store.events(1)}
    assert known["lactate", 4.6] == march("08:28")
    assert known["urine", 620] == march("20:00")
    assert known["DIAGNOSIS//ICD//10//A419", 1] == march("11:00", day=21)
    ventilation = [e for e in store.events(2) if e.concept == "invasive_ventilation"]
    assert [(e.kind, e.value, e.available) for e in ventilation] == [
        (Kind.PROCEDURE, None, datetime(2031, 4, 2, 23, 10)),
        (Kind.PROCEDURE_END, 690, datetime(2031, 4, 3, 10, 40)),
    ]


def test_a_total_given_over_an_interval_is_known_at_its_end(source):
    with (source / "mapping.csv").open("a", encoding="utf-8") as file:
        file.write("Fluids in,ml,,bolus,,,,,,time\n")
    with (source / "events.csv").open("a", encoding="utf-8") as file:
        file.write("501,2031-03-14 09:00,Fluids in,2400,ml,,2031-03-14 21:00,\n")
    totals = [e for e in ingest(source).events(1) if e.kind is Kind.BOLUS]
    assert [(e.value, e.available) for e in totals] == [(2400, march("21:00"))]


def test_a_date_alone_is_the_end_of_that_day(source):
    edit(
        source / "events.csv",
        "2031-03-14 08:25,Hb,112,g/L,2031-03-14 09:05",
        "2031-03-14,Hb,112,g/L,",
    )
    assert [e.time for e in ingest(source).events(1) if e.concept == "hemoglobin"] == [
        march("23:59:59")
    ]


def test_missing_values_as_r_writes_them_and_spaces_that_do_not_break(store, source):
    edit(source / "stays.csv", "Medical ICU", "Medical\N{NO-BREAK SPACE}ICU")
    pandas.read_csv(EXAMPLE / "events.csv").to_csv(source / "events.csv", na_rep="NA")
    assert record(ingest(source)) == record(store)


def test_an_icd9_code_that_lost_its_zero_is_counted_out(source):
    edit(source / "mapping.csv", "icd10", "icd9")
    for old, new in (("A41.9", "38.9"), ("N17.9", "584.9"), ("J96.01", "V14.0")):
        edit(source / "events.csv", old, new)
    store = ingest(source)
    codes = [e.code for e in (*store.events(1), *store.events(2)) if e.kind is Kind.DIAGNOSIS]
    assert codes == ["DIAGNOSIS//ICD//9//5849", "DIAGNOSIS//ICD//9//V140"]
    assert "leading zero" in str(store.manifest.details["rows"]["events"]["dropped"])


def test_an_icd9_code_without_point_or_zero_is_refused(source):
    edit(source / "mapping.csv", "icd10", "icd9")
    edit(source / "events.csv", "A41.9", "389")
    with pytest.raises(InputError, match="'389', which may have lost a leading zero"):
        ingest(source)


def test_gzip_and_unicode_text_are_read_and_what_is_left_out_cannot_stop_it(store, source):
    events = pandas.read_csv(source / "events.csv").assign(ward="3B")
    events.loc[events.name == "Bed number", "value"] = "1.2.3"
    pandas.read_csv(source / "stays.csv").to_csv(source / "stays.csv.gz")  # read before the .csv
    events.to_csv(source / "events.txt", sep="\t", encoding="utf-16")
    (source / "events.csv").unlink()
    read = ingest(source)
    assert record(read) == record(store)
    assert read.manifest.details["notes"] == ["Columns of the events that are not read: ward."]


def test_rates_become_starts_changes_and_stops(source):
    with (source / "events.csv").open("a", encoding="utf-8") as file:
        for clock, rate, end in (("11:00", 0.2, ""), ("18:00", 0.05, "2031-03-14 19:00")):
            file.write(f"501,2031-03-14 {clock},NORADRENALINE ,{rate},μg/kg/min,,{end},\n")
    steps = [e for e in ingest(source).events(1) if e.concept == "norepinephrine"]
    assert [(e.kind, e.value, e.unit, e.available) for e in steps] == [
        (Kind.INFUSION_START, 0.1, "mcg/kg/min", march("08:45")),
        (Kind.INFUSION_CHANGE, 0.2, "mcg/kg/min", march("10:05")),
        (Kind.INFUSION_END, None, None, march("16:05")),
        (Kind.INFUSION_START, 0.05, "mcg/kg/min", march("18:00")),
        (Kind.INFUSION_END, None, None, march("19:00")),
    ]


def test_both_benchmarks_read_the_store(store, cli, tmp_path):
    assert [(stay.died_in_icu, stay.death_time) for stay in store.stays] == [
        (False, None),
        (True, datetime(2031, 4, 3, 11, 25)),
    ]
    cli("realicu", "build", store.folder, "--stays", "501,502", "--out", tmp_path / "bench")
    assert open_benchmark(tmp_path / "bench").stay(502).end == datetime(2031, 4, 3, 10, 10)
    cli("supmimic", "features", store.folder, "--out", tmp_path / "features.parquet")
    features = pandas.read_parquet(tmp_path / "features.parquet").set_index("stay_id")
    assert features.loc[501, "heart_rate_max"] == 124


def test_without_result_times_labs_wait_two_hours(source):
    events = pandas.read_csv(source / "events.csv").drop(columns="available_time")
    events.to_csv(source / "events.csv")  # as pandas saves it: an index column, and 1.0 for 1
    store = ingest(source)
    assert {e.available for e in store.events(1) if e.concept == "po2"} == {march("10:20")}
    assert "no available_time" in store.manifest.details["notes"][0]


def test_the_required_columns_of_stays_are_enough(source):
    required = ["stay_id", "subject_id", "enter", "leave", "died_in_icu"]
    pandas.read_csv(source / "stays.csv")[required].to_csv(source / "stays.csv", index=False)
    store = ingest(source)
    assert {e.time for e in store.events(1) if e.kind is Kind.DIAGNOSIS} == {march("02:00", day=15)}
    assert "neither hadm_id nor discharged" in store.manifest.details["notes"][0]


def read_frames():
    frames = {name: pandas.read_csv(EXAMPLE / f"{name}.csv") for name in TABLES}
    for frame in frames.values():
        for column in frame.columns.intersection(TIMES):
            frame[column] = pandas.to_datetime(frame[column])
    return frames


@pytest.mark.parametrize("form", ["parquet", "xlsx", "csv"])
def test_other_formats_give_the_same_store(store, tmp_path, form):
    (source := tmp_path / "source").mkdir()
    for name, frame in read_frames().items():
        path = source / f"{name.title()}.{form}"
        if form == "csv":  # as a spreadsheet saves it in much of Europe
            frame = frame.replace(r"^(\d+)\.(\d+)$", r"\1,\2", regex=True).rename(columns=str.upper)
            frame.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
        else:
            (frame.to_parquet if form == "parquet" else frame.to_excel)(path, index=False)
    assert record(ingest(source, source / f"Mapping.{form}")) == record(store)


@pytest.mark.parametrize("form", ["parquet", "xlsx", "csv"])
def test_the_mapping_must_say_whether_midnight_is_a_time_or_a_date(source, form):
    midnights = [("Hb", "g/L"), ("Pulse", "bpm"), ("Bed number", None)]
    added = [
        {"stay_id": 501, "time": march("00:00", 15), "name": name, "value": "77", "unit": unit}
        for name, unit in midnights
    ]
    frames = read_frames()
    events = pandas.concat([frames["events"], pandas.DataFrame(added)])
    (source / "events.csv").unlink()
    save = {"parquet": events.to_parquet, "xlsx": events.to_excel, "csv": events.to_csv}[form]
    save(source / f"events.{form}", index=False)
    frames["mapping"].drop(columns="midnight").to_csv(source / "silent.csv")
    with pytest.raises(InputError, match="00:00 for Hb, Pulse, which"):
        ingest(source, source / "silent.csv")

    assert [(e.concept, e.time) for e in ingest(source).events(1) if e.value in (77, 7.7)] == [
        ("heart_rate", march("00:00", day=15)),
        ("hemoglobin", march("23:59:59", day=15)),
    ]


def test_a_workbook_tells_a_date_from_midnight_by_its_format(source):
    book = openpyxl.Workbook()
    book.active.append(["stay_id", "time", "name", "value", "unit"])
    book.active.append([501, date(2031, 3, 14), "Pulse", 70, "bpm"])
    book.active.append([501, march("00:00", day=15), "Pulse", 80, "bpm"])
    (source / "events.csv").unlink()
    book.save(source / "events.xlsx")
    pulses = [e.time for e in ingest(source).events(1) if e.concept == "heart_rate"]
    assert pulses == [march("23:59:59"), march("00:00", day=15)]


def test_stays_that_all_end_at_midnight_are_refused(source):
    stays = read_frames()["stays"]
    (source / "stays.csv").unlink()
    dated = stays.assign(leave=stays.leave.dt.floor("D"))
    dated.to_parquet(source / "stays.parquet")
    with pytest.raises(InputError, match="no time of day"):
        ingest(source)


@pytest.mark.parametrize(
    ("discharged", "died"), [("2031-03-15 00:00", "23:59:59"), ("2031-03-15 01:00", "02:00")]
)
def test_a_death_on_the_ward_never_shows_inside_the_stay(source, discharged, died):
    (source / "stays.csv").write_text(
        "stay_id,subject_id,enter,leave,died_in_icu,died_in_hospital,admitted,discharged\n"
        f"501,1,2031-03-14 08:10,2031-03-15 02:00,no,yes,2031-03-14,{discharged}\n"
    )
    store = ingest(source)
    assert [e.time for e in store.events(1) if e.kind is Kind.DEATH] == [march(died, day=15)]
    assert store.stays[0].admitted == march("00:00")


def test_a_culture_result_happens_when_it_is_reported(source):
    edit(source / "mapping.csv", "Bed number,,,ignore", "Culture,,,culture_result")
    edit(source / "events.csv", "08:10,Bed number,4,,", "08:10,Culture,E. coli,,2031-03-16 09:00")
    [result] = [e for e in ingest(source).events(1) if e.kind is Kind.CULTURE_RESULT]
    assert result.time == result.available == march("09:00", day=16)


@pytest.mark.parametrize("lactate", ["4,6", "4"])
def test_a_point_where_commas_may_be_decimal_may_mark_thousands(source, lactate):
    (source / "events.csv").write_text(
        f"stay_id;time;name;value;unit\n501;2031-03-14 09:00;ABG lactate;{lactate};mmol/L\n"
        "501;2031-03-14 09:00;Urine out;1.200;ml\n"
    )
    with pytest.raises(InputError, match=r"'1\.200', where the mark"):
        ingest(source)


def test_one_workbook_can_hold_all_three(store, tmp_path):
    with pandas.ExcelWriter(book := tmp_path / "icu.xlsx") as writer:
        for name, frame in read_frames().items():
            frame.to_excel(writer, sheet_name=name, index=False)
    assert record(ingest(book, book)) == record(store)


@pytest.mark.parametrize(
    ("table", "old", "new", "message"),
    [
        ("mapping", "creatinine,,0.011312", "creatinine,,", "stored in 'mg/dL'"),
        ("mapping", "hemoglobin", "haemoglobin", "Did you mean hemoglobin"),
        ("mapping", "Bed number,,,ignore", "Bed number,,,", "no concept and no kind"),
        ("mapping", "Sats,%,spo2", "MAP,mmhg,sbp", "mapped twice"),
        ("mapping", "spo2,,,,", "spo2,,1,,fraction", "Leave 'to_unit' empty"),
        ("stays", "502,2", "ICU-502,2", "ICU-502"),
        ("stays", "502,2", "501,2", "belongs to two patients"),
        ("stays", ",yes,", ",,", "'died_in_icu' is empty"),
        ("stays", ",81,", ",972,", "Write it in years"),
        ("stays", "2031-03-14 08:10", "2031-03-14", "no time of day"),
        ("stays", ",M,", ",2,", "Write F or M"),
        ("events", "Hb,112", 'Hb,"1,120"', "1,120"),
        ("events", "stay_id,time", "stay,time", "no column 'stay_id'"),
    ],
)
def test_a_mistake_is_named(cli, source, tmp_path, table, old, new, message):
    edit(source / f"{table}.csv", old, new)
    words = ("ingest", source, "--mapping", source / "mapping.csv", "--out", tmp_path / "store")
    error = cli(*words, expect=2).err
    assert message in error
    assert f"{table}.csv" in error
    assert not (tmp_path / "store").exists()


def test_own_tables_without_a_mapping_are_told_so(cli, source, tmp_path):
    assert "--mapping" in cli("ingest", source, "--out", tmp_path / "store", expect=2).err


def only_events(source, *rows, mapped=""):
    """The events of the first patient that these rows of name, value and unit give, at 09:00."""
    with (source / "mapping.csv").open("a", encoding="utf-8") as file:
        file.write(mapped)
    lines = "".join(f"501,2031-03-14 09:00,{row}\n" for row in rows)
    (source / "events.csv").write_text(f"stay_id,time,name,value,unit\n{lines}", encoding="utf-8")
    store = ingest(source)
    events = [event for event in store.events(1) if event.code.split("//")[0].lower() == event.kind]
    return {event.name: event for event in events}, store.manifest.details["rows"]["events"]


def test_a_number_with_a_flag_or_its_unit_is_a_number_and_damage_is_counted(source):
    numbers = ["ABG lactate,4.2 H,mmol/L", "Hb,68 L,g/L", "Sats,94%,%", "MAP,56 mmHg,mmHg"]
    numbers += ["Crea,177 (H),µmol/L", "ABG pO2,6.4L,kPa", "Urine out,1.2 L,ml", "PCT,Dec,µg/L"]
    damaged = ["Pulse,#DIV/0!,bpm", "Pulse,2031-03-14,bpm", "Temp,01-Sep,°C"]
    events, rows = only_events(source, *numbers, *damaged)
    assert {event.concept: event.value or event.text for event in events.values()} == {
        "lactate": 4.2,
        "hemoglobin": 6.8,
        "spo2": 94,
        "mbp": 56,
        "creatinine": pytest.approx(2, abs=0.01),
        "po2": pytest.approx(48, abs=0.01),
        "urine": "1.2 L",
        None: "Dec",
    }
    assert rows["dropped"] == {"a spreadsheet's error": 1, "a date in place of a number": 2}


def test_reports_and_cultures_without_a_result_time_wait(source):
    mapped = "Blood,,,culture_result\nCT,,,study\nRound,,,note\n"
    events, _ = only_events(source, "Blood,E. coli,", "CT,Bleed,", "Round,Worse,", mapped=mapped)
    assert {name: event.available for name, event in events.items()} == {
        "Blood": march("09:00", day=21),
        "CT": march("09:00", day=15),
        "Round": march("09:00", day=15),
    }
    assert events["Blood"].time == march("09:00", day=21)


@pytest.mark.parametrize("zoned", [("stays", "events"), ("events",), ("stays",)])
def test_offsets_go_onto_one_clock(store, source, zoned):
    for table in zoned:
        path = source / f"{table}.csv"
        text = re.sub(r"(\d) (\d\d:\d\d)", r"\1T\2:00+01:00", path.read_text(encoding="utf-8"))
        for local, other in (("14T20:00", "14T19:00:00Z"), ("15T02:00", "14T20:00:00-05:00")):
            text = text.replace(f"{local}:00+01:00", other)
        path.write_text(text, encoding="utf-8")
    assert record(ingest(source)) == record(store)


def test_typed_stays_may_leave_out_their_last_separators(source):
    edit(source / "stays.csv", ",2031-04-02 19:05,2031-04-03 11:25", "")
    assert [stay.admitted for stay in ingest(source).stays] == [march("05:30"), None]


def test_zoned_parquet_in_parts(store, source):
    events = read_frames()["events"]
    for name in ("time", "available_time", "end_time"):
        events[name] = events[name].dt.tz_localize("America/New_York")
    (source / "events.csv").unlink()
    (source / "events" / "ward=3").mkdir(parents=True)
    (source / "events" / "_SUCCESS").touch()
    events[:20].to_parquet(source / "events" / "part-00000.snappy.parquet")
    events[20:].to_csv(source / "events" / "ward=3" / "part-00001.csv")
    (source / "events" / "part-00002.csv").touch()
    assert record(ingest(source)) == record(store)
