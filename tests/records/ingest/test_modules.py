"""The emergency, note, ECG, echo and X-ray modules, on files made to their documented schemas."""

import shutil
from pathlib import Path

import pandas
import pytest

from icubench import api
from icubench.core.manifest import Access
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.hindsight import read_hindsight
from icubench.records.events import Kind
from icubench.records.ingest.readers import open_source
from icubench.records.store import open_store
from support.raw_tables import RawTables, at

VITALS = dict.fromkeys(["temperature", "heartrate", "resprate", "o2sat", "sbp", "dbp", "pain"])
VISIT = {"subject_id": 1, "stay_id": 900}
REPORT = """EXAMINATION:  CHEST (PORTABLE AP)

INDICATION:  ___ year old woman, "?pneumonia"

FINDINGS:

New opacity at the
left base since ___.

IMPRESSION:

Pneumonia.
"""


def note(text, hour, stored, hadm_id=201, note_type="RR"):
    times = {"charttime": at(hour), "storetime": at(stored)}
    return {"subject_id": 1, "hadm_id": hadm_id, "note_type": note_type, "text": text} | times


def film(study_id, time):
    return {"subject_id": 1, "study_id": study_id, "StudyDate": 21500315, "StudyTime": time}


# The first admission has its ICU stay in hours 0-48 and ends at 72; the second begins at 500.
FILES = {
    "ed/edstays.csv.gz": [VISIT | {"hadm_id": 201, "intime": at(-6)}],
    "ed/triage.csv.gz": [
        VISIT | VITALS | {"temperature": 102.2, "heartrate": 1109, "sbp": 82}
        | {"acuity": 2, "chiefcomplaint": "Fever, ___"},
        VISIT | VITALS | {"stay_id": 901, "sbp": 120},
    ],
    "ed/vitalsign.csv.gz": [
        VISIT | VITALS | {"charttime": at(-5), "temperature": 38.5, "rhythm": "Sinus"},
        VISIT | VITALS | {"charttime": at(-4)},
    ],
    "ed/medrecon.csv.gz": [
        VISIT | {"charttime": at(-5.5), "name": "warfarin", "etc_rn": group} for group in (1, 2)
    ],
    "ed/pyxis.csv.gz": [
        VISIT | {"charttime": at(-3), "name": "CefePIME", "gsn_rn": group} for group in (1, 2)
    ],
    "note/radiology.csv.gz": [
        note(REPORT, 16.25, 19),
        note("IMPRESSION: Line in place.\nNOTIFICATION: by phone", 30, None),
        note("Biopsy performed.", 31, 32),
        note("HISTORY:\n\nCough.\nCHEST, TWO VIEWS:  Clear\nlungs.\n\nIMPRESSION: Normal.", 33, 34),
        note("INDICATION: Fall. COMPARISON: None.\n\nCONCLUSION:\n\n1. No fracture.", 35, 36),
        note("HISTORY: Fall.\nNo bleed.", 37, 38),
        note("FINDINGS: See impression.\n\nIMPRESSION: Ileus.", 39, 40),
        note("FINDINGS: No ascites.\nIMPRESSION: Normal.\nADDENDUM: A trace.", 41, 42),
        note("FINDINGS: No filling defect.", 43, 44),
        note("FINDINGS: As before.\n\nIMPRESSION: On review, an embolus.", 43, 47, note_type="AR"),
        note(" ___ ", 45, 46),
    ],
    "note/discharge.csv.gz": [
        note("Allergies:\n \nCodeine ___\n", 64, 66, note_type="DS"),
        note("Addendum", 64, 65, note_type="AD"),
        note("Second summary", 560, 700, hadm_id=202, note_type="DS"),
    ],
    "ecg/machine_measurements.csv": [
        {"subject_id": 1, "study_id": 1, "ecg_time": at(2), "report_0": "Atrial fibrillation"}
        | {"report_1": None, "report_2": "Low voltage", "rr_interval": 500}
        | {"qrs_onset": 200, "qrs_end": 290, "t_end": 29999}
    ],
    "echo/echo-study-list.csv": [{"subject_id": 1, "study_id": 2, "study_datetime": at(5)}],
    "echo/structured-measurement.csv.gz": [
        {"subject_id": 1, "measurement_datetime": at(5), "measurement": name, "result": result}
        for name, result in (("lvef", "35"), ("mitral_regurg", "Mild"), ("tapse", None))
    ],
    "cxr/mimic-cxr-2.0.0-metadata.csv.gz": [film(7, 1512.5), film(7, 1530.1), film(8, 213000.0)],
    "cxr/mimic-cxr-2.0.0-chexpert.csv.gz": [
        {"subject_id": 1, "study_id": 7, "Pleural Effusion": -1, "Pneumothorax": 0},
        {"subject_id": 1, "study_id": 8, "Pleural Effusion": 1},
    ],
}  # fmt: skip


