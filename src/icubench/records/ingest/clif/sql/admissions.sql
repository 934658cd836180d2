-- Each hospitalization, and whether it ended in death. CLIF's times are in UTC, where a registry's
-- bare date is a whole hour: 00:00, or midnight in North America.
WITH people AS (
    SELECT
        subject_id,
        min(birth_date) AS born,
        min(CASE sex_category WHEN 'male' THEN 'M' WHEN 'female' THEN 'F' END) AS sex,
        min(death_dttm) AS died,
        died = date_trunc('hour', died) AND (hour(died) = 0 OR hour(died) BETWEEN 4 AND 10)
            AS is_date
    FROM patient
    GROUP BY subject_id
),

distinct_rows AS (
    SELECT
        subject_id, hadm_id,
        min(admission_dttm) AS admitted, max(discharge_dttm) AS discharged,
        min(age_at_admission) AS age_at_admission, min(discharge_category) AS destination,
        min(admission_type_name) AS type_name, min(admission_type_category) AS type_category
    FROM hospitalization
    WHERE subject_id IS NOT NULL
    GROUP BY subject_id, hadm_id
)

SELECT
    *,
    if(NOT is_date AND died BETWEEN admitted AND discharged, died, NULL) AS timed_death,
    coalesce(destination = 'expired', false) OR timed_death IS NOT NULL AS died_in_hospital
FROM distinct_rows
LEFT JOIN people USING (subject_id)
