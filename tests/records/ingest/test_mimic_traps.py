"""The ways to misread MIMIC-IV's tables. One store holds a patient for each."""

from datetime import date, datetime, timedelta

import pytest

from icubench.records.concepts import concepts
from icubench.records.events import Kind, Relevance
from support.raw_tables import RawTables, at

HEART_RATE, LACTATE, TROPONIN, GLUCOSE = 220045, 50813, 51003, 50931
NOREPINEPHRINE, VENTILATION, CODE_STATUS = 221906, 225792, 223758
SALINE, CHEST_XRAY, FENTANYL = 225158, 225459, 221744
HOUR = timedelta(hours=1)
END_OF_MARCH_15 = datetime(2150, 3, 15, 23, 59, 59)

_scenes = []


def scene(build):
    """Have `build` add a patient to the shared tables. As a fixture, it is that patient."""
    _scenes.append(build)
    subject = len(_scenes)

    @pytest.fixture(name=build.__name__)
    def patient(store):
        return Patient(store, subject)

    return patient


class Patient:
    def __init__(self, store, subject):
        self.events = store.events(subject)
        self.stays = [stay for stay in store.stays if stay.subject_id == subject]

    def of(self, *kinds):
        return [event for event in self.events if event.kind in kinds]

    def measured(self, concept):
        return [(event.value, event.unit) for event in self.events if event.concept == concept]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    raw = RawTables().item(SALINE, "NaCl 0.9%").item(CHEST_XRAY, "Chest X-Ray")
    raw.item(FENTANYL, "Fentanyl")
    for subject, build in enumerate(_scenes, start=1):
        build(raw, subject)
    return raw.ingest(tmp_path_factory.mktemp("traps"))


def dropped(store, table):
    return store.manifest.details["rows"][table]["dropped"]


@scene
def delays(raw, subject):
    raw.stay(subject).lab(LACTATE, 1, 2.5, stored=1.75).lab(LACTATE, 3, 3.5, storetime=None)
    raw.lab(LACTATE, -3, 1.5, hadm_id=None)
    raw.chart(HEART_RATE, 1, 80, stored=2).chart(HEART_RATE, 3, 90, stored=2.5)
    raw.chart(HEART_RATE, 4, 95, storetime=None).chart(HEART_RATE, 24 * 365, 70)


def test_a_lab_happens_at_the_draw_and_is_known_at_the_result(delays):
    assert [(lab.time, lab.available) for lab in delays.of(Kind.LAB)[1:]] == [
        (at(1), at(1.75)),
        (at(3), at(5)),  # no storetime: the declared delay
    ]


def test_nothing_is_known_before_it_happens(delays):
    assert [chart.available for chart in delays.of(Kind.CHART)[:3]] == [at(2), at(3), at(4)]


def test_labs_from_before_the_admission_are_kept(delays):
    first = delays.of(Kind.LAB)[0]
    assert (first.time, first.value, first.hadm_id) == (at(-3), 1.5, None)


def test_an_event_a_year_late_does_not_stretch_the_stay(delays):
    assert delays.stays[0].hours == 48


@scene
def titration(raw, subject):
    raw.stay(subject)
    same = {"linkorderid": 70, "storetime": at(9)}
    raw.infusion(NOREPINEPHRINE, 1, 3, rate=0.1, amount=1.2, orderid=70, **same)
    raw.infusion(NOREPINEPHRINE, 3, 4, rate=8, rateuom="mcg/min", amount=0.5, orderid=71, **same)
    raw.infusion(NOREPINEPHRINE, 6, 7, rate=0.05, amount=-1, orderid=72, **same)
    raw.infusion(SALINE, 1, 3, rate=20, rateuom="mL/hour", orderid=70, **same)
    raw.bolus(FENTANYL, 2, 0.05, storetime=at(2.5)).bolus(FENTANYL, 5, 0)


def test_an_infusion_shows_its_rate_at_the_start_and_its_amount_at_the_end(titration):
    steps = [e for e in titration.events if e.concept == "norepinephrine"]
    assert {(e.time, e.kind, e.value, e.unit) for e in steps} == {
        (at(1), Kind.INFUSION_START, 0.1, "mcg/kg/min"),
        (at(3), Kind.INFUSED, 1.2, "mg"),  # a change of rate is no stop
        (at(3), Kind.INFUSION_CHANGE, 8, "mcg/min"),
        (at(4), Kind.INFUSION_END, 0.5, "mg"),
        (at(6), Kind.INFUSION_START, 0.05, "mcg/kg/min"),  # after a pause
        (at(7), Kind.INFUSION_END, None, None),  # its amount was negative
    }
    assert all(e.available == e.time and e.link_order_id == 70 for e in steps)


