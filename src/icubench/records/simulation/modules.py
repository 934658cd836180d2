"""MIMIC-IV's companion modules: emergency department, notes, ECG, echo and chest X-ray."""

from datetime import timedelta

from icubench.records.simulation.knowledge import State, conditions, holds, treatments
from icubench.records.simulation.tables import Sheet, reading

_ED_COLUMNS = {
    "heartrate": "heart_rate",
    "resprate": "resp_rate",
    "o2sat": "spo2",
    "sbp": "sbp",
    "dbp": "dbp",
}
# A chest X-ray label: when it is present, and how the report words it.
_CHEST_FINDINGS = {
    "Cardiomegaly": ("heart_failure > 0", "The heart is enlarged."),
    "Edema": ("heart_failure > 0.5", "There is interstitial pulmonary edema."),
    "Consolidation": ("respiratory_failure > 0.4", "The right lower lobe is consolidated."),
}


def write_modules(sheet: Sheet) -> None:
    _emergency_visit(sheet)
    _ecg(sheet, sheet.course.states[0])
    if "heart_failure" in sheet.stay.illnesses and sheet.stay.hours > 12:
        _echo(sheet, 12)
    for hour in sheet.course.doses["chest_film"]:
        _chest_film(sheet, hour)
    _discharge_summary(sheet)


def _emergency_visit(sheet: Sheet) -> None:
    stay, state = sheet.stay, sheet.course.states[0]
    visit = {"stay_id": sheet.tables.new_id()}  # not the ICU stay's id
    sheet.add("edstays", **visit, intime=stay.arrived, outtime=stay.enter, disposition="ADMITTED")
    complaint = stay.reason.complaint
    sheet.add("triage", **visit, **_ed_vitals(sheet, state), acuity=2, chiefcomplaint=complaint)
    later = stay.arrived + timedelta(hours=2)
    sheet.add("vitalsign", **visit, **_ed_vitals(sheet, state), charttime=later)
    asked = sheet.after(stay.arrived, 25)
    for name in filter(None, (condition.home_medication for condition in sheet.patient.chronic)):
        sheet.add("medrecon", **visit, charttime=asked, name=name, etc_rn=1)
    for drug in treatments():
        if drug.how == "push" and 0 in sheet.course.doses[drug.name]:
            for group in (1, 2):  # one dose has a row for each group that its drug is in
                sheet.add("pyxis", **visit, charttime=later, name=drug.drug, med_rn=1, gsn_rn=group)


def _ed_vitals(sheet: Sheet, state: State) -> dict[str, float]:
    vitals = {
        column: reading(state, name) - sheet.random.randint(0, 3)
        for column, name in _ED_COLUMNS.items()
    }
    celsius = state["temperature"]
    return vitals | {"temperature": round(celsius if sheet.chance(0.05) else celsius * 1.8 + 32, 1)}


def _ecg(sheet: Sheet, state: State) -> None:
    sinus = "Sinus tachycardia" if state["heart_rate"] > 100 else "Sinus rhythm"
    sheet.add(
        "machine_measurements",
        study_id=sheet.tables.new_id(),
        ecg_time=sheet.after(sheet.stay.arrived, 15),
        report_0="Atrial fibrillation" if state["atrial_fibrillation"] else sinus,
        report_2="Tall T waves" if state["potassium"] > 5.5 else None,
        rr_interval=round(60_000 / state["heart_rate"]),
        qrs_onset=200,
        qrs_end=sheet.random.randint(280, 310),
        t_end=29999 if sheet.chance(0.1) else sheet.random.randint(540, 590),  # 29999: not measured
    )


def _echo(sheet: Sheet, hour: int) -> None:
    time, study = sheet.stay.at(hour, 20), sheet.tables.new_id()
    sheet.add("echo-study-list", study_id=study, study_datetime=time)
    ejection_fraction = 5 * round(11 - 6 * sheet.course.states[hour]["heart_failure"])
    sheet.add(
        "structured-measurement",
        measurement_id=study,
        measurement_datetime=time,
        test_type="tte",
        measurement="lvef",
        result=ejection_fraction,
        unit="%",
    )


def _chest_film(sheet: Sheet, hour: int) -> None:
    time, study = sheet.stay.at(hour, 12), sheet.tables.new_id()
    present = {
        label: words
        for label, (rule, words) in _CHEST_FINDINGS.items()
        if holds(rule, sheet.course.states[hour])
    }
    # The time is a number, so 00:12 is written 1200.0.
    taken = {"StudyDate": f"{time:%Y%m%d}", "StudyTime": float(f"{time:%H%M%S}")}
    sheet.add("mimic-cxr-2.0.0-metadata", study_id=study, ViewPosition="AP", **taken)
    labels = dict.fromkeys(present, 1.0)
    sheet.add("mimic-cxr-2.0.0-chexpert", study_id=study, Pneumothorax=0.0, **labels)
    text = (
        "EXAMINATION:  CHEST (PORTABLE AP)\n\nINDICATION:  ___ year old in the ICU\n\n"
        f"FINDINGS: \n\n{' '.join(present.values()) or 'The lungs are clear.'}\nNo pneumothorax."
        f"\n\nIMPRESSION: \n\n{', '.join(present) or 'No acute process'}.\n"
    )
    sheet.add(
        "radiology", note_type="RR", charttime=time, storetime=sheet.after(time, 90), text=text
    )


def _discharge_summary(sheet: Sheet) -> None:
    stay, patient = sheet.stay, sheet.patient
    allergy = "Penicillins" if sheet.course.states[0]["penicillin_allergy"] else "None known"
    problems = "; ".join(conditions("acute")[name].title for name in stay.illnesses)
    text = (
        f"Simulated patient.\n\nAllergies:\n{allergy}\n\n"
        f"Chief Complaint:\n{stay.reason.complaint}\n\n"
        f"Past Medical History:\n{'; '.join(c.title for c in patient.chronic) or 'None'}\n\n"
        f"Brief Hospital Course:\nTreated in the ICU for {stay.hours} hours: {problems}.\n\n"
        f"Discharge Condition:\n{'Expired' if stay.dies else 'Stable'}\n"
    )
    day = stay.discharged.replace(hour=0, minute=0)  # so it predates the discharge
    stored = sheet.after(stay.discharged, 300)
    sheet.add("discharge", note_type="DS", charttime=day, storetime=stored, text=text)
