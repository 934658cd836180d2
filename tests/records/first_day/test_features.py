"""What goes into the features, on small invented records."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from icubench.records.first_day import catalogue, describe_features, extract, first_day_features
from icubench.records.store import open_store
from support.raw_tables import RawTables, at

HEART_RATE, CUFF, LINE, FIO2, DEVICE, MODE = 220045, 220179, 220050, 223835, 226732, 223849
EYES, VERBAL, MOTOR, WEIGHT, FOLEY = 220739, 223900, 223901, 226512, 226559
SODIUM, CREATININE, PLATELETS, SPECIMEN, PO2, LACTATE = 50983, 50912, 51265, 52033, 50821, 50813


def gas(raw, hour, po2, specimen="ART."):
    return raw.lab(SPECIMEN, hour, specimen).lab(PO2, hour, po2)


def infection(raw, *, culture, antibiotic, drug="Vancomycin", route="IV", platelets=80):
    raw.add(
        "microbiologyevents",
        micro_specimen_id=len(raw.rows["icustays"]),
        chartdate=at(culture).date(),
        charttime=at(culture),
        spec_type_desc="BLOOD CULTURE",
    )
    order = {"starttime": at(antibiotic), "stoptime": at(40), "drug_type": "MAIN"}
    return raw.add("prescriptions", drug=drug, route=route, **order).lab(PLATELETS, 1, platelets)


def summaries(raw):
    for hour, value in [(-7, 200), (-6, 90), (1, 0), (2, 60), (3, 9999), (24, 75), (24.1, 180)]:
        raw.chart(HEART_RATE, hour, value)
    raw.chart(CUFF, 1, 100).chart(LINE, 1, 120).chart(CUFF, 2, 140)
    raw.lab(SODIUM, 2, 140, stored=3, hadm_id=None).lab(SODIUM, 23.5, 120, stored=24.5)
    raw.lab(51301, 4, 10).lab(51256, 4, 80).lab(51003, 4, "<0.01")


def gases(raw):
    raw.chart(FIO2, 0, 0.5).chart(MODE, 0, "CMV/ASSIST").chart(DEVICE, 8, "Nasal cannula")
    gas(raw, 1, 90).lab(50818, 1, 40).lab(LACTATE, 1, 2)
    gas(raw, 2, 35, "VEN.").lab(LACTATE, 2, 6).lab(50820, 2, 7.31)
    gas(raw, 5, 40)  # the FiO2 is 5 hours old


def intubated(raw):
    raw.chart(EYES, 1, 1).chart(VERBAL, 1, "No Response-ETT", valuenum=1).chart(MOTOR, 1, 2)


def extubated(raw):
    intubated(raw)
    raw.chart(EYES, 5, 4).chart(VERBAL, 5, 4).chart(MOTOR, 5, 6).chart(EYES, 7, 3)


def oliguria(raw, hours):
    raw.chart(WEIGHT, 0, 80)
    for hour in range(1, 24):
        raw.output(FOLEY, hour, 20 if hour <= hours else 400)


def support(raw):
    raw.item(226499, "Hemodialysis Output", "Dialysis").chart(226499, 5, 2000)
    raw.procedure(225792, 1, 40).chart(WEIGHT, 0, 80)
    raw.infusion(221906, 1, 5, rate=8, rateuom="mcg/min")
    raw.infusion(222315, 1, 5, rate=0.04, rateuom="units/min")


def readmitted(raw):
    raw.diagnosis("4280", 9).stay(raw.ids["subject_id"], start=500).diagnosis("N186")


def irrigated(raw):
    raw.output(FOLEY, -1, 500).output(227488, 2, 1000).output(227489, 3, 1300)


CASES = {
    "nothing": lambda raw: raw,
    "summaries": summaries,
    "gases": gases,
    "intubated": intubated,
    "extubated": extubated,
    "support": support,
    "readmitted": readmitted,
    "irrigated": irrigated,
    "mask": lambda raw: raw.chart(MODE, 1, "CPAP/PSV").chart(DEVICE, 1, "Bipap mask "),
    "mg/hour": lambda raw: raw.infusion(221906, 1, 5, rate=1, rateuom="mg/hour"),
    "units of dopamine": lambda raw: raw.infusion(221662, 1, 5, rate=20, rateuom="units/hour"),
    "rise of 0.3": lambda raw: raw.lab(CREATININE, -30, 1.1).lab(CREATININE, 5, 1.4),
    "slow rise": lambda raw: raw.lab(CREATININE, -60, 1.1).lab(CREATININE, 5, 1.4),
    "tripled": lambda raw: raw.lab(CREATININE, -100, 0.7).lab(CREATININE, 5, 2.1),
    "oliguria 8 h": lambda raw: oliguria(raw, 8),
    "oliguria 14 h": lambda raw: oliguria(raw, 14),
    "sepsis": lambda raw: infection(raw, culture=-2, antibiotic=1),
    "ventilated sepsis": lambda raw: (
        gas(infection(raw, culture=-2, antibiotic=1, platelets=200), 3, 125)
        .chart(DEVICE, 2, "Endotracheal tube")
        .chart(FIO2, 2, 50)
    ),
    "culture on day 2": lambda raw: infection(raw, culture=25, antibiotic=20),
    "eye drops": lambda raw: infection(raw, culture=0, antibiotic=1, route="OU"),
    "no antibiotic": lambda raw: infection(raw, culture=0, antibiotic=1, drug="Heparin"),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    raw = RawTables()
    for subject, write in enumerate(CASES.values(), start=1):
        write(raw.stay(subject))
    raw.stay(99, hours=5, died=5).diagnosis("I509")
    return raw.ingest(tmp_path_factory.mktemp("cases"))


def by_case(store, **options):
    """The last stay of each case's patient."""
    rows = {row["subject_id"]: row for row in first_day_features(store, **options).to_pylist()}
    return dict(zip([*CASES, "died on day 1"], rows.values(), strict=True))


