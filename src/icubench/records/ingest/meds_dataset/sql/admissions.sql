-- MEDS_DEATH holds the hospital's time of death, or else a date, which reads as midnight.
SELECT
    subject_id, hadm_id, admitted.time AS admittime, discharged.time AS dischtime,
    admitted.part[2] AS admission_type, admitted.part[3] AS admission_location,
    discharged.part[2] AS discharge_location,
    coalesce(admitted.insurance, answers.insurance) AS insurance,
    coalesce(admitted.language, answers.language) AS language,
    coalesce(admitted.marital_status, answers.marital_status) AS marital_status,
    coalesce(admitted.race, answers.race) AS race,
    CASE WHEN died <> died::DATE AND died >= admittime
        AND (died <= dischtime OR discharge_location = 'DIED') THEN died
    END AS deathtime,
    coalesce(deathtime IS NOT NULL OR discharge_location = 'DIED', false)::BIGINT
        AS hospital_expire_flag
FROM (FROM parts WHERE topic = 'hospital_admission') AS admitted
LEFT JOIN (FROM parts WHERE topic = 'hospital_discharge') AS discharged USING (subject_id, hadm_id)
LEFT JOIN (  -- events of their own since MIMIC_IV_MEDS 0.2
    SELECT
        subject_id, hadm_id,
        min(part[2]) FILTER (topic = 'insurance') AS insurance,
        min(part[2]) FILTER (topic = 'language') AS language,
        min(part[2]) FILTER (topic = 'marital_status') AS marital_status,
        min(part[2]) FILTER (topic = 'race') AS race
    FROM parts
    GROUP BY subject_id, hadm_id
) AS answers USING (subject_id, hadm_id)
LEFT JOIN (
    SELECT subject_id, min(time) AS died FROM parts WHERE topic = 'meds_death' GROUP BY subject_id
) USING (subject_id)
