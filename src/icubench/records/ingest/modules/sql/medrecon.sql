-- What the patient says they take at home. The table repeats a drug for each class it is in.
SELECT
    subject_id, hadm_id, charttime AS time,
    'HOME_MEDICATION//' || plain(name) AS code,
    'home_medication' AS kind,
    plain(name) AS description,
    if(code IS NULL, 'no name', NULL) AS dropped
FROM medrecon
LEFT JOIN edstays USING (subject_id, stay_id)