def test_a_drug_and_its_carrier_share_an_order(titration):
    started = [e for e in titration.of(Kind.INFUSION_START) if e.time == at(1)]
    assert {(e.name, e.order_id) for e in started} == {("Norepinephrine", 70), ("NaCl 0.9%", 70)}


def test_a_bolus_is_one_event_and_needs_an_amount(titration, store):
    (bolus,) = titration.of(Kind.BOLUS)
    assert (bolus.time, bolus.available, bolus.value) == (at(2), at(2.5), 0.05)
    assert dropped(store, "inputevents") == {"no positive amount": 1}


@scene
def ventilated(raw, subject):
    raw.stay(subject).procedure(VENTILATION, 1, 41, storetime=at(42), value=2400)
    raw.procedure(CHEST_XRAY, 2, 2 + 1 / 60, storetime=at(3), ordercategorydescription="Task")
    for itemid, label, kind in (
        (225752, "Arterial Line", "Invasive"),
        (224275, "20 G", "Peripheral"),
    ):
        raw.item(itemid, label, f"Access Lines - {kind}", linksto="procedureevents")
        raw.procedure(itemid, 45, None)


def test_an_invasive_line_is_clinical_and_a_cannula_routine(ventilated):
    lines = {event.name: event.relevance for event in ventilated.of(Kind.PROCEDURE)[2:]}
    assert lines == {"Arterial Line": Relevance.CLINICAL, "20 G": Relevance.ROUTINE}


def test_ventilation_is_known_from_its_start_and_its_duration_from_its_end(ventilated):
    steps = ventilated.of(Kind.PROCEDURE, Kind.PROCEDURE_END)[:3]
    assert [(e.name, e.kind, e.available, e.value) for e in steps] == [
        ("Invasive Ventilation", Kind.PROCEDURE, at(1), None),
        ("Chest X-Ray", Kind.PROCEDURE, at(3), None),
        ("Invasive Ventilation", Kind.PROCEDURE_END, at(41), 2400),
    ]


@scene
def medicated(raw, subject):
    raw.stay(subject)
    for drug, start, stop, dose in (
        ("Oxycodone", 1, 9, "5-10"),
        ("Insulin", 2, None, "0"),
        ("Warfarin", 5, 4, "5"),
    ):
        times = {"starttime": at(start), "stoptime": at(stop)}
        raw.add(
            "prescriptions", drug=drug, dose_val_rx=dose, dose_unit_rx="mg", route="PO", **times
        )
    outcomes = ["Administered", "Not Given", "Delayed Administered", "Hold Dose", "Flushed", None]
    for number, outcome in enumerate(outcomes):
        times = {"charttime": at(number), "storetime": at(number + 0.25)}
        raw.add("emar", emar_seq=number, medication="Metoprolol", event_txt=outcome, **times)
    tablet = {"emar_seq": 0, "dose_given": "12.5", "dose_given_unit": "mg", "route": "PO"}
    raw.add("emar_detail", parent_field_ordinal="1.1", **tablet)
    raw.add("emar_detail", parent_field_ordinal="1.2", **tablet)


def test_a_prescription_ends_in_its_own_event_and_never_before_it_starts(medicated, store):
    orders = medicated.of(Kind.PRESCRIPTION, Kind.PRESCRIPTION_END)
    assert [(e.time, e.kind, e.name, e.text) for e in orders] == [
        (at(1), Kind.PRESCRIPTION, "Oxycodone", "5-10 mg PO"),
        (at(2), Kind.PRESCRIPTION, "Insulin", "PO"),  # a sliding scale has no dose
        (at(9), Kind.PRESCRIPTION_END, "Oxycodone", None),
    ]
    assert dropped(store, "prescriptions") == {"ends before it starts": 1}


@scene
def backdated(raw, subject):
    raw.stay(subject)
    for number, (placed, start, stop) in enumerate([(0.5, 1, 9), (7.25, 2, 3), (None, 4, 5.5)]):
        times = {"starttime": at(start), "stoptime": at(stop)}
        raw.add("prescriptions", drug="Heparin", pharmacy_id=number, **times)
        raw.add("pharmacy", pharmacy_id=number, entertime=at(placed))


