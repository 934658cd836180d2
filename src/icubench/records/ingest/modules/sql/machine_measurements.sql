-- The machine prints its reading at once, but nobody sets its clock. Two hours allow for a missed
-- change to summer time and an hour of drift. Times are in ms; 29999 or the like is "not measured".
WITH readings AS (
    SELECT
        subject_id, ecg_time,
        prose(concat_ws('; ', *COLUMNS('^report_'))) AS reading,
        if(rr_interval BETWEEN 200 AND 6000, round(60000 / rr_interval), NULL)::INTEGER AS rate,
        if(qrs_end - qrs_onset BETWEEN 30 AND 400, qrs_end - qrs_onset, NULL)::INTEGER AS qrs,
        if(t_end - qrs_onset BETWEEN 150 AND 900, t_end - qrs_onset, NULL)::INTEGER AS qt
    FROM machine_measurements
)

SELECT
    subject_id, ecg_time AS time, ecg_time + INTERVAL 2 HOURS AS available_time,
    'ECG' AS code, 'study' AS kind, 'ECG (machine reading)' AS description,
    plain(concat_ws(
        '; ', reading, 'rate ' || rate || '/min', 'QRS ' || qrs || ' ms', 'QT ' || qt || ' ms'
    )) AS text_value,
    if(text_value IS NULL, 'no value', NULL) AS dropped
FROM readings