@pytest.fixture(scope="module")
def rows(store):
    return by_case(store)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("nothing", {"age": 60, "heart_rate_min": None, "vasopressor": 0, "kdigo_stage": None}),
        ("summaries", {"heart_rate_first": 90, "heart_rate_last": 75, "heart_rate_mean": 75}),
        ("summaries", {"heart_rate_min": 60, "heart_rate_max": 90}),
        ("summaries", {"sbp_first": 110, "sbp_mean": 125, "sodium_min": 140}),
        ("summaries", {"abs_neutrophils_max": 8, "troponin_t_undetectable": 1}),
        ("gases", {"abg_po2_min": 40, "abg_lactate_max": 2, "lactate_max": 6, "vbg_ph_min": 7.31}),
        ("gases", {"abg_pao2fio2ratio_min": 180, "abg_aado2_calc_max": 216.5}),
        ("gases", {"invasive_ventilation": 1, "sofa_respiration": 3}),
        ("mask", {"invasive_ventilation": 0, "noninvasive_ventilation": 1}),
        ("intubated", {"gcs_min": 15, "gcs_verbal_min": None, "gcs_motor_min": 2}),
        ("extubated", {"gcs_min": 13, "gcs_intubated_first": 1, "gcs_intubated_last": 0}),
        ("support", {"dialysis_active": 1, "invasive_ventilation": 1, "meld": 20}),
        ("support", {"norepinephrine_rate_max": 0.1, "vasopressin_rate_max": 2.4}),
        ("mg/hour", {"vasopressor": 1, "norepinephrine_rate_max": None, "sofa": 3}),
        ("units of dopamine", {"dopamine_rate_max": None, "sofa": 2}),
        ("irrigated", {"urineoutput": 300, "urine_hours": 3}),
        ("rise of 0.3", {"kdigo_stage": 1}),
        ("slow rise", {"kdigo_stage": 0}),
        ("tripled", {"kdigo_stage": 3, "creatinine_min": 2.1}),
        ("oliguria 8 h", {"kdigo_stage": 1, "kdigo_stage_creatinine": None}),
        ("oliguria 14 h", {"kdigo_stage": 2}),
        ("sepsis", {"sepsis3": 1}),
        ("ventilated sepsis", {"abg_pao2fio2ratio_min": 250, "sofa": 2, "sepsis3": 1}),
        ("culture on day 2", {"sepsis3": 0}),
        ("eye drops", {"sepsis3": 0}),
        ("no antibiotic", {"sepsis3": 0}),
        ("readmitted", {"congestive_heart_failure": 1, "renal_disease": 0}),
        ("readmitted", {"earlier_admissions": 1, "charlson_comorbidity_index": 3}),
        ("died on day 1", {"congestive_heart_failure": None, "charlson_comorbidity_index": None}),
    ],
)
def test_cases(rows, case, expected):
    assert {name: rows[case][name] for name in expected} == pytest.approx(expected)


