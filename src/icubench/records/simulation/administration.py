"""What clerks and coders record: dictionaries, patients, admissions, moves and billing codes."""

from datetime import datetime, timedelta
from random import Random

from icubench.records.simulation.knowledge import conditions, dictionary
from icubench.records.simulation.patients import Patient
from icubench.records.simulation.tables import Sheet, Tables

POUNDS_PER_KG = 2.20462
_VENTILATION_CODES = {9: "9670", 10: "5A1945Z"}
_RACES = ("WHITE", "WHITE", "BLACK/AFRICAN AMERICAN", "HISPANIC OR LATINO", "ASIAN", "UNKNOWN")


def write_dictionaries(tables: Tables) -> None:
    for entry in dictionary():
        table = "d_labitems" if entry.table == "labevents" else "d_items"
        tables.add(
            table, **entry._asdict(), fluid="Blood", linksto=entry.table, unitname=entry.unit
        )
    for version, ventilation in _VENTILATION_CODES.items():
        for condition in (*conditions("acute").values(), *conditions("chronic").values()):
            code, title = condition.code(version), condition.title
            tables.add("d_icd_diagnoses", icd_code=code, icd_version=version, long_title=title)
        title = "Invasive mechanical ventilation"
        tables.add("d_icd_procedures", icd_code=ventilation, icd_version=version, long_title=title)


def write_patient(tables: Tables, patient: Patient, random: Random) -> None:
    first, last = patient.stays[0], patient.stays[-1]
    years_since_anchor = random.randint(0, 3)
    anchor_age = patient.age - years_since_anchor
    tables.add(
        "patients",
        subject_id=patient.subject_id,
        gender=patient.sex,
        anchor_age=91 if anchor_age > 89 else anchor_age,
        anchor_year=first.enter.year - years_since_anchor,
        anchor_year_group="2014 - 2016",
        dod=last.discharged.date() if last.dies else None,
    )
    clinic = {
        "Weight (Lbs)": round(patient.weight * POUNDS_PER_KG),
        "Blood Pressure": f"{random.randint(110, 150)}/{random.randint(62, 90)}",
    }
    day = first.enter.date() - timedelta(days=random.randint(20, 300))
    for name, value in clinic.items():
        cells = {"chartdate": day, "seq_num": 1, "result_name": name, "result_value": value}
        tables.add("omr", subject_id=patient.subject_id, **cells)
    if patient.chronic and random.random() < 0.5:
        admitted = first.enter - timedelta(days=random.randint(40, 900))
        _write_earlier_admission(tables, patient, admitted)


def write_admission(sheet: Sheet) -> None:
    stay, care_unit = sheet.stay, sheet.stay.reason.care_unit
    admitted = stay.enter - timedelta(minutes=sheet.random.randint(40, 120))
    # The bed is given up some time after a death.
    bed_free = sheet.after(stay.leave, 90) if stay.dies else stay.leave
    sheet.add(
        "admissions",
        **_person(sheet.patient),
        admittime=admitted,
        dischtime=stay.discharged,
        deathtime=stay.leave if stay.dies else None,
        admission_type="EW EMER.",
        admission_location="EMERGENCY ROOM",
        discharge_location="DIED" if stay.dies else sheet.random.choice(("HOME", "REHAB")),
        edregtime=stay.arrived,
        edouttime=stay.enter,
        hospital_expire_flag=int(stay.dies),
    )
    sheet.add(
        "icustays",
        first_careunit=care_unit,
        last_careunit=care_unit,
        intime=stay.enter,
        outtime=bed_free,
        los=round((bed_free - stay.enter) / timedelta(days=1), 6),
    )
    sheet.add("services", transfertime=admitted, curr_service=stay.reason.service)
    moves = [
        ("ED", "Emergency Department", stay.arrived, stay.enter),
        ("admit", care_unit, stay.enter, bed_free),
        *([] if stay.dies else [("transfer", "Medicine", bed_free, stay.discharged)]),
        ("discharge", None, max(bed_free, stay.discharged), None),
    ]
    for move in moves:
        cells = dict(zip(("eventtype", "careunit", "intime", "outtime"), move, strict=True))
        sheet.add("transfers", transfer_id=sheet.tables.new_id(), **cells)
    _write_billing(sheet)


def _write_billing(sheet: Sheet) -> None:
    stay, version = sheet.stay, sheet.stay.icd_version
    coded = [conditions("acute")[name] for name in stay.illnesses]
    coded += [condition for condition in sheet.patient.chronic if sheet.chance(0.92)]
    for rank, condition in enumerate(coded, start=1):
        code = condition.code(version)
        sheet.add("diagnoses_icd", seq_num=rank, icd_code=code, icd_version=version)
    ventilated = [hour for hour, state in enumerate(sheet.course.states) if state["ventilation"]]
    if ventilated:
        day, code = stay.at(ventilated[0]).date(), _VENTILATION_CODES[version]
        sheet.add("procedures_icd", seq_num=1, chartdate=day, icd_code=code, icd_version=version)


def _write_earlier_admission(tables: Tables, patient: Patient, admitted: datetime) -> None:
    """A ward admission, whose codes are the past history of the stays that follow."""
    ids = {"subject_id": patient.subject_id, "hadm_id": patient.stays[-1].hadm_id + 1}
    tables.add(
        "admissions",
        **ids,
        **_person(patient),
        admittime=admitted,
        dischtime=admitted + timedelta(days=3),
        admission_type="OBSERVATION ADMIT",
        admission_location="PHYSICIAN REFERRAL",
        discharge_location="HOME",
        hospital_expire_flag=0,
    )
    version = patient.stays[0].icd_version
    for rank, condition in enumerate(patient.chronic, start=1):
        code = condition.code(version)
        tables.add("diagnoses_icd", **ids, seq_num=rank, icd_code=code, icd_version=version)


def _person(patient: Patient) -> dict[str, str]:
    random = Random(patient.subject_id)  # the same answers at every admission
    return {
        "insurance": "Medicare" if patient.age >= 65 else "Other",
        "language": random.choice(("ENGLISH", "ENGLISH", "ENGLISH", "?")),
        "marital_status": random.choice(("MARRIED", "SINGLE", "WIDOWED")),
        "race": random.choice(_RACES),
    }
