-- Every unit stay, on a clock that it shares with the others of its hospital stay. The dates are
-- placeholders: a person's hospital stays cannot be ordered, and are only kept apart.
WITH identified AS (
    SELECT DISTINCT
        *,
        patientunitstayid AS stay_id,
        -- Without its offset from admission, a unit stay cannot be placed among the others.
        if(hospitaladmitoffset IS NULL, -stay_id, coalesce(patienthealthsystemstayid, -stay_id))
            AS hadm_id,
        -- The person 002-1039 is 2000001039. An id of any other shape is hashed.
        if(
            regexp_full_match(trim(uniquepid), '\d{3}-[1-9]\d{0,8}'),
            try_cast(left(trim(uniquepid), 3) AS BIGINT) * 1_000_000_000
                + try_cast(trim(uniquepid)[5:] AS BIGINT),
            ('0x1' || left(md5(coalesce(plain(uniquepid), hadm_id::VARCHAR)), 12))::BIGINT
        ) AS subject_id
    FROM patient
    WHERE patientunitstayid IS NOT NULL
),

placed AS (
    SELECT
        *,
        TIMESTAMP '2000-01-01' + to_years(
            5 * (dense_rank() OVER (PARTITION BY subject_id ORDER BY hadm_id) - 1)::INTEGER
        ) AS admitted,
        admitted - to_minutes(coalesce(hospitaladmitoffset, 0)::BIGINT) AS enter,
        enter + to_minutes(unitdischargeoffset::BIGINT) AS recorded_exit,
        enter + to_minutes(hospitaldischargeoffset::BIGINT) AS discharged,
        coalesce(unitdischargestatus ILIKE 'expired', false) AS died_in_icu
    FROM identified
),

-- A stay is over once the next has begun, or that entry would show in its last windows.
bounded AS (
    SELECT
        *,
        if(
            recorded_exit > enter,
            least(recorded_exit, min(enter) FILTER (recorded_exit > enter) OVER later_stays),
            recorded_exit
        ) AS leave
    FROM placed
    WINDOW later_stays AS (
        PARTITION BY subject_id, hadm_id ORDER BY enter
        RANGE BETWEEN INTERVAL 1 SECOND FOLLOWING AND UNBOUNDED FOLLOWING
    )
)

SELECT
    stay_id, subject_id, hadm_id, enter, leave, admitted, discharged, died_in_icu,
    hospitalid::VARCHAR AS hospital,
    if(unitstaytype ILIKE 'stepdown%', 'Step-down or other unit', plain(unittype)) AS care_unit,
    if(age LIKE '%>%', 90, try_cast(replace(age, ',', '.') AS DOUBLE)) AS age,
    CASE lower(trim(gender)) WHEN 'female' THEN 'F' WHEN 'male' THEN 'M' END AS sex,
    -- When the hospital stay's outcome and codes may be known: never inside a unit stay.
    greatest(max(discharged) OVER admission, max(leave) OVER admission) AS ended,
    died_in_icu OR coalesce(hospitaldischargestatus ILIKE 'expired', false) AS died_in_hospital,
    CASE WHEN died_in_icu THEN leave WHEN died_in_hospital THEN ended END AS death_time,
    row_number() OVER (admission ORDER BY enter, stay_id) = 1 AS is_first,
    row_number() OVER (admission ORDER BY leave DESC, stay_id) = 1 AS is_last,
    ethnicity, hospitaladmitsource, unitadmitsource, hospitaldischargelocation,
    admissionweight, admissionheight
FROM bounded
WINDOW admission AS (PARTITION BY subject_id, hadm_id)
ORDER BY stay_id
