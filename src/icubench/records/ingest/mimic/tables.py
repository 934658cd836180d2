"""The MIMIC-IV tables that are read, and which of their columns."""

from icubench.core.tables.layout import layout_of

_IN_ICU = "subject_id hadm_id stay_id itemid"
_ICD_TITLES = layout_of("icd_version", texts="icd_code long_title")  # as text: 042 is not 0042

DICTIONARIES = {
    "d_items": layout_of("itemid", texts="label linksto category unitname? param_type?"),
    "d_labitems": layout_of("itemid", texts="label fluid"),
    "d_icd_diagnoses": _ICD_TITLES,
    "d_icd_procedures": _ICD_TITLES,
}

RECORDS = {
    "patients": layout_of("subject_id anchor_age anchor_year", times="dod", texts="gender"),
    "admissions": layout_of(
        "subject_id hadm_id hospital_expire_flag",
        times="admittime dischtime deathtime",
        texts="admission_type admission_location? discharge_location? "
        "insurance? language? marital_status? race?",
    ),
    "icustays": layout_of(
        "subject_id hadm_id stay_id", times="intime outtime", texts="first_careunit"
    ),
    "transfers": layout_of("subject_id hadm_id", times="intime", texts="eventtype careunit"),
    "services": layout_of("subject_id hadm_id", times="transfertime", texts="curr_service"),
    "omr": layout_of("subject_id", times="chartdate", texts="result_name result_value"),
    "diagnoses_icd": layout_of("subject_id hadm_id seq_num icd_version", texts="icd_code"),
    "procedures_icd": layout_of("subject_id hadm_id seq_num icd_version", texts="icd_code"),
    "microbiologyevents": layout_of(
        "subject_id hadm_id micro_specimen_id org_itemid isolate_num",
        times="chartdate charttime storedate storetime",
        texts="spec_type_desc test_name org_name ab_name interpretation comments",
    ),
    "prescriptions": layout_of(
        "subject_id hadm_id pharmacy_id",
        times="starttime stoptime",
        texts="drug_type drug dose_val_rx dose_unit_rx route",  # a dose can be a range
    ),
    "pharmacy": layout_of("subject_id pharmacy_id", times="entertime"),
    "emar": layout_of(
        "subject_id hadm_id emar_seq pharmacy_id",
        times="charttime storetime",
        texts="medication event_txt",
    ),
    "emar_detail": layout_of(
        "subject_id emar_seq", texts="parent_field_ordinal dose_given dose_given_unit route"
    ),
    "procedureevents": layout_of(
        f"{_IN_ICU} orderid linkorderid",
        times="starttime endtime storetime",
        texts="ordercategorydescription",
    ),
    "inputevents": layout_of(
        f"{_IN_ICU} orderid linkorderid",
        times="starttime endtime storetime",
        numbers="amount rate",
        texts="amountuom rateuom ordercategorydescription",
    ),
    "outputevents": layout_of(
        _IN_ICU, times="charttime storetime", numbers="value", texts="valueuom"
    ),
    "labevents": layout_of(
        "subject_id hadm_id specimen_id itemid",
        times="charttime storetime",
        numbers="valuenum",
        texts="value valueuom comments",
    ),
    "chartevents": layout_of(
        _IN_ICU, times="charttime storetime", numbers="valuenum", texts="value valueuom"
    ),
}

DETAILS = ("pharmacy", "emar_detail")
"""These give no events, and serve the queries of other tables."""

LAYOUTS = RECORDS | DICTIONARIES

OPTIONAL = {
    "transfers": "ward moves",
    "services": "clinical services",
    "omr": "outpatient measurements",
    "procedures_icd": "billed procedures",
    "microbiologyevents": "cultures",
    "prescriptions": "prescriptions",
    "pharmacy": "times at which orders were placed, and some show early",
    "emar": "record of doses given on the medication chart",
    "emar_detail": "amounts for the doses on the medication chart",
    "d_icd_diagnoses": "names for diagnosis codes",
    "d_icd_procedures": "names for procedure codes",
}
"""Tables that a source may lack, with what the store then lacks."""
