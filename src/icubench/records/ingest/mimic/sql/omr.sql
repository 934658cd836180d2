-- Outpatient measurements have only a date. Their names hold their units: "Weight (Lbs)".
SELECT
    subject_id,
    end_of_day(chartdate) AS time,
    'OUTPATIENT//' || result_name AS code,
    'outpatient' AS kind,
    result_name AS description,
    try_cast(replace(result_value, ',', '.') AS FLOAT) AS numeric_value,
    if(numeric_value IS NULL, plain(result_value), NULL) AS text_value,
    if(result_name LIKE 'Blood Pressure%', 'mmHg', NULL) AS unit,
    CASE
        WHEN result_name IS NULL THEN 'no name'
        WHEN plain(result_value) IS NULL THEN 'no value'
    END AS dropped
FROM omr
