-- What the stays table tells, as events: each at the time it became true.
WITH ours AS (FROM stays SEMI JOIN listed_stays USING (stay_id)),

admissions AS (
    SELECT subject_id, hadm_id, least(min(admitted), min(enter)) AS began,
        greatest(max(discharged), max(leave)) AS ended, max(death_time) AS died
    FROM ours
    GROUP BY subject_id, hadm_id
),

happenings AS (
    SELECT subject_id, hadm_id, stay_id, enter AS time, 'icu_entry' AS kind,
        coalesce(care_unit, 'ICU') AS description, 'ICU_ADMISSION//' || description AS code
    FROM ours
    UNION ALL
    SELECT subject_id, hadm_id, stay_id, leave, 'icu_exit', 'ICU exit', 'ICU_DISCHARGE' FROM ours
    UNION ALL
    SELECT subject_id, hadm_id, NULL, began, 'admission', 'Admission', 'HOSPITAL_ADMISSION'
    FROM admissions
    UNION ALL
    SELECT subject_id, hadm_id, NULL, ended, 'discharge', 'Hospital discharge', 'HOSPITAL_DISCHARGE'
    FROM admissions
    UNION ALL
    SELECT subject_id, hadm_id, NULL, died, 'death', 'Death', 'MEDS_DEATH'
    FROM admissions
    WHERE died IS NOT NULL
)

FROM happenings
UNION ALL BY NAME
SELECT subject_id, min(least(admitted, enter)) - INTERVAL 1 SECOND AS time, 'sex' AS kind,
    'Sex' AS description, arg_min(sex, enter) AS text_value, 'GENDER//' || text_value AS code
FROM ours
WHERE sex IS NOT NULL
GROUP BY subject_id
UNION ALL BY NAME
SELECT subject_id, 'no start, or no later end' AS dropped
FROM listed_stays
WHERE NOT coalesce(enter < leave, false)
