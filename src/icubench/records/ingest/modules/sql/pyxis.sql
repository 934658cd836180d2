-- Taken from the department's drug cabinet, which is its nearest record of a dose given.
SELECT
    subject_id, hadm_id, charttime AS time,
    'ED_DISPENSED//' || plain(name) AS code,
    'administration' AS kind,
    plain(name) AS description,
    'dispensed in the emergency department' AS text_value,
    if(code IS NULL, 'no name', NULL) AS dropped
FROM pyxis
LEFT JOIN edstays USING (subject_id, stay_id)
