-- What the patient took before admission.
SELECT
    subject_id, hadm_id, drugtime AS time, drugenteredtime AS available_time,
    lower(prose(drugname)) AS description,
    'HOME_MEDICATION//' || description AS code, 'home_medication' AS kind,
    CASE
        WHEN description IS NULL THEN 'no name'
        WHEN row_number() OVER (
            PARTITION BY stay_id, description ORDER BY greatest(time, available_time), time
        ) > 1 THEN 'entered before'
    END AS dropped
FROM admissiondrug
