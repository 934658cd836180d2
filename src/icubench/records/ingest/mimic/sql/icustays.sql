-- Entry and exit as separate events. The last care unit and the length of stay are never read.
WITH judged AS (
    SELECT
        icustays.*,
        CASE
            WHEN stay_id IN (SELECT stay_id FROM stays) THEN NULL
            WHEN intime IS NULL OR outtime IS NULL THEN 'no start or end'
            WHEN outtime <= intime THEN 'ends before it starts'
            WHEN hadm_id IN (SELECT hadm_id FROM admissions) THEN 'starts after death'
            ELSE 'unknown admission'
        END AS dropped
    FROM icustays
)

SELECT
    subject_id, hadm_id, stay_id, dropped, intime AS time,
    'ICU_ADMISSION//' || coalesce(first_careunit, 'UNK') AS code,
    'icu_entry' AS kind,
    coalesce(first_careunit, 'ICU') AS description
FROM judged
UNION ALL
SELECT subject_id, hadm_id, stay_id, NULL, outtime, 'ICU_DISCHARGE', 'icu_exit', 'ICU exit'
FROM judged
WHERE dropped IS NULL
