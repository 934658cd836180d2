"""The eICU tables that are read, and which of their columns. What is not named is never read.

That leaves out the APACHE tables, `apacheadmissiondx`, `activeupondischarge`, the discharge weight,
the totals of intakeOutput, a culture's result, `drugordercancelled` and the plans for discharge or
the end of life.
"""

from icubench.core.tables.layout import Layout, layout_of

STAY = "patientunitstayid"


def _table(numbers: str, texts: str = "") -> Layout:
    return layout_of(STAY, numbers=numbers, texts=texts)


PATIENT = layout_of(
    f"{STAY} patienthealthsystemstayid hospitalid",
    numbers="hospitaladmitoffset unitdischargeoffset hospitaldischargeoffset "
    "admissionweight? admissionheight?",
    texts="uniquepid gender age ethnicity? unittype? unitstaytype? unitadmitsource? "
    "hospitaladmitsource? unitdischargestatus hospitaldischargestatus hospitaldischargelocation?",
)

RECORDS = {
    "admissiondx": _table("admitdxenteredoffset", "admitdxpath"),
    "pasthistory": _table(
        "pasthistoryoffset pasthistoryenteredoffset", "pasthistorypath pasthistoryvalue"
    ),
    "allergy": _table("allergyoffset allergyenteredoffset", "allergyname"),
    "admissiondrug": _table("drugoffset drugenteredoffset", "drugname"),
    "careplangeneral": _table("cplitemoffset", "cplgroup cplitemvalue"),
    "note": _table("noteoffset noteenteredoffset"),
    "physicalexam": _table("physicalexamoffset", "physicalexampath"),
    "diagnosis": _table("diagnosisoffset", "diagnosisstring icd9code diagnosispriority?"),
    "treatment": _table("treatmentoffset", "treatmentstring"),
    "microlab": _table("culturetakenoffset", "culturesite"),
    "medication": layout_of(
        f"{STAY} medicationid drughiclseqno?",
        numbers="drugorderoffset drugstartoffset drugstopoffset",
        texts="drugname dosage? routeadmin? frequency? prn?",
    ),
    "infusiondrug": _table("infusionoffset", "drugname drugrate"),
    "intakeoutput": _table(
        "intakeoutputoffset intakeoutputentryoffset cellvaluenumeric", "cellpath"
    ),
    "lab": _table(
        "labresultoffset labresultrevisedoffset labresult",
        "labname labresulttext labmeasurenamesystem labmeasurenameinterface?",
    ),
    "respiratorycharting": _table(
        "respchartoffset respchartentryoffset", "respchartvaluelabel respchartvalue"
    ),
    "nursecharting": _table(
        "nursingchartoffset nursingchartentryoffset",
        "nursingchartcelltypevallabel nursingchartcelltypevalname nursingchartvalue",
    ),
    "vitalaperiodic": _table(
        "observationoffset noninvasivesystolic noninvasivediastolic noninvasivemean cardiacoutput?"
    ),
    "vitalperiodic": _table(
        "observationoffset heartrate sao2 respiration temperature? cvp? etco2? icp? "
        "systemicsystolic? systemicdiastolic? systemicmean? pasystolic? padiastolic? pamean?"
    ),
}

MONITORS = ("vitalperiodic", "vitalaperiodic")
"""These have a column for each measurement."""

LAYOUTS = {"patient": PATIENT, **RECORDS}
