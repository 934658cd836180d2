"""CLIF, on invented tables made to its data dictionary."""

import hashlib

import pandas
import pytest

from icubench import api
from icubench.realicu.bedside.admission import admission_summary
from icubench.realicu.bedside.text import state_lines
from icubench.realicu.bedside.tracker import Bedside
from icubench.realicu.dataset.folder import open_benchmark
from icubench.records.events import Relevance
from icubench.records.first_day import first_day_features
from icubench.records.render import describe
from icubench.records.store import open_store
from support.clif_tables import ENTRY, ClifTables, at

NAMED = int(hashlib.sha256(b"P-x").hexdigest()[:13], 16)


def hospital():
    clif = ClifTables().admit(end=200, admission_type_category="osh")
    clif.add("patient", sex_category="Female", race_category="Asian", death_dttm=None)
    clif.move(-3, 0, "ed").move(0, 20, location_type="medical_icu", hospital_id="North")
    clif.move(20.5, 150).move(150, 150.25, "ward").move(150.25, None).move(170, 200, "ward")
    clif.vital("map", 1, 58, vital_name="Arterial Line MAP").vital("map", 2, 801)
    clif.vital("map", 3, 61, vital_name="Mean Arterial Pressure").vital("weight_kg", 0, 80)
    clif.lab("calcium_ionized", 1, 4.4, "mg/dL", 1.5).lab("calcium_ionized", 2, 1.2, "mmol/L")
    clif.lab("troponin_t", 3, "<10", "ng/L", 4, lab_value_numeric=10)
    clif.lab("creatinine", 4, 150, "µmol/L", 5).lab("wbc", 5, 12, "10*3/µL\t", 6)
    clif.lab("sodium", 6, 20, "mmol/L", 7, lab_specimen_category="urine")
    clif.lab("ph_arterial", 7, 7.4).lab("ph_venous", 7, 7.3).lab("inr", 8, "see comment")
    clif.score("gcs_verbal", 1, 0).score("gcs_motor", 1, 4).score("gcs_total", 1, 15)
    clif.score("gcs_total", 2, 9).score("RASS", 3, -4)
    support = {"device_category": "IMV", "fio2_set": 0.4, "peep_set": 500}
    clif.add("respiratory_support", recorded_dttm=1, **support)
    clif.drug("norepinephrine", 1, "start", 0.1).drug("norepinephrine", 2, "verify", 0.1)
    clif.drug("norepinephrine", 3, "stop", 0).drug("norepinephrine", 3, "going", 0.2)
    clif.drug("norepinephrine", 4, "going", None).drug("norepinephrine", 5, "start", 0.3, order="B")
    clif.drug("norepinephrine", 6, "stop", 0).drug("norepinephrine", 7, "stop", 0.3, order="B")
    clif.drug("vasopressin", 1, "start", 6, "ml/hr", order="V")
    clif.drug("vasopressin", 2, "other", 9, "ml/hr", order="V")
    for order in "AB":
        clif.drug("sodium chloride", 190, "start", 50, "mL/hr", order, med_name="NaCl 0.9%")
    clif.drug("cefepime", 2, "given", 2, "grams").drug("cefepime", 9, "not_given", 2, "grams")
    for hour, name, is_intake in [(1, "Foley", 0), (2, "Bladder irrigant", 1), (3, "NS", 1)]:
        clif.add(
            "intake_output", intake_dttm=hour, fluid_name=name, amount=90, in_out_flag=is_intake
        )
    for hour in (1, 1.5, 4):
        clif.add(
            "crrt_therapy", recorded_dttm=hour, crrt_mode_category="cvvh", ultrafiltration_out=100
        )
    clif.add("ecmo_mcs", recorded_dttm=1, mcs_group="ecmo", flow=4.5)
    clif.add("code_status", start_dttm=160, code_status_category="AND")
    specimen = {"collect_dttm": 1, "result_dttm": 50, "fluid_category": "blood"}
    clif.add("microbiology_culture", **specimen, organism_category="escherichia_coli")
    clif.add("microbiology_nonculture", **specimen, organism_category="cmv", result_name="absent")
    undated = specimen | {"result_dttm": 1, "organism_category": "candida"}
    clif.add("microbiology_culture", **undated)
    clif.add("microbiology_nonculture", **undated, result_name="seen")
    code = {"diagnosis_code": "a41.9", "diagnosis_code_format": "ICD10CM", "diagnosis_primary": 1}
    clif.add("hospital_diagnosis", **code)

    # The registry's date of death, 05:00 UTC, lies seven hours before the ICU exit.
    clif.admit("P-x", "H-x", end=25, outcome="Expired").move(0, 24)
    clif.add("patient", sex_category="Male", death_dttm=16 + 40 / 60)
    clif.admit("3", "30", end=25, outcome="Expired").move(0, 24).add("patient", death_dttm=22)
    clif.lab("creatinine", 1, 2, reported=1).lab("glucose_fingerstick", 2, 90).lab("esr", 3, 40)
    return clif.admit("3", "31", start=25, end=40).move(25, 40)  # as an organ donor


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return hospital().ingest(tmp_path_factory.mktemp("clif"))


