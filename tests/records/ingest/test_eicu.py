"""eICU's traps, on invented tables."""

import shutil
from datetime import timedelta

import pytest

from icubench import api
from icubench.core.manifest import Access
from icubench.realicu.bedside.text import state_lines
from icubench.realicu.bedside.tracker import Bedside
from icubench.realicu.chart import Chart
from icubench.realicu.dataset.cutting import cut_stay
from icubench.realicu.rules.readings import Readings, filing
from icubench.records.events import Kind
from icubench.records.first_day import first_day_features
from icubench.records.first_day.medications import medications
from icubench.records.render import describe, render_events
from icubench.records.store import open_store
from support.eicu_tables import EicuTables

MINUTE = timedelta(minutes=1)
CHARTED, PUMPED, SILENT, FIRST_UNIT, SECOND_UNIT, ANOTHER_YEAR, VENTILATED = range(1, 8)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    raw = EicuTables()
    raw.stay(CHARTED, age="> 89")
    raw.lab(10, "potassium", 6.8, revised=40).lab(10, "potassium", 4.1, revised=95)
    raw.lab(20, "platelets x 1000", "<5", unit="K/mcL").lab(20, "ionized calcium", 4.8)
    raw.lab(20, "CRP", 350, sent_in="mg/L").lab(30, "CRP", 12).lab(30, "Digoxin", 1.1, unit="ng/mL")
    raw.nurse(50, "Temperature (C)", 38).nurse(50, "Temperature (F)", 100.4)
    raw.nurse(110, "Temperature (F)", 98.6, entered=200).monitor(300, temperature=102.2)
    raw.nurse(60, "Sedation Scale", "RASS").nurse(60, "Sedation Score", 2)
    raw.nurse(70, "Sedation Scale", "SAS").nurse(70, "Sedation Score", 4)
    raw.nurse(80, "Value", "3-->(E3) to speech", label="Best Eye Response")
    raw.respiratory(10, "FiO2", 0.4).respiratory(20, "FiO2", "60%")
    for minute in range(120, 150, 5):
        raw.monitor(minute, heartrate=minute)
    raw.nurse(121, "Heart Rate", 120)
    raw.fluid(60, "Output (ml)|Urine", 100).fluid(120, "Output (ml)|URINE CATHETER", 50)
    raw.fluid(120, "Output (ml)|Urine Count", 2).fluid(120, "Output (ml)|TOTAL OUT", 150)
    raw.fluid(120, "Output (ml)|Output (mL)-[REMOVED] Chest Tube Left", 30)
    raw.order(10, "cefepime", ordered=70, stop=600).order(10, None, drughiclseqno=3660)
    raw.order(10, "warfarin", drugordercancelled="Yes").order(10, None)
    raw.add("microlab", culturetakenoffset=30, culturesite="Blood", organism="Candida")
    raw.add("physicalexam", physicalexamoffset=5, physicalexampath="Exam/GCS/Motor Score/4")
    raw.add("note", noteoffset=5, noteenteredoffset=45)
    raw.problem(30, "a|b|sepsis", "038.9, A41.9", "Primary").problem(30, "a|b|c", "J96.00")
    raw.problem(30, "a|b|tracheostomy", "31.1")

    raw.stay(PUMPED).order(0, "famotidine")
    raw.rate(30, "Norepinephrine (ml/hr)", 19).rate(90, "Norepinephrine (ml/hr)", 19)
    raw.rate(30, "Propofol (mcg/kg/min)", 20).rate(90, "Propofol (mcg/kg/min)", 0)
    raw.fluid(90, "Intake (ml)|Crystalloids (ml)|norepinephrine", 19)
    raw.add("admissiondx", admitdxenteredoffset=9, admitdxpath="admission diagnosis|Elective|Yes")

    raw.stay(SILENT, hospital=8).monitor(10, heartrate=80)
    for test, value in {"bedside glucose": 90, "PEEP": 5, "pH": 7.2, "BUN": 40, "MPV": 9}.items():
        raw.lab(10, test, value, revised=10)
    raw.lab(20, "sodium", 120, revised=5).lab(20, "sodium", 140, revised=50)

    shared = {"person": "003-77", "admission": 500}
    raw.stay(FIRST_UNIT, minutes=610, **shared).lab(100, "creatinine", 2.5)
    raw.problem(20, "a|b|first unit's problem", "486")
    raw.stay(SECOND_UNIT, hospitaladmitoffset=-720, unitdischargestatus="Expired", **shared)
    raw.stay(ANOTHER_YEAR, person="003-77", admission=400).lab(100, "sodium", 120)
    raw.problem(20, "a|b|heart failure", "428.0")

    raw.stay(VENTILATED).plan(10, "Ventilation", "Ventilated - with daily extubation evaluation")
    raw.order(0, "famotidine").respiratory(20, "PEEP", 5).respiratory(400, "LPM O2", 2)
    for part in ("Eyes", "Verbal", "Motor"):
        raw.nurse(30, part, 1)
    raw.plan(1000, "Care Limitation", "Comfort measures only")
    raw.stay(8, minutes=0)
    return raw.ingest(tmp_path_factory.mktemp("eicu"))