def write_modules(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        pandas.DataFrame(FILES[name]).to_csv(folder / name, index=False)
    return folder


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modules")
    write_modules(RawTables().stay().stay(start=500).write(folder / "raw"), FILES)
    api.ingest(folder / "raw", out=folder / "store")
    return open_store(folder / "store")


def found(store, prefix):
    return [
        (e.name, e.text if e.value is None else e.value, e.time, e.available)
        for e in store.events(1)
        if e.code.startswith(prefix)
    ]


def dropped(store, table):
    return store.manifest.details["rows"][table]["dropped"]


def test_emergency_vitals_are_concepts_in_celsius_outside_any_icu_stay(store):
    assert {(name, value, time) for name, value, time, _ in found(store, "ED//")} == {
        ("Temperature", 39, at(-6)),
        ("Systolic BP", 82, at(-6)),
        ("Chief complaint", "Fever,", at(-6)),
        ("Triage acuity (1 is most urgent)", 2, at(-6)),
        ("Temperature", 38.5, at(-5)),
        ("Rhythm", "Sinus", at(-5)),
    }
    [sbp] = [event for event in store.events(1) if event.concept == "sbp"]
    assert (sbp.unit, sbp.hadm_id, sbp.stay_id) == ("mmHg", 201, None)
    assert dropped(store, "triage") == {"a value out of bounds (the rest is kept)": 1, "no time": 1}
    assert dropped(store, "vitalsign") == {"no value": 1}


def test_a_drug_listed_under_two_classes_is_one_event(store):
    drugs = {Kind.HOME_MEDICATION, Kind.ADMINISTRATION}
    assert [(e.kind, e.name) for e in store.events(1) if e.kind in drugs] == [
        (Kind.HOME_MEDICATION, "warfarin"),
        (Kind.ADMINISTRATION, "CefePIME"),
    ]


def test_radiology_gives_its_findings_once_signed(store):
    assert [row[1:] for row in found(store, "RADIOLOGY")] == [
        ("CHEST (PORTABLE AP): New opacity at the left base since .", at(16.25), at(19)),
        ("Line in place.", at(30), at(54)),
        ("Biopsy performed.", at(31), at(32)),
        ("CHEST, TWO VIEWS: Clear lungs. IMPRESSION: Normal.", at(33), at(34)),
        ("1. No fracture.", at(35), at(36)),
        ("HISTORY: Fall. No bleed.", at(37), at(38)),
        ("FINDINGS: See impression. IMPRESSION: Ileus.", at(39), at(40)),
        ("No ascites. ADDENDUM: A trace.", at(41), at(42)),
        ("No filling defect.", at(43), at(44)),
        ("FINDINGS: As before. IMPRESSION: On review, an embolus.", at(47), at(47)),
    ]
    assert dropped(store, "radiology") == {"no value": 1}


def test_xray_labels_wait_for_their_report(store):
    first, second = at(16 + 15 / 60 + 12 / 3600), at(37.5)
    assert set(found(store, "CXR//")) == {
        ("Chest X-ray", "done", first, first),
        ("Chest X-ray: Pleural Effusion", -1, first, at(19)),
        ("Chest X-ray: Pneumothorax", 0, first, at(19)),
        ("Chest X-ray", "done", second, second),
        ("Chest X-ray: Pleural Effusion", 1, second, at(61.5)),
    }


def test_an_ecg_waits_two_hours_and_an_echo_a_day(store):
    reading = "Atrial fibrillation; Low voltage; rate 120/min; QRS 90 ms"
    assert found(store, "ECG") == [("ECG (machine reading)", reading, at(2), at(4))]
    assert set(found(store, "ECHO//")) == {
        ("Echocardiogram", "done", at(5), at(5)),
        ("Echo: lvef", 35, at(5), at(29)),
        ("Echo: mitral regurg", "Mild", at(5), at(29)),
    }


def test_discharge_summary_is_dated_a_day_after_discharge(store):
    assert [row[1:] for row in found(store, "DISCHARGE_SUMMARY")] == [
        ("Allergies:\nCodeine\nAddendum", at(96), at(96)),
        ("Second summary", at(596), at(700)),
    ]


@pytest.mark.parametrize("clock", ["available", "charted"])
def test_systems_see_earlier_summaries_and_labellers_this_one(store, tmp_path, clock):
    api.realicu_build(store.folder, out=tmp_path / "bench", stays="302", clock=clock)
    bench = open_benchmark(tmp_path / "bench")
    course = repr(bench.course(302))
    assert "Codeine" in course
    assert "Second summary" not in course
    assert read_hindsight(bench, 302).discharge_summary == "Second summary"


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("ed/triage.csv.gz", "triage"),
        ("cxr/mimic-cxr-2.0.0-chexpert.csv.gz", "mimic_cxr_2_0_0_chexpert"),
    ],
)
def test_a_table_without_the_one_that_dates_it_is_counted_out(tmp_path, name, table):
    raw = write_modules(RawTables().stay().write(tmp_path / "raw"), [name])
    result = api.ingest(raw, out=tmp_path / "store")
    assert result.data["rows"][table]["dropped"] == {"no time": 2}
    assert any("MIMIC-IV-Note" in note for note in result.notes)


def test_the_simulated_modules_are_all_read(simulated_store):
    manifest = open_store(simulated_store).manifest
    assert manifest.access is Access.SIMULATED
    for name in FILES:
        table = Path(name).name.partition(".csv")[0].replace("-", "_").replace(".", "_")
        assert manifest.details["rows"][table]["kept"] > 0


def test_other_notes_among_simulated_tables_make_the_store_restricted(simulated_source, tmp_path):
    raw = write_modules(
        shutil.copytree(simulated_source, tmp_path / "raw"), ["note/radiology.csv.gz"]
    )
    assert api.ingest(raw, out=tmp_path / "store").data["access"] == "restricted"


def test_the_open_emergency_demo_beside_the_open_demo_is_open(real_data, tmp_path):
    def access():
        return open_source(tmp_path, dictionary=None, mapping=None).access

    (tmp_path / "mimic").symlink_to(real_data / "mimic-iv-demo")
    shutil.copytree(real_data / "mimic-iv-ed-demo" / "ed", tmp_path / "ed")
    assert access() is Access.OPEN
    (tmp_path / "ed").chmod(0o700)
    (tmp_path / "ed" / "triage.csv.gz").unlink()
    write_modules(tmp_path, ["ed/triage.csv.gz"])
    assert access() is Access.RESTRICTED