def found(store, *prefixes, subject=1):
    """Each event's hour and wording."""
    events = (event for event in store.events(subject) if event.code.startswith(prefixes))
    return [((event.time - ENTRY).total_seconds() / 3600, describe(event)) for event in events]


def test_stays_are_runs_of_icu_rows_that_end_at_death(store):
    stays = {(s.subject_id, s.enter, s.leave, s.died_in_icu, s.sex) for s in store.stays}
    assert stays == {
        (1, at(0), at(150), False, "F"),
        (1, at(150.25), at(170), False, "F"),
        (NAMED, at(0), at(24), True, "M"),
        (3, at(0), at(22), True, None),
    }
    assert (store.stay(1001).care_unit, store.stay(1001).hospital) == ("medical ICU", "North")
    assert store.stay(1002).enter == at(150.25)
    assert found(store, "MEDS_DEATH", subject=NAMED) == [(24, "Death")]


def test_results_reach_their_concepts_units_or_keep_their_own(store):
    assert found(store, "LAB") == [
        (1, "Ionised calcium 1.1 mmol/L"),
        (2, "Ionised calcium 1.2 mmol/L"),
        (3, "Troponin T: <0.01"),
        (4, "creatinine 150 µmol/L"),
        (5, "White cells 12 K/uL"),
        (6, "sodium (urine) 20 mmol/L"),
        (7, "pH 7.4"),
        (7, "pH 7.3"),
    ]
    labs = [event for event in store.events(1) if event.code.startswith("LAB")]
    assert [event.available for event in labs[:2]] == [at(1.5), at(4)]
    assert (labs[3].concept, labs[5].concept) == (None, None)
    assert [event.specimen_type for event in labs[-2:]] == ["arterial", "venous"]
    assert labs[-1].specimen_id != labs[-2].specimen_id


def test_the_bedside_chart_reads_as_it_was_meant(store):
    assert set(found(store, "CHART", "OUTPUT")) - set(found(store, "CHART//crrt")) == {
        (0, "Weight 80 kg"),
        (1, "Mean BP (line) 58 mmHg"),
        (3, "Mean BP 61 mmHg"),
        (1, "GCS motor 4"),
        (1, "GCS verbal: No Response-ETT"),
        (2, "GCS total 9"),
        (3, "RASS -4"),
        (1, "Oxygen device: Endotracheal tube"),
        (1, "FiO2 40%"),
        (1, "Urine 90 mL"),
        (2, "Bladder irrigant in 90 mL"),
        (1, "Ultrafiltrate output 100 mL"),
        (1.5, "Ultrafiltrate output 50 mL"),
        (4, "Ultrafiltrate output 100 mL"),
        (1, "ECMO flow 4.5 L/min"),
        (160, "Code status: AND"),
    }
    [decision] = [event for event in store.events(1) if event.concept == "code_status"]
    assert decision.relevance is Relevance.END_OF_LIFE


def test_every_infusion_ends_and_only_doses_given_count(store):
    def steps(name):
        return [
            (event.time, event.kind.removeprefix("infusion_"), event.value)
            for event in store.events(1)
            if event.name == name
        ]

    assert steps("Norepinephrine") == [
        (at(1), "start", pytest.approx(0.1)),
        (at(3), "change", pytest.approx(0.2)),
        (at(5), "end", None),  # the next order takes over, though this one's stop comes later
        (at(5), "start", pytest.approx(0.3)),
        (at(7), "end", None),
    ]
    assert steps("Vasopressin") == [(at(1), "start", 6), (at(97), "end", None)]
    assert steps("NaCl 0.9%") == [(at(190), "start", 50)] * 2 + [(at(200), "end", None)] * 2
    assert found(store, "BOLUS") == [(2, "Cefepime 2 grams")]