def test_an_order_shows_once_it_is_placed_and_its_stop_once_that_hour_is_over(backdated):
    assert [e.available for e in backdated.of(Kind.PRESCRIPTION)] == [at(1), at(7.25), at(4)]
    assert [(e.time, e.available) for e in backdated.of(Kind.PRESCRIPTION_END)] == [
        (at(3), at(7.25)),
        (at(5.5), at(5.5)),
        (at(9), at(10) - timedelta(seconds=1)),
    ]


@scene
def unreported(raw, subject):
    raw.stay(subject).item(50943, "Hepatitis C Antibody").lab(50943, 1, "POS", storetime=None)
    for concept in concepts().values():
        if concept.items[0].is_lab and concept.bounds:
            raw.lab(concept.items[0].itemid, 1, concept.bounds[1], storetime=None)


def test_a_result_without_a_time_waits_as_long_as_its_sort_of_test_takes(unreported):
    groups = {name: concept.group for name, concept in concepts().items()} | {None: "no concept"}
    waits = {(groups[e.concept], (e.available - e.time) / HOUR) for e in unreported.of(Kind.LAB)}
    usual = ("chemistry", "enzymes", "blood_count", "differential", "coagulation")
    assert waits == {("blood_gas", 2), ("no concept", 24), *((group, 6) for group in usual)}


def test_only_doses_given_are_administrations(medicated, store):
    given = medicated.of(Kind.ADMINISTRATION)
    assert [(e.available, e.text) for e in given] == [(at(0.25), "25 mg PO"), (at(2.25), None)]
    assert dropped(store, "emar") == {"not a dose given": 4}


@scene
def cultured(raw, subject):
    raw.stay(subject)
    blood = {
        "micro_specimen_id": 1,
        "spec_type_desc": "BLOOD",
        "test_name": "Culture",
        "charttime": at(2),
        "storetime": at(70),
        "org_name": "E. COLI",
        "isolate_num": 1,
    }
    raw.add("microbiologyevents", ab_name="AMPICILLIN", interpretation="R", **blood)
    raw.add("microbiologyevents", ab_name="MEROPENEM", interpretation="S", **blood)
    swab = {"micro_specimen_id": 2, "spec_type_desc": "SWAB", "chartdate": date(2150, 3, 14)}
    swab["storedate"] = date(2150, 3, 15)
    raw.add("microbiologyevents", test_name="MRSA", org_itemid=90856, org_name="NEGATIVE", **swab)
    raw.add("microbiologyevents", test_name="VRE", org_name="CANCELLED", **swab)


def test_a_culture_is_sent_once_and_its_result_happens_when_stored(cultured):
    events = cultured.of(Kind.CULTURE_SENT, Kind.CULTURE_RESULT)
    assert [(e.time, e.name, e.text, e.specimen_id) for e in events] == [
        (at(2), "BLOOD", None, 1),
        (END_OF_MARCH_15 - timedelta(days=1), "SWAB", None, 2),
        (END_OF_MARCH_15, "MRSA", "negative", 2),
        (at(70), "Culture", "E. COLI; resistant: ampicillin; sensitive: meropenem", 1),
    ]


@scene
def billed(raw, subject):
    raw.stay(subject, dischtime=at(45))  # recorded before the ICU exit, as happens
    for code, version, title in (
        ("E8801", 9, "Fall on sidewalk curb"),
        ("E8801", 10, "Alpha-1-antitrypsin deficiency"),
        ("042", 9, "HIV disease"),
        ("0042", 9, "Shigella boydii"),
    ):
        raw.diagnosis(code, version, rank=len(raw.rows["diagnoses_icd"]) + 1)
        raw.add("d_icd_diagnoses", icd_code=code, icd_version=version, long_title=title)
    raw.add("procedures_icd", icd_code="9671", icd_version=9, seq_num=1, chartdate=at(0).date())
    raw.add("omr", chartdate=date(2150, 3, 15), result_name="Blood Pressure", result_value="110/70")


def test_billing_codes_and_the_discharge_never_fall_inside_the_stay(billed):
    late = billed.of(Kind.DIAGNOSIS, Kind.BILLED_PROCEDURE, Kind.DISCHARGE)
    assert [event.time for event in late] == [at(48)] * 6


def test_icd_codes_keep_their_version_and_leading_zeros(billed):
    assert {e.value: (e.code, e.name) for e in billed.of(Kind.DIAGNOSIS)} == {
        1: ("DIAGNOSIS//ICD//9//E8801", "Fall on sidewalk curb"),
        2: ("DIAGNOSIS//ICD//10//E8801", "Alpha-1-antitrypsin deficiency"),
        3: ("DIAGNOSIS//ICD//9//042", "HIV disease"),
        4: ("DIAGNOSIS//ICD//9//0042", "Shigella boydii"),
    }


