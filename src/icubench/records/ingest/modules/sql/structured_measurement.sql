-- A cardiologist enters these after the study, and the table does not say when: allow a day.
SELECT
    subject_id, measurement_datetime AS time,
    measurement_datetime + INTERVAL 24 HOURS AS available_time,
    'ECHO//' || measurement AS code,
    'study' AS kind,
    'Echo: ' || coalesce(measurement_description, replace(measurement, '_', ' ')) AS description,
    try_cast(result AS FLOAT) AS numeric_value,
    if(numeric_value IS NULL, prose(result), NULL) AS text_value,
    plain(unit) AS unit,
    CASE WHEN code IS NULL THEN 'no name' WHEN prose(result) IS NULL THEN 'no value' END AS dropped
FROM structured_measurement
