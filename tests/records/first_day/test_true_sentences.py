"""A first-day text says nothing that the record does not show. Every patient is invented."""

import pytest

from icubench.records.first_day import describe_features, first_day_features
from support.raw_tables import RawTables, at

DEVICE, MODE, HAMILTON, FIO2, MASK, TUBE = 226732, 223849, 229314, 223835, 225794, 225792
EYES, VERBAL, MOTOR, WEIGHT, FOLEY = 220739, 223900, 223901, 226512, 226559
IRRIGANT_IN, IRRIGANT_OUT, CREATININE, PLATELETS = 227488, 227489, 50912, 51265
PROPOFOL, FENTANYL, LORAZEPAM, ROCURONIUM, ANGIOTENSIN = 222168, 221744, 221385, 229233, 229709
RED_CELLS, THEATRE_PLASMA, PHERESIS = 225168, 226367, 227532
VOID, NOREPINEPHRINE = 226560, 221906
INPUTS = {
    PROPOFOL: "Propofol", FENTANYL: "Fentanyl", LORAZEPAM: "Lorazepam (Ativan)",
    ROCURONIUM: "Rocuronium", ANGIOTENSIN: "Angiotensin II (Giapreza)",
    RED_CELLS: "Packed Red Blood Cells", THEATRE_PLASMA: "OR FFP Intake",
    PHERESIS: "Plasma Pheresis",
}  # fmt: skip


def prescribed(raw, drug, route="IV"):
    order = {"starttime": at(1), "stoptime": at(40), "drug_type": "MAIN", "route": route}
    return raw.add("prescriptions", drug=drug, **order)


def treated(raw, drug, specimen, hour=2):
    """An antibiotic, a specimen and a SOFA of 2."""
    times = {"chartdate": at(hour).date(), "charttime": at(hour)}
    number = raw.ids["stay_id"]
    raw.add("microbiologyevents", micro_specimen_id=number, spec_type_desc=specimen, **times)
    return prescribed(raw, drug).lab(PLATELETS, 1, 80)


def admitted(raw, admission_type, service=None):
    raw.rows["admissions"][-1]["admission_type"] = admission_type
    return raw.add("services", transfertime=at(-4), curr_service=service) if service else raw


def urine(raw, hours, usual, low=0, low_hours=()):
    for hour in range(1, hours + 1):
        raw.output(FOLEY, hour, low if hour in low_hours else usual)
    return raw.chart(WEIGHT, 0, 80)


def voids(raw, by_hour):
    for hour, volume in by_hour.items():
        raw.output(VOID, hour, volume)
    return raw.chart(WEIGHT, 0, 80)


def gas(raw, fio2, po2, pco2):
    return raw.chart(FIO2, 1, fio2).lab(52033, 2, "ART.").lab(50821, 2, po2).lab(50818, 2, pco2)


def gcs(raw, hour, eyes, verbal, motor):
    raw.chart(EYES, hour, eyes).chart(MOTOR, hour, motor)
    return raw.chart(VERBAL, hour, verbal or "No Response-ETT", valuenum=verbal or 1)


def earlier(raw, code, version=10):
    return raw.diagnosis(code, version).stay(raw.ids["subject_id"], start=500)


def masked(raw):
    return raw.chart(DEVICE, 1, "Bipap mask ")


NONINVASIVE = {"invasive_ventilation": 0, "noninvasive_ventilation": 1}
METASTATIC = {"metastatic_solid_tumor": 1, "charlson_comorbidity_index": 8}

