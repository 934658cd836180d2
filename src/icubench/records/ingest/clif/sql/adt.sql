-- A move is dated at arrival. When the patient leaves again is read only for the ICU exit.
WITH ours AS (FROM stays SEMI JOIN adt USING (hadm_id))

SELECT
    subject_id, hadm_id, in_dttm AS time, 'transfer' AS kind,
    CASE location_category
        WHEN 'ed' THEN 'Emergency department'
        WHEN 'icu' THEN 'ICU'
        WHEN 'procedural' THEN 'Theatre or procedure room'
        WHEN 'stepdown' THEN 'Step-down unit'
        WHEN 'l_d' THEN 'Labour and delivery'
        WHEN 'other' THEN 'Another unit'
        ELSE upper(location_category[1]) || location_category[2:]
    END AS description,
    'TRANSFER_TO//' || location_category AS code,
    if(location_category = 'hospice', 'end_of_life', NULL) AS relevance,
    if(code IS NULL, 'no name', NULL) AS dropped
FROM adt
UNION ALL BY NAME
SELECT
    subject_id, hadm_id, stay_id, enter AS time, 'icu_entry' AS kind,
    coalesce(care_unit, 'ICU') AS description, 'ICU_ADMISSION//' || description AS code
FROM ours
UNION ALL BY NAME
SELECT
    subject_id, hadm_id, stay_id, leave AS time, 'icu_exit' AS kind, 'ICU exit' AS description,
    'ICU_DISCHARGE' AS code
FROM ours
