-- The ICU stays that have a start and a later end. A stay ends at death if that comes first.
WITH admitted AS (
    SELECT DISTINCT
        subject_id, hadm_id, admittime, dischtime,
        CASE WHEN deathtime IS NOT NULL OR hospital_expire_flag = 1
            THEN time_of_death(deathtime, dischtime, last_exit)
        END AS death_time,
        coalesce(deathtime, dischtime) AS earliest_death
    FROM admissions
    LEFT JOIN (SELECT hadm_id, max(outtime) AS last_exit FROM icustays GROUP BY hadm_id)
        USING (hadm_id)
),

-- An organ donor is admitted again after death, and dies a second time in the record.
first_deaths AS (
    SELECT subject_id, arg_min(hadm_id, death_time) AS died_in, min(earliest_death) AS died
    FROM admitted
    WHERE death_time >= admittime
    GROUP BY subject_id
)

SELECT DISTINCT
    stay_id,
    icustays.subject_id,
    icustays.hadm_id,
    intime AS enter,
    least(outtime, death_time, if(died_in <> icustays.hadm_id, died, NULL)) AS leave,
    first_careunit AS care_unit,
    anchor_age + year(intime) - anchor_year AS age,  -- anchor_age is the age in anchor_year
    upper(gender) AS sex,
    admittime AS admitted,
    dischtime AS discharged,
    admitted.death_time,
    coalesce(admitted.death_time <= outtime, false) AS died_in_icu,
    admitted.death_time IS NOT NULL AS died_in_hospital
FROM icustays
JOIN patients USING (subject_id)
JOIN admitted USING (subject_id, hadm_id)
LEFT JOIN first_deaths USING (subject_id)
WHERE stay_id IS NOT NULL
    AND outtime IS NOT NULL
    AND intime < leave