# Each case has a record, then the features that it must give, and the lines of its text. A line
# that begins with "not " gives words that the text must lack.
CASES = {
    "a mask, its procedure, and a mode five minutes later": (
        lambda raw: masked(raw).procedure(MASK, 1, 6).chart(MODE, 1 + 5 / 60, "CPAP/PSV"),
        NONINVASIVE,
        "Non-invasive ventilation: yes",
    ),
    "a mask, and a mode hours later": (
        lambda raw: masked(raw).chart(MODE, 5, "CPAP/PSV"),
        NONINVASIVE,
    ),
    "a mode before the mask's procedure begins": (
        lambda raw: raw.chart(MODE, 0.1, "CPAP/PSV").procedure(MASK, 1, 30),
        NONINVASIVE,
    ),
    "a controlled mode during the mask's procedure": (
        lambda raw: raw.procedure(MASK, 1, 9).chart(MODE, 5, "PCV+"),
        NONINVASIVE,
    ),
    "a mask that fails": (
        lambda raw: masked(raw).procedure(TUBE, 2, 40).chart(MODE, 2.1, "CPAP/PSV"),
        {"invasive_ventilation": 1, "noninvasive_ventilation": 1},
    ),
    "spontaneous breaths through a tracheostomy": (
        lambda raw: raw.chart(DEVICE, 1, "Tracheostomy tube").chart(HAMILTON, 2, "SPONT"),
        {"invasive_ventilation": 1},
    ),
    "a mask on record as a procedure alone": (
        lambda raw: raw.chart(DEVICE, 1, "Nasal cannula").procedure(MASK, 3, 5),
        NONINVASIVE,
    ),
    "hypoxaemia on a mask": (
        lambda raw: masked(raw).chart(FIO2, 1, 100).lab(52033, 2, "ART.").lab(50821, 2, 80),
        {"sofa_respiration": 4},
    ),
    "a gas drawn on a mask before it was charted": (
        lambda raw: (
            masked(raw).procedure(MASK, 0.2, 9).chart(FIO2, 0.3, 100)
        ).lab(52033, 0.5, "ART.").lab(50821, 0.5, 80),
        {"sofa_respiration": 4},
    ),
    "a pO2 that its FiO2 cannot give": (
        lambda raw: raw.chart(FIO2, 1, 40).lab(52033, 2, "ART.").lab(50821, 2, 470),
        {"abg_po2_max": 470, "abg_pao2fio2ratio_max": None},
    ),
    "a pO2 that its FiO2 cannot give beside that pCO2": (
        lambda raw: gas(raw, 50, 335, 40),
        {"abg_pao2fio2ratio_max": None},
        "not Alveolar-arterial gradient",
    ),
    "healthy lungs on room air": (
        lambda raw: gas(raw, 21, 104, 40),
        {"abg_pao2fio2ratio_max": 104 / 0.21},
        "not Alveolar-arterial gradient",
    ),
    "one small void among ample ones": (
        lambda raw: voids(raw, {1: 400, 5: 400, 9: 400, 13: 400, 20: 150}),
        {"kdigo_stage_urine": None, "sofa_renal": 0},
    ),
    "three small voids in a day": (
        lambda raw: voids(raw, {5: 150, 12: 100, 21: 150}),
        {"urineoutput": 400, "kdigo_stage": None, "sofa_renal": None},
    ),
    "a dry catheter, read once a shift": (
        lambda raw: urine(raw, 1, 0).output(FOLEY, 8, 0).output(FOLEY, 15, 0).output(FOLEY, 22, 0),
        {"kdigo_stage_urine": 3, "sofa_renal": 4},
    ),
    "three large voids": (
        lambda raw: voids(raw, {5: 600, 12: 700, 21: 800}),
        {"kdigo_stage_urine": 0},
    ),
    "a pump set to the edge of a band": (
        lambda raw: raw.infusion(NOREPINEPHRINE, 1, 9, rate=0.1002),
        {"sofa_cardiovascular": 3},
    ),
    "creatinine between two dialyses": (
        lambda raw: earlier(raw, "N186").lab(CREATININE, 501, 6.6).lab(CREATININE, 509, 7.2),
        {"creatinine_max": 7.2, "kdigo_stage": None},
    ),
    "six hours of oliguria": (
        lambda raw: urine(raw, 24, 200, 30, range(9, 15)),
        {"kdigo_stage": 1},
    ),
    "the first six hours": (lambda raw: urine(raw, 24, 200, 30, range(7)), {"kdigo_stage": 1}),
    "five hours of oliguria": (
        lambda raw: urine(raw, 24, 200, 30, range(9, 14)),
        {"kdigo_stage": 0},
    ),
    "twelve hours of anuria": (
        lambda raw: urine(raw, 24, 200, 0, range(5, 17)),
        {"kdigo_stage": 3},
    ),
    "one hour of urine": (
        lambda raw: raw.output(FOLEY, 1, 175).lab(CREATININE, 1, 0.8),
        {"urineoutput": 175, "sofa_renal": 0, "lods": 0},
    ),
    "half a day of 30 mL an hour": (lambda raw: urine(raw, 12, 30), {"sofa_renal": 0}),
    "half a day of 5 mL an hour": (lambda raw: urine(raw, 12, 5), {"sofa_renal": 4}),
    "a negative total": (
        lambda raw: urine(raw, 23, 20).output(IRRIGANT_IN, 2, 3000).output(IRRIGANT_OUT, 9, 900),
        {"urineoutput": None, "sofa_renal": None, "kdigo_stage": None, "apsiii": 0},
        "Bladder irrigation, so no reliable total: yes",
    ),
    "a lone creatinine under its other id": (
        lambda raw: raw.lab(52546, 1, 5.2),
        {"creatinine_max": 5.2, "sofa_renal": 4, "kdigo_stage": None},
        "not KDIGO",
        "not MELD",
        "not SIRS",
    ),
    "a high and steady creatinine": (
        lambda raw: raw.lab(CREATININE, 1, 5.2).lab(CREATININE, 9, 5.1),
        {"kdigo_stage": 0},
        "not KDIGO stage: 0",
    ),
    "other ids": (
        lambda raw: raw.lab(50915, 1, 598).lab(52610, 1, 6.1).lab(53154, 1, 7).chart(226329, 1, 39),
        {"d_dimer_max": 598, "potassium_max": 6.1, "lactate_max": 7},
        "Temperature (°C): 39",
    ),
    "blasts": (lambda raw: raw.lab(51148, 1, 80), {}, "Blasts (%): 80"),
    "platelets under the limit": (
        lambda raw: raw.lab(PLATELETS, 1, 60).lab(PLATELETS, 9, "<5"),
        {"platelets_min": 5, "sofa_coagulation": 4},
        "Platelets (K/uL): 60 → <5 (<5 to 60)",
    ),
    "a limit on the edge of a band": (
        lambda raw: raw.lab(PLATELETS, 1, "___", comments="LESS THAN 20*.  VERIFIED."),
        {"sofa_coagulation": 4},
    ),
    "other limits": (
        lambda raw: (
            raw.lab(51003, 1, "<0.01").lab(50963, 1, "GREATER THAN 70,000").lab(51275, 1, ">150")
        ).chart(225664, 1, ">500"),
        {},
        "Troponin T (ng/mL): <0.01",
        "NT-proBNP (pg/mL): >70000",
        "PTT (s): >150",
        "Finger-stick glucose (mg/dL): >500",
    ),
    "an impossible limit": (lambda raw: raw.lab(50971, 1, ">900"), {"potassium_max": None}),
    "a neuroendocrine metastasis": (lambda raw: earlier(raw, "C7B02"), METASTATIC),
    "the same in ICD-9": (lambda raw: earlier(raw, "20972", 9), METASTATIC),
    "a Merkel cell carcinoma": (lambda raw: earlier(raw, "C4A9"), {"malignant_cancer": 1}),
    "prophylaxis and a screen": (
        lambda raw: treated(raw, "CeFAZolin", "MRSA SCREEN"),
        {"sepsis3": 0},
        "Sepsis-3 criteria met: not shown by this record",
    ),
    "prophylaxis and a culture": (lambda raw: treated(raw, "CeFAZolin", "URINE"), {"sepsis3": 0}),
    "treatment and a screen": (
        lambda raw: treated(raw, "Vancomycin", "Staph aureus swab"),
        {"sepsis3": 0},
    ),
    "treatment and serology": (
        lambda raw: treated(raw, "Vancomycin", "SEROLOGY/BLOOD"),
        {"sepsis3": 0},
    ),
    "cover for a heart operation": (
        lambda raw: treated(admitted(raw, "URGENT", "CSURG"), "Vancomycin", "URINE", -20),
        {"sepsis3": 0},
    ),
    "fever after a heart operation": (
        lambda raw: treated(admitted(raw, "URGENT", "CSURG"), "Cefepime", "BLOOD CULTURE"),
        {"sepsis3": 1},
        "Sepsis-3 criteria met: yes",
    ),
    "an infection from days before": (
        lambda raw: treated(raw, "Cefepime", "BLOOD CULTURE", -40),
        {"suspected_infection": 1, "sepsis3": 0},
        "not Sepsis-3",
    ),
    "same-day surgery": (
        lambda raw: admitted(raw, "SURGICAL SAME DAY ADMISSION", "CSURG"),
        {"sapsii": 12},  # all of it for being 60
        "Elective surgery: yes",
    ),
    "an emergency": (lambda raw: admitted(raw, "EW EMER.", "SURG"), {}, "Elective surgery: no"),
    "an unclear admission": (lambda raw: admitted(raw, "INPATIENT"), {}, "not Elective surgery"),
    "intubated all day": (
        lambda raw: gcs(raw, 1, 1, None, 1),
        {"sofa_cns": None},
        "SOFA nervous system: not testable while intubated",
    ),
    "a tube that the verbal score does not mention": (
        lambda raw: gcs(raw.chart(DEVICE, 1.1, "Endotracheal tube"), 1, 3, 1, 6),
        {"sofa_cns": None},
        "GCS verbal: intubated",
    ),
    "mute without a tube": (lambda raw: gcs(raw, 1, 3, 1, 6), {"sofa_cns": 2}),
    "a tiny creatinine that rises by half": (
        lambda raw: raw.lab(CREATININE, 1, 0.4).lab(CREATININE, 9, 0.6),
        {"kdigo_stage": 0},
    ),
    "woken after an operation": (
        lambda raw: gcs(gcs(raw, 1, 1, None, 1), 9, 4, 5, 6),
        {"sofa_cns": 0},
        "SOFA nervous system: not testable while intubated; otherwise 0",
    ),
    "sedated": (
        lambda raw: (
            raw.infusion(PROPOFOL, 1, 40, rate=30).infusion(FENTANYL, 1, 9, rate=1)
        ).bolus(LORAZEPAM, 2, 2).bolus(ROCURONIUM, 1, 50),
        {},
        "Sedative and opioid infusions: fentanyl, propofol",
        "Other sedatives, as doses: lorazepam",
        "Neuromuscular blockers: rocuronium",
    ),
    "sedation ordered, and given on day two": (
        lambda raw: prescribed(raw, "Propofol").infusion(PROPOFOL, 25, 30, rate=30),
        {"sedation": "none recorded"},
    ),
    "transfused": (
        lambda raw: raw.infusion(RED_CELLS, 2, 4, rate=150).bolus(THEATRE_PLASMA, 0.5, 600),
        {},
        "Transfusions: plasma, red cells",
    ),
    "long-term drugs": (
        lambda raw: prescribed(prescribed(raw, "Levothyroxine Sodium"), "Escitalopram Oxalate"),
        {"on_thyroid_hormone": 1, "on_lipid_lowering": 0},
        "Among those ordered or given: thyroid hormone; an antidepressant",
    ),
    "drugs that only sound long-term": (
        lambda raw: prescribed(prescribed(raw, "Nystatin"), "Timolol 0.5%", "BOTH EYES"),
        {"on_lipid_lowering": 0, "on_beta_blocker": 0},
        "not Medications",
    ),
    "a history that Charlson lacks": (
        lambda raw: earlier(raw, "E039").diagnosis("F329"),
        {"hypothyroidism": 1, "depression": 0, "charlson_comorbidity_index": 2},
        "Hypothyroidism",
    ),
    "plasma exchange": (lambda raw: raw.bolus(PHERESIS, 2, 3000), {}, "not Transfusions: plasma"),
    "a rare pressor": (lambda raw: raw.infusion(ANGIOTENSIN, 1, 9, rate=20), {"vasopressor": 1}),
}  # fmt: skip


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    raw = RawTables()
    for itemid, label in INPUTS.items():
        raw.item(itemid, label, "Medications", linksto="inputevents")
    for subject, (write, *_) in enumerate(CASES.values(), start=1):
        write(raw.stay(subject))
    return raw.ingest(tmp_path_factory.mktemp("sentences"))


