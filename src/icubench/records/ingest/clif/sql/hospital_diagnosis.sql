-- Coded after discharge, even those marked as present on admission. CLIF ranks only the first.
WITH coded AS (
    SELECT
        *,
        regexp_extract(diagnosis_code_format, '^icd_?(9|10)', 1) AS version,
        upper(replace(diagnosis_code, '.', '')) AS icd,
        if(version = '9' AND icd LIKE 'E%', 4, 3) AS category_length
    FROM hospital_diagnosis
)

SELECT
    subject_id, hadm_id, ended AS time, 'diagnosis' AS kind,
    'DIAGNOSIS//ICD//' || version || '//' || icd AS code,
    rtrim(printf('ICD-%s %s.%s', version, icd[:category_length], icd[category_length + 1:]), '.')
        AS description,
    CASE
        WHEN lower(diagnosis_primary) IN ('1', '1.0', 'true') THEN 1
        WHEN diagnosis_primary IS NOT NULL THEN 2
    END AS numeric_value,
    CASE
        WHEN code IS NULL OR version = '' THEN 'no code'
        WHEN NOT regexp_full_match(icd, if(version = '9', '[0-9VE]', '[A-Z]') || '\d\w{1,6}')
            THEN 'not an ICD code (a spreadsheet may have lost a leading zero)'
        WHEN ended IS NULL THEN 'not discharged'
    END AS dropped
FROM coded
LEFT JOIN admission_ends USING (hadm_id)
