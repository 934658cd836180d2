-- Coded after discharge. The same string can be a code of both ICD-9 and ICD-10.
SELECT
    subject_id, hadm_id, ended AS time,
    'PROCEDURE//ICD//' || icd_version || '//' || trim(icd_code) AS code,
    'billed_procedure' AS kind,
    seq_num AS numeric_value,
    CASE WHEN code IS NULL THEN 'no code' WHEN ended IS NULL THEN 'unknown admission' END AS dropped
FROM procedures_icd
LEFT JOIN admission_ends USING (hadm_id)
