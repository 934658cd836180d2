-- An order starts and ends in separate events, since its stop time is written in afterwards.
-- Its start can be set back to before it was placed. Its stop is rounded down to the hour, and so
-- would show before the doctor decided on it.
WITH orders AS (
    SELECT
        *,
        plain(drug) AS name,
        nullif(plain(dose_val_rx), '0') AS dose,  -- 0 stands for a sliding scale
        -- A base is the fluid that a drug is dissolved in, not an order for fluid.
        if(drug_type = 'BASE', 'BASE//', '') || name AS subject,
        if(drug_type = 'BASE', 'routine', NULL) AS relevance,
        CASE
            WHEN starttime IS NULL THEN 'no time'
            WHEN name IS NULL THEN 'no name'
            WHEN stoptime < starttime THEN 'ends before it starts'
        END AS dropped
    FROM prescriptions
    LEFT JOIN (SELECT subject_id, pharmacy_id, min(entertime) AS placed FROM pharmacy GROUP BY ALL)
        USING (subject_id, pharmacy_id)
)

SELECT
    subject_id, hadm_id, pharmacy_id AS order_id, name AS description, relevance, dropped,
    starttime AS time, placed AS available_time,
    'PRESCRIPTION//START//' || subject AS code, 'prescription' AS kind,
    plain(concat_ws(' ', dose || coalesce(' ' || dose_unit_rx, ''), route)) AS text_value
FROM orders
UNION ALL
SELECT
    subject_id, hadm_id, pharmacy_id, name, relevance, NULL,
    stoptime,
    greatest(placed, if(stoptime = date_trunc('hour', stoptime), stoptime + INTERVAL 3599 SECONDS, NULL)),
    'PRESCRIPTION//END//' || subject, 'prescription_end', NULL
FROM orders
WHERE dropped IS NULL AND stoptime IS NOT NULL
