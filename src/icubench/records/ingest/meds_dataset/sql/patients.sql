SELECT
    subject_id,
    min(part[2]) FILTER (topic = 'gender') AS gender,
    0 AS anchor_age,
    year(min(time) FILTER (topic = 'meds_birth')) AS anchor_year,
    min(time) FILTER (topic = 'meds_death') AS dod
FROM parts
GROUP BY subject_id
