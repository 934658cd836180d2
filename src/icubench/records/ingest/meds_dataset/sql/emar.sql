-- Only meds_etl's doses have a start. Their `time` is when they were stored.
SELECT
    subject_id, hadm_id, coalesce(start, time) AS charttime, time AS storetime,
    part[2] AS medication, part[3] AS event_txt
FROM parts
WHERE topic = 'medication'