def test_a_date_means_the_end_of_that_day(billed):
    (pressure,) = billed.of(Kind.OUTPATIENT)
    assert (pressure.time, pressure.text, pressure.unit) == (END_OF_MARCH_15, "110/70", "mmHg")


@scene
def donor(raw, subject):
    raw.stay(subject, died=41)
    raw.stay(subject, start=46, hours=10, died=55)  # admitted again to give organs
    raw.stay(subject, start=-500)
    raw.rows["icustays"][-1]["outtime"] = None


def test_a_stay_ends_at_death_and_a_patient_dies_once(donor):
    (stay,) = donor.stays
    assert (stay.leave, stay.died_in_icu, stay.died_in_hospital) == (at(41), True, True)
    assert [death.time for death in donor.of(Kind.DEATH)] == [at(41)]


def test_stays_without_an_end_or_after_death_are_counted(donor, store):
    assert dropped(store, "icustays") == {"no start or end": 1, "starts after death": 1}
    assert any("ICU stays left out: 2" in note for note in store.manifest.details["notes"])


def test_the_outcome_is_in_no_event_before_the_end(donor):
    during = [event for event in donor.events if at(-4) <= event.time < at(40)]
    assert [(e.kind, e.value, e.text) for e in during] == [
        (Kind.ADMISSION, None, None),
        (Kind.ICU_ENTRY, None, None),
    ]


@scene
def readmitted(raw, subject):
    raw.stay(subject, age=60).stay(subject, start=24 * 366 * 3)
    raw.rows["patients"][-1]["dod"] = date(2151, 1, 1)  # before the second admission


def test_age_follows_the_years_since_the_anchor(readmitted):
    assert [stay.age for stay in readmitted.stays] == [60, 63]


def test_a_date_of_death_before_an_admission_is_no_death(readmitted):
    assert not readmitted.of(Kind.DEATH)


@scene
def died_at_home(raw, subject):
    raw.stay(subject, hours=5, dischtime=at(6))
    raw.rows["patients"][-1]["dod"] = date(2150, 3, 15)


def test_a_death_after_discharge_is_not_the_stays_outcome(died_at_home):
    assert [death.time for death in died_at_home.of(Kind.DEATH)] == [END_OF_MARCH_15]
    assert not died_at_home.stays[0].died_in_hospital


@scene
def charted(raw, subject):
    raw.stay(subject)
    for itemid, label, category, value in (
        (CODE_STATUS, None, None, "DNR / DNI"),
        (CODE_STATUS, None, None, "Comfort measures only"),
        (228297, "Daily Wake Up Deferred", "Pain/Sedation", "CMO"),
        (229152, "Palliative Care NCP - Interventions", "Care Plans", "Support the family"),
        (228957, "Coping NCP - Interventions", "Care Plans", "Consult palliative care if needed"),
        (220046, "Heart rate Alarm - High", "Alarms", 120),
        (227671, "Restraint Device", "Restraint/Support Systems", "None"),
        (224660, "ECMO", "Hemodynamics", "VA-ECMO"),
    ):
        if label:
            raw.item(itemid, label, category)
        raw.chart(itemid, len(raw.rows["chartevents"]), value)


def test_end_of_life_is_seen_in_items_and_values_and_boilerplate_is_routine(charted):
    assert [event.relevance for event in charted.of(Kind.CHART)] == [
        Relevance.CLINICAL,
        *[Relevance.END_OF_LIFE] * 3,
        *[Relevance.ROUTINE] * 3,
        Relevance.CLINICAL,
    ]


def test_the_word_none_is_a_value(charted):
    assert [e.text for e in charted.events if e.name == "Restraint Device"] == ["None"]


@scene
def tested(raw, subject):
    raw.stay(subject).item(220621, "Glucose (serum)", "Labs").item(51478, "Glucose", fluid="Urine")
    raw.chart(220621, 1, 140).chart(225664, 1, 150)
    raw.lab(GLUCOSE, 1, "___", valuenum=140, comments='"Fasting",\nsee C:\\notes\\')
    raw.lab(51478, 2, None, comments="NEG.")
    raw.lab(TROPONIN, 3, None, comments="<0.01.  cTropnT > 0.10 ng/mL suggests Acute MI.")
    raw.lab(TROPONIN, 4, "___", comments="___")
    raw.lab(52033, 5, "VEN.").lab(50821, 5, 40).lab(50821, 6, 90)