def test_settings_restore_the_usual_conventions(store):
    rows = by_case(store, clock="charted", admission_codes=True, look_back_hours=7)
    assert rows["summaries"]["sodium_min"] == 120
    assert rows["summaries"]["heart_rate_max"] == 200
    assert rows["readmitted"]["renal_disease"] == 1
    assert rows["intubated"]["sofa_cns"] == rows["ventilated sepsis"]["sofa_respiration"] == 0
    assert rows["readmitted"]["congestive_heart_failure"] == 0


def test_what_a_source_never_records_is_unknown_rather_than_absent(tmp_path):
    store = RawTables().stay().chart(HEART_RATE, 1, 80).ingest(tmp_path)
    (row,) = first_day_features(store).to_pylist()
    assert [row[name] for name in ("vasopressor", "dialysis_active", "sepsis3")] == [None] * 3


def test_batches_and_a_choice_of_stays_change_no_row(store, monkeypatch):
    whole = first_day_features(store).to_pylist()
    monkeypatch.setattr(extract, "_STAYS_A_BATCH", 4)
    wanted = [row["stay_id"] for row in whole[1::2]]
    assert first_day_features(store, stay_ids=wanted).to_pylist() == whole[1::2]
    assert first_day_features(store, stay_ids=[]).num_rows == 0


def test_a_prompt_gives_units_and_only_what_was_measured(rows):
    text = describe_features(rows["summaries"])
    assert "Heart rate (/min): 90 → 75 (60 to 90, 75)\n" in text
    assert "Sodium (mEq/L): 140\n" in text
    assert "Creatinine" not in text
    assert str(rows["summaries"]["stay_id"]) not in text


def test_a_prompt_gives_gcs_by_component(rows):
    neurology = describe_features(rows["intubated"]).split("## Neurology\n")[1].split("\n##")[0]
    assert neurology.splitlines() == ["GCS eyes: 1", "GCS verbal: intubated", "GCS motor: 2"]
    assert "(intubated → not intubated); otherwise 4" in describe_features(rows["extubated"])


def test_a_prompt_tells_an_unknown_history_from_a_clean_one(rows):
    assert "history unknown" in describe_features(rows["died on day 1"])
    assert "coded in earlier admissions\nHeart failure\n" in describe_features(rows["readmitted"])
    clean = describe_features(rows["readmitted"] | {"congestive_heart_failure": 0})
    assert "None of the Charlson conditions" in clean


def test_a_sources_words_cannot_pose_as_a_heading_and_a_great_age_is_hidden():
    text = describe_features({"age": 91, "service": "B\n## Scores"})
    assert "\nAge: 90+ years\nAdmitting service: B ## Scores\n" in text


def test_the_command_writes_every_stay_with_types_and_units(cli, simulated_store, tmp_path):
    out = tmp_path / "features.parquet"
    result = cli("supmimic", "features", simulated_store, "--out", out, "--json").json
    table = pq.read_table(out)
    names = [feature.name for feature in catalogue()]
    assert len(set(names)) == result["features"] >= 448
    assert table.column_names == ["subject_id", "hadm_id", "stay_id", *names]
    assert table.num_rows == len(open_store(simulated_store).stays)
    assert table.field("sodium_min").metadata[b"unit"] == b"mEq/L"
    assert table.field("sofa").metadata[b"type"] == b"ordinal"
    origin = json.loads(table.schema.metadata[b"icubench.first_day"])
    assert (origin["format_version"], origin["access"]) == (1, "simulated")
    assert result["features_file"] == str(out)
    assert 1 in table["cxr_edema"].to_pylist()

    again = cli("supmimic", "features", simulated_store, "--out", out, "--admission-codes")
    assert "also SUP-MIMIC's answers" in " ".join((again.out + again.err).split())


def test_the_command_refuses_bad_options_and_spares_other_files(cli, store, tmp_path):
    def refusal(out, *options):
        return cli("supmimic", "features", store.folder, "--out", out, *options, expect=2).err

    (mine := tmp_path / "mine.parquet").write_text("mine")
    assert "holds something else" in refusal(mine)
    assert mine.read_text() == "mine"
    newer = pa.schema([("stay_id", "int64")], {"icubench.first_day": '{"format_version": 2}'})
    pq.write_table(newer.empty_table(), tmp_path / "newer.parquet")
    assert "format version 2" in refusal(tmp_path / "newer.parquet")
    assert "Cannot write" in refusal(mine / "features.parquet")
    assert ".parquet" in refusal(tmp_path / "features.csv")
    assert "part of the store" in refusal(store.folder / "data" / "features.parquet")
    assert "0 to 168" in refusal(tmp_path / "new.parquet", "--look-back-hours", "500")
