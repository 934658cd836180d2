-- Birth, sex and death. The hospital's time of death is preferred to the registry's date.
WITH admitted AS (
    SELECT
        subject_id,
        max(admittime) AS last_admitted,
        max(ended) AS last_ended,
        min(time_of_death(deathtime, dischtime, last_exit)) FILTER (
            (deathtime IS NOT NULL OR hospital_expire_flag = 1)
            AND time_of_death(deathtime, dischtime, last_exit) >= admittime
        ) AS died
    FROM admissions
    LEFT JOIN admission_ends USING (hadm_id)
    LEFT JOIN (SELECT hadm_id, max(leave) AS last_exit FROM stays GROUP BY hadm_id) USING (hadm_id)
    GROUP BY subject_id
),

lives AS (
    SELECT
        subject_id,
        upper(gender) AS sex,
        make_timestamp(anchor_year - anchor_age, 1, 1, 0, 0, 0) AS born,
        -- A date of death before an admission is a clerical error.
        coalesce(
            died, if(end_of_day(dod) >= last_admitted, greatest(end_of_day(dod), last_ended), NULL)
        ) AS died
    FROM patients
    LEFT JOIN admitted USING (subject_id)
)

SELECT subject_id, born AS time, 'MEDS_BIRTH' AS code, 'birth' AS kind, 'Birth' AS description,
    NULL AS text_value
FROM lives
UNION ALL
SELECT subject_id, born, 'GENDER//' || sex, 'sex', 'Sex', sex
FROM lives WHERE sex IS NOT NULL AND born IS NOT NULL
UNION ALL
SELECT subject_id, died, 'MEDS_DEATH', 'death', 'Death', NULL
FROM lives WHERE died IS NOT NULL