def test_results_of_cultures_and_codes_happen_when_they_exist(store):
    assert found(store, "CULTURE", "DIAGNOSIS//ICD//10//A419") == [
        (1, "blood"),
        (50, "culture: escherichia coli"),
        (50, "PCR or antigen test: cmv absent"),
        (200, "ICD-10 A41.9"),
    ]


def test_a_result_that_is_undated_or_dated_at_its_draw_waits(store):
    known = [event.available for event in store.events(3) if event.code.startswith("LAB")]
    assert known == [at(1 + 6), at(2), at(3 + 24)]


def test_a_pump_rate_is_no_dose_and_what_clif_lacks_is_unknown(store):
    first, died = first_day_features(store, stay_ids=[1001, 3001]).to_pylist()
    assert (first["vasopressor"], first["vasopressin_rate_max"]) == (1, None)
    assert (first["norepinephrine_rate_max"], first["invasive_ventilation"]) == (0.3, 1)
    assert (first["dialysis_active"], died["dialysis_active"]) == (1, None)
    assert first["transfusions"] is None


def test_the_bedside_shows_a_pump_rate_as_such_and_no_balance(store, tmp_path):
    api.realicu_build(store.folder, out=tmp_path / "bench", stays="1001")
    course = open_benchmark(tmp_path / "bench").course(1001)
    bedside = Bedside(course.patient)
    for window in course.windows[:4]:
        bedside.observe(window)
    lines = state_lines(bedside.state(window))
    assert "Vasopressin 6 mL/hour on the pump, dose not recorded" in lines["Infusions running"]
    assert lines["Fluids charted"].endswith("so the balance is unknown")


def test_csv_in_local_time_gives_the_same_store(store, tmp_path):
    """As R writes it: `NA` in gaps, and offsets that change with summer time."""
    for name, table in hospital().tables():
        frame = table.to_pandas()
        for column in frame.select_dtypes("datetimetz"):
            zones = [
                "-06:00" if time < pandas.Timestamp(at(2), tz="UTC") else "-05:00"
                for time in frame[column]
            ]
            frame[column] = [
                str(t.tz_convert(zone)) for t, zone in zip(frame[column], zones, strict=True)
            ]
        frame.rename(columns=str.upper).to_csv(tmp_path / f"{name}.csv", na_rep="NA", sep=";")
    api.ingest(tmp_path, out=tmp_path / "store")
    again = open_store(tmp_path / "store")
    assert again.stays == store.stays
    assert again.events(1) == store.events(1)


def test_two_tables_are_enough_and_the_rest_is_unknown(tmp_path):
    store = ClifTables().admit().move(0, 30).ingest(tmp_path)
    assert any("no labs table" in note for note in store.manifest.details["notes"])
    [day] = first_day_features(store).to_pylist()
    assert (day["vasopressor"], day["sedation"], day["invasive_ventilation"]) == (None, None, None)
    api.realicu_build(store.folder, out=tmp_path / "bench", stays="1001")
    summary = admission_summary(open_benchmark(tmp_path / "bench").course(1001).patient)
    assert "Record: this hospital's infusions are not recorded" in summary


@pytest.mark.parametrize(
    ("clif", "message"),
    [
        (ClifTables().admit(), "no clif_adt"),
        (ClifTables().admit().move(0, 9, "ward"), "no ICU stay"),
        (ClifTables().admit().move(0, 9).admit("2"), "to two patients"),
        (ClifTables().admit().move(0, 9).admit("01", "11"), "read as one number"),
        (ClifTables().admit().move(0, 9).add("vitals", recorded_dttm=1), "no column 'vital_value'"),
    ],
)
def test_tables_that_cannot_be_read_safely_are_refused(cli, tmp_path, clif, message):
    source = clif.write(tmp_path / "clif")
    assert message in cli("ingest", source, "--out", tmp_path / "store", expect=2).err