def test_results_are_taken_from_the_number_or_the_start_of_the_comment(tested):
    assert [(e.name, e.value, e.text) for e in tested.of(Kind.LAB) if e.time < at(5)] == [
        ("Glucose", 140, None),
        ("Glucose (urine)", None, "NEG"),
        ("Troponin T", None, "<0.01"),
    ]


def test_labs_copied_to_the_chart_go_and_finger_sticks_stay(tested, store):
    assert [event.concept for event in tested.of(Kind.CHART)] == ["glucose_bedside"]
    assert dropped(store, "chartevents")["copy of a lab result"] == 1


def test_a_blood_gas_carries_its_specimens_type(tested):
    gases = [event for event in tested.events if event.concept == "po2"]
    assert [gas.specimen_type for gas in gases] == ["venous", None]


@scene
def measured(raw, subject):
    raw.stay(subject)
    raw.chart(223761, 1, 98.6).chart(223762, 2, 36.6).chart(223762, 3, 98.6).chart(223761, 4, 37)
    raw.chart(223835, 1, 0.4).chart(223835, 2, 2).chart(223835, 3, 60).chart(223835, 4, 1)
    raw.chart(226531, 1, 220).chart(226707, 1, 70, valueuom="Inch")
    raw.chart(223900, 1, "No Response-ETT", valuenum=1).chart(223900, 2, "Confused", valuenum=4)
    raw.output(227488, 1, 500).output(227489, 1, 650)
    raw.chart(HEART_RATE, 1, 10_000_000).chart(HEART_RATE, 2, 0)
    raw.item(299001, "Some pressure").chart(299001, 1, 999999)
    raw.chart(220277, 1, 97).chart(220277, 1, 97).chart(220277, 1, 98)
    raw.output(226559, 5, 30).output(226559, 5, 30)


def test_values_are_converted_and_then_bounded(measured, store):
    assert measured.measured("temperature") == [(37, "°C"), (36.6, "°C")]
    assert measured.measured("fio2") == [(40, "%"), (60, "%"), (100, "%")]
    assert measured.measured("weight_admission") == [(99.79, "kg")]
    assert measured.measured("height") == [(177.8, "cm")]
    assert measured.measured("heart_rate") == [(0, "/min")]
    assert dropped(store, "chartevents")["out of bounds"] == 5


def test_a_converted_item_is_not_named_after_its_old_unit(measured):
    assert not [event for event in measured.events if "Fahrenheit" in event.name]


def test_an_intubated_patient_has_no_verbal_score(measured):
    verbal = [(e.value, e.text) for e in measured.events if e.concept == "gcs_verbal"]
    assert verbal == [(None, "No Response-ETT"), (4, "Confused")]


def test_irrigant_is_subtracted_from_urine(measured):
    assert sum(e.value for e in measured.of(Kind.OUTPUT) if e.time == at(1)) == 150


def test_exact_duplicates_go_and_are_counted(measured, store):
    assert measured.measured("spo2") == [(97, "%"), (98, "%")]
    assert dropped(store, "chartevents")["exact duplicate"] == 1
    assert dropped(store, "outputevents") == {"exact duplicate": 1}


@pytest.mark.parametrize(
    ("deathtime", "dischtime", "hours", "died", "in_icu"),
    [
        (None, "2150-03-15 00:00", 36, "2150-03-15 20:00", True),
        (None, "2150-03-15 00:01", 42, "2150-03-15 23:59:59", True),
        ("2150-03-15 00:00", "2150-03-15 00:00", 36, "2150-03-15 20:00", True),
        ("2150-03-15 00:00", "2150-03-15 18:00", 36, "2150-03-15 18:00", True),
        (None, "2150-03-16 00:00", 36, "2150-03-16 23:59:59", False),
    ],
)
def test_a_death_without_a_time_of_day_cuts_no_stay_short(
    tmp_path, deathtime, dischtime, hours, died, in_icu
):
    raw = RawTables().stay(hours=hours, died=30, deathtime=deathtime, dischtime=dischtime)
    store = raw.stay(start=80, hours=5, died=84).ingest(tmp_path)  # again, to give organs
    [stay], died = store.stays, datetime.fromisoformat(died)
    assert (stay.leave, stay.death_time, stay.died_in_icu) == (min(died, at(hours)), died, in_icu)
    assert [event.time for event in store.events(1) if event.kind is Kind.DEATH] == [died]