def told(store, stay_id, **wanted):
    """Matching events as (minute it happened, minute it was known, text)."""
    stay = store.stay(stay_id)
    return [
        ((e.time - stay.enter) // MINUTE, (e.available - stay.enter) // MINUTE, describe(e))
        for e in store.record_of(stay)
        if all(getattr(e, field) == value for field, value in wanted.items())
    ]


def hindsight(store, stay_id):
    stay = store.stay(stay_id)
    return cut_stay(stay, store.record_of(stay, routine=False), "available")[1]


def at_hour(store, stay_id, hour):
    """The bedside, its lines of text, and the rules' readings."""
    course = hindsight(store, stay_id).course
    bedside, chart = Bedside(course.patient), Chart(course.patient.history, filing)
    for window in course.windows[: 2 * hour]:
        bedside.observe(window)
        chart.add(window.events)
    return bedside, state_lines(bedside.state(window)), Readings(chart, window.end)


@pytest.fixture(scope="module")
def first_day(store):
    return {row["stay_id"]: row for row in first_day_features(store).to_pylist()}


def test_stays_carry_their_hospital_and_person(store):
    assert store.manifest.access is Access.RESTRICTED
    assert [stay.hospital for stay in store.stays] == ["7", "7", "8", "7", "7", "7", "7"]
    assert {store.stay(n).subject_id for n in (4, 5, 6)} == {3_000_000_077}
    assert (store.stay(CHARTED).age, store.stay(CHARTED).sex) == (90, "F")
    assert [stay.stay_id for stay in store.stays if stay.died_in_icu] == [SECOND_UNIT]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (
            {"concept": "potassium"},
            [(10, 95, "Potassium 4.1 mEq/L"), (10, 40, "Potassium 6.8 mEq/L")],
        ),
        ({"concept": "calcium_ionised"}, [(20, 21, "Ionised calcium 1.2 mmol/L")]),
        ({"concept": "crp"}, [(30, 31, "C-reactive protein 120 mg/L")]),
        ({"name": "Digoxin"}, [(30, 31, "Digoxin 1.1 ng/mL")]),
        ({"concept": "rass"}, [(60, 60, "RASS 2")]),
        ({"concept": "gcs_eyes"}, [(80, 80, "GCS eyes 3")]),
        ({"concept": "gcs_motor"}, [(5, 45, "GCS motor 4")]),
        ({"concept": "fio2"}, [(10, 10, "FiO2 40%"), (20, 20, "FiO2 60%")]),
        ({"kind": Kind.CULTURE_SENT}, [(30, 30, "Blood")]),
        ({"kind": Kind.PRESCRIPTION_END}, [(600, 600, "cefepime")]),
        (
            {"kind": Kind.PRESCRIPTION},
            [
                (10, 10, "Unnamed order"),
                (10, 70, "cefepime"),
                (10, 10, "furosemide"),
                (10, 10, "warfarin"),  # cancelled at some later time
            ],
        ),
        (
            {"concept": "temperature"},
            [
                (50, 50, "Temperature 38 °C"),
                (110, 200, "Temperature 37 °C"),
                (300, 300, "Temperature 39 °C"),
            ],
        ),
        (
            {"kind": Kind.OUTPUT},
            [
                (60, 60, "Urine 100 mL"),
                (120, 120, "Chest Tube Left 30 mL"),
                (120, 120, "Urine 50 mL"),
            ],
        ),
    ],
)
def test_values_and_their_two_times(store, wanted, expected):
    assert told(store, CHARTED, **wanted) == expected


