SELECT
    subject_id, hadm_id, allergytime AS time, allergyenteredtime AS available_time,
    lower(prose(allergyname)) AS text_value,
    'ALLERGY//' || text_value AS code, 'demographic' AS kind, 'Allergy' AS description,
    CASE
        WHEN text_value IS NULL THEN 'no name'
        WHEN row_number() OVER (
            PARTITION BY stay_id, text_value ORDER BY greatest(time, available_time), time
        ) > 1 THEN 'entered before'
    END AS dropped
FROM allergy
