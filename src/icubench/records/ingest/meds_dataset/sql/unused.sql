SELECT subject_id, coalesce('code not used: ' || part[1], 'no code') AS dropped
FROM parts
WHERE topic IS NULL OR topic NOT IN (
    'meds_birth', 'meds_death', 'gender', 'hospital_admission', 'hospital_discharge',
    'icu_admission', 'icu_discharge', 'transfer_to', 'service', 'outpatient', 'lab',
    'subject_fluid_output', 'infusion_start', 'infusion_end', 'procedure', 'medication',
    'prescription', 'diagnosis_icd', 'procedure_icd', 'insurance', 'language', 'marital_status',
    'race'
)
