SELECT
    subject_id, hadm_id, icustay_id AS stay_id,
    min(part[2]) FILTER (topic = 'icu_admission') AS first_careunit,
    min(time) FILTER (topic = 'icu_admission') AS intime,
    max(time) FILTER (topic = 'icu_discharge') AS outtime
FROM parts
WHERE topic IN ('icu_admission', 'icu_discharge')
GROUP BY subject_id, hadm_id, icustay_id