def test_a_result_that_is_dated_at_its_draw_waits_unless_it_is_read_at_the_bedside(store):
    waits = {text: known - drawn for drawn, known, text in told(store, SILENT, kind=Kind.LAB)}
    assert waits == {
        "Finger-stick glucose 90 mg/dL": 0,
        "PEEP at blood gas 5 cmH2O": 0,
        "pH 7.2": 2 * 60,
        "Urea nitrogen 40 mg/dL": 6 * 60,
        "MPV 9 mg/dL": 24 * 60,
        "Sodium 120 mEq/L": 30,  # no later than its correction
        "Sodium 140 mEq/L": 30,
    }


def test_a_cell_of_codes_gives_its_diagnosis_once(store):
    events = store.record_of(store.stay(CHARTED))
    coded = {event.code: event.value for event in events if event.kind is Kind.DIAGNOSIS}
    assert coded == {"DIAGNOSIS//ICD//9//0389": 1, "DIAGNOSIS//ICD//10//J9600": 3}


def test_a_monitor_is_thinned_and_a_copied_value_shown_once(store):
    window = hindsight(store, CHARTED).course.windows[4]
    assert [event.value for event in window.events if event.concept == "heart_rate"] == [120, 135]


def test_millilitres_an_hour_are_no_dose(store, first_day):
    bedside, lines, readings = at_hour(store, PUMPED, 2)
    assert (
        "19 mL/hour on the pump, dose not recorded (charted 30 min ago"
        in lines["Infusions running"]
    )
    assert lines["Infusions stopped"].endswith("Propofol, last at 20 mcg/kg/min")
    assert "in 19 mL," in lines["Fluids charted"]  # the charted intake, and not the rate again
    assert bedside.vasopressor_dose() is None
    assert (readings["vasopressors"], readings["on_vasopressor"].value) == (None, 1)
    assert (first_day[PUMPED]["vasopressor"], first_day[PUMPED]["norepinephrine_rate_max"]) == (
        1,
        None,
    )


def test_a_rate_that_is_no_longer_charted_has_lapsed_and_not_stopped(store):
    bedside, lines, readings = at_hour(store, PUMPED, 8)
    assert lines["Infusions running"] == "not recorded"
    assert "Norepinephrine" not in lines["Infusions stopped"] + lines["Last doses"]
    assert "Norepinephrine 19 mL/hour" in lines["Infusions last charted, with no stop recorded"]
    assert (bedside.vasopressor_dose(), readings["on_vasopressor"]) == (None, None)
    course = hindsight(store, PUMPED).course
    shown = render_events(course.windows[15].events, course.patient.entered)
    assert shown.startswith("7:30 No rate charted for hours, and no stop")


def test_a_silent_hospital_says_nothing_where_another_says_none(store, first_day):
    features = ("vasopressor", "sedation", "suspected_infection")
    assert [first_day[SILENT][name] for name in features] == [None, None, None]
    assert [first_day[VENTILATED][name] for name in features] == [0, "none recorded", 0]
    assert first_day[VENTILATED]["sedative_doses"] is None  # eICU records no doses at all
    bedside, lines, _ = at_hour(store, SILENT, 2)
    assert (lines["Infusions running"], bedside.vasopressor_dose()) == ("not recorded", None)


