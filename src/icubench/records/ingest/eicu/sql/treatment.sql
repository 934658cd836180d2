-- The staff's list of treatments. Like the problem list, it is kept from every system.
SELECT
    subject_id, hadm_id, stay_id, treatmenttime AS time, ended AS available_time,
    plain(treatmentstring) AS description,
    'LISTED_TREATMENT//' || description AS code, 'listed_treatment' AS kind,
    if(description IS NULL, 'no name', NULL) AS dropped
FROM treatment
JOIN (SELECT stay_id, ended FROM patient) USING (stay_id)