def by_case(store, **options):
    rows = {row["subject_id"]: row for row in first_day_features(store, **options).to_pylist()}
    return dict(zip(CASES, rows.values(), strict=True))


@pytest.fixture(scope="module")
def rows(store):
    return by_case(store)


@pytest.mark.parametrize("case", CASES)
def test_features_and_text(rows, case):
    _, features, *lines = CASES[case]
    assert {name: rows[case][name] for name in features} == pytest.approx(features)
    text = describe_features(rows[case])
    for line in lines:
        if line.startswith("not "):
            assert line.removeprefix("not ") not in text
        else:
            assert line in text.splitlines()


def test_mimic_codes_scores_stay_in_the_table_and_out_of_the_text(store):
    rows = by_case(store, clock="charted", admission_codes=True)
    assert rows["one hour of urine"]["sofa_renal"] == 4
    assert rows["intubated all day"]["sofa_cns"] == 0
    assert rows["same-day surgery"]["sapsii"] == 12 + 8
    assert rows["a negative total"]["sofa_renal"] is None
    for case, untrue in {
        "one hour of urine": "SOFA renal",
        "intubated all day": "SOFA nervous system: 0",
        "same-day surgery": "Elective surgery: no",
    }.items():
        assert untrue not in describe_features(rows[case], as_mimic_code=True)


def test_a_source_of_vital_signs_alone_is_not_said_to_lack_anything(tmp_path):
    raw = admitted(RawTables().stay(), None).chart(220045, 1, 80).chart(220181, 1, 80)
    (row,) = first_day_features(raw.ingest(tmp_path)).to_pylist()
    lines = describe_features(row).splitlines()[1:]
    assert [line for line in lines if ": no" in line or "SOFA" in line or "APS" in line] == []
