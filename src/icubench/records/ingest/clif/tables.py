"""The CLIF tables that are read, and which of their columns."""

from icubench.core.tables.layout import layout_of

COHORT = {
    "hospitalization": layout_of(
        "",
        instants="admission_dttm discharge_dttm",
        numbers="age_at_admission?",
        texts="patient_id hospitalization_id discharge_category "
        "admission_type_name? admission_type_category?",
    ),
    "adt": layout_of(
        "",
        instants="in_dttm out_dttm",
        texts="hospitalization_id location_category location_name? location_type? hospital_id?",
    ),
    "patient": layout_of(
        "",
        instants="birth_date? death_dttm?",
        texts="patient_id sex_category? race_name? race_category? language_name?",
    ),
}

_MEDICATION = layout_of(
    "",
    instants="admin_dttm",
    numbers="med_dose",
    texts="hospitalization_id med_order_id? med_name? med_category med_dose_unit "
    "med_route_category? mar_action_category? mar_action_group?",
)
_CULTURE_TIMES = "order_dttm? collect_dttm result_dttm"
_SPECIMEN = "hospitalization_id fluid_name? fluid_category"

EVENTS = {
    "vitals": layout_of(
        "",
        instants="recorded_dttm",
        numbers="vital_value",
        texts="hospitalization_id vital_category vital_name? meas_site_name?",
    ),
    "labs": layout_of(
        "",
        instants="lab_order_dttm? lab_collect_dttm lab_result_dttm",
        numbers="lab_value_numeric?",
        texts="hospitalization_id lab_name? lab_category lab_value? reference_unit? "
        "lab_specimen_category?",
    ),
    "patient_assessments": layout_of(
        "",
        instants="recorded_dttm",
        numbers="numerical_value",
        texts="hospitalization_id assessment_category categorical_value? text_value?",
    ),
    "respiratory_support": layout_of(
        "",
        instants="recorded_dttm",
        numbers="fio2_set? lpm_set? peep_set? tidal_volume_set? resp_rate_set? "
        "pressure_support_set? pressure_control_set? peak_inspiratory_pressure_set? "
        "tidal_volume_obs? plateau_pressure_obs? peak_inspiratory_pressure_obs? peep_obs? "
        "minute_vent_obs? mean_airway_pressure_obs?",
        texts="hospitalization_id device_name? device_category mode_name? mode_category? "
        "tracheostomy?",
    ),
    "medication_admin_continuous": _MEDICATION,
    "medication_admin_intermittent": _MEDICATION,
    "output": layout_of(
        "",
        instants="recorded_dttm",
        numbers="output_volume",
        texts="hospitalization_id output_name? output_category output_group?",
    ),
    "input": layout_of(
        "",
        instants="recorded_dttm",
        numbers="input_volume",
        texts="hospitalization_id input_name? input_category",
    ),
    "intake_output": layout_of(
        "in_out_flag",
        instants="intake_dttm",
        numbers="amount",
        texts="hospitalization_id fluid_name",
    ),
    "crrt_therapy": layout_of(
        "",
        instants="recorded_dttm",
        numbers="blood_flow_rate? dialysate_flow_rate? ultrafiltration_out?",
        texts="hospitalization_id crrt_mode_category",
    ),
    "ecmo_mcs": layout_of(
        "",
        instants="recorded_dttm",
        numbers="flow?",
        texts="hospitalization_id device_category? mcs_group?",
    ),
    "position": layout_of(
        "", instants="recorded_dttm", texts="hospitalization_id position_category"
    ),
    "code_status": layout_of(
        "", instants="start_dttm", texts="patient_id code_status_name? code_status_category"
    ),
    "microbiology_culture": layout_of(
        "",
        instants=_CULTURE_TIMES,
        texts=f"{_SPECIMEN} method_category? organism_name? organism_category",
    ),
    "microbiology_nonculture": layout_of(
        "",
        instants=_CULTURE_TIMES,
        texts=f"{_SPECIMEN} micro_order_name? organism_category? result_name? result_category?",
    ),
    "hospital_diagnosis": layout_of(
        "", texts="hospitalization_id diagnosis_code diagnosis_code_format diagnosis_primary?"
    ),
    "patient_procedures": layout_of(
        "", texts="hospitalization_id procedure_code procedure_code_format"
    ),
}

LAYOUTS = COHORT | EVENTS

MISSED = {
    "patient": "sex or race",
    "vitals": "vital signs",
    "labs": "lab results",
    "patient_assessments": "GCS or RASS",
    "respiratory_support": "breathing support",
    "medication_admin_continuous": "infusions",
    "medication_admin_intermittent": "single doses",
    "output": "urine output",
    "crrt_therapy": "dialysis",
    "code_status": "code status, and windows go on after a decision for comfort care",
    "microbiology_culture": "cultures",
    "hospital_diagnosis": "diagnoses, which SUP-MIMIC needs",
}
"""The optional tables whose absence matters, with what the store then lacks."""
