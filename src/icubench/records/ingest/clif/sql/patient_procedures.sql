-- Billed procedures count as coded after discharge. CPT codes are mostly doctors' fees.
WITH coded AS (
    SELECT
        *,
        regexp_extract(procedure_code_format, '^icd_?(9|10)', 1) AS version,
        upper(replace(procedure_code, '.', '')) AS icd
    FROM patient_procedures
)

SELECT
    subject_id, hadm_id, ended AS time, 'billed_procedure' AS kind,
    'PROCEDURE//ICD//' || version || '//' || icd AS code,
    'ICD-' || version || ' procedure ' || icd AS description,
    CASE
        WHEN code IS NULL OR version = '' THEN 'not an ICD code'
        WHEN ended IS NULL THEN 'not discharged'
    END AS dropped
FROM coded
LEFT JOIN admission_ends USING (hadm_id)