def test_an_unnamed_order_may_be_any_drug(first_day):
    drugs = [medication.feature for medication in medications()]
    assert 0 in [first_day[PUMPED][name] for name in drugs]
    assert {first_day[CHARTED][name] for name in drugs} == {1, None}


def test_first_day_reads_limits_ventilation_and_planned_surgery(first_day):
    assert first_day[CHARTED]["platelets_min"] == pytest.approx(5, abs=0.01)
    assert first_day[CHARTED]["sofa_coagulation"] == 4
    support = ("invasive_ventilation", "high_flow_oxygen", "tracheostomy")
    assert [first_day[VENTILATED][name] for name in support] == [1, None, None]
    assert [first_day[n]["elective_surgery"] for n in (PUMPED, SILENT)] == [1, None]


def test_an_earlier_unit_stay_is_history_and_another_hospital_stay_is_not(store, first_day):
    known = hindsight(store, SECOND_UNIT)
    assert store.stay(FIRST_UNIT).leave == store.stay(SECOND_UNIT).enter
    assert len(known.course.windows) == 60  # the first unit's late exit does not cut it short
    everything = [*known.course.patient.history, *known.later_events]
    assert [event.value for event in everything if event.kind is Kind.LAB] == [2.5]
    assert not [e for e in everything if e.kind in (Kind.DIAGNOSIS, Kind.LISTED_PROBLEM)]
    row = first_day[SECOND_UNIT]
    assert (row["earlier_admissions"], row["charlson_comorbidity_index"]) == (None, None)


def test_the_care_plan_gives_way_to_later_settings_and_comfort_care_ends_the_windows(store):
    _, lines, readings = at_hour(store, VENTILATED, 2)
    assert lines["Breathing"].startswith("invasive ventilation")
    assert readings["gcs"] is None  # the sedation may be unrecorded
    assert at_hour(store, VENTILATED, 8)[1]["Breathing"].startswith("device not recorded")
    assert len(hindsight(store, VENTILATED).course.windows) == 1000 // 30


def test_one_stay_of_a_larger_download_with_one_table(tmp_path):
    raw = EicuTables().stay(1).lab(5, "sodium", 140).stay(2).lab(5, "sodium", 120)
    del raw.rows["patient"][1]
    found = raw.ingest(tmp_path).manifest.details
    assert found["rows"]["lab"]["dropped"] == {"patient has no usable ICU stay": 1}
    assert (found["stays"], found["source"]) == (1, "eICU-CRD")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda raw: raw.rows.pop("patient"), "no patient table"),
        (lambda raw: raw.rows["patient"][0].update(unitdischargeoffset=0), "no unit stay"),
        (lambda raw: raw.monitor("noon", heartrate=80), "observationoffset"),
    ],
)
def test_bad_tables_are_named(cli, tmp_path, change, message):
    raw = EicuTables().stay().monitor(5, heartrate=80)
    change(raw)
    assert (
        message in cli("ingest", raw.write(tmp_path / "raw"), "--out", tmp_path / "s", expect=2).err
    )


def test_the_demo_is_open_until_a_table_is_another(real_data, tmp_path):
    if not (demo := real_data / "eicu-crd-demo").is_dir():
        pytest.skip("needs the eICU demo")
    (raw := tmp_path / "raw").mkdir()
    for name in ("patient", "diagnosis"):
        shutil.copy(demo / f"{name}.csv.gz", raw)
    assert api.ingest(raw, out=tmp_path / "open").data["access"] == "open"
    stays = open_store(tmp_path / "open").stays
    assert (len(stays), len({stay.hospital for stay in stays})) == (2520 - 12, 186)

    other = EicuTables().stay(stays[0].stay_id).lab(5, "sodium", 140).write(tmp_path / "other")
    shutil.copy(other / "lab.csv", raw)
    assert api.ingest(raw, out=tmp_path / "restricted").data["access"] == "restricted"
