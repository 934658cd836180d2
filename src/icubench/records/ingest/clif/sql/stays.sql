-- CLIF has no stays. One is a run of ICU rows, and ends at death if that comes first. A gap that
-- no other unit fills may last an hour. A stay is named for its hospitalization and its place
-- there: 01, 02 and so on.
WITH located AS (
    SELECT
        *,
        coalesce(out_dttm, lead(in_dttm) OVER moves, discharged) AS moved_on,
        if(lag(location_category) OVER moves = 'icu', INTERVAL 1 HOUR, INTERVAL 0 HOUR) AS longest_gap,
        max(in_dttm) OVER (PARTITION BY hadm_id) AS last_move
    FROM (SELECT DISTINCT * FROM adt WHERE location_category IS NOT NULL AND in_dttm IS NOT NULL)
    JOIN admissions USING (subject_id, hadm_id)
    WINDOW moves AS (PARTITION BY hadm_id ORDER BY in_dttm, out_dttm, location_category)
),

intensive AS (
    SELECT
        *,
        coalesce(in_dttm > max(moved_on) OVER earlier + longest_gap, true) AS is_entry
    FROM located
    WHERE location_category = 'icu' AND in_dttm < moved_on
    WINDOW earlier AS (
        PARTITION BY hadm_id ORDER BY in_dttm
        RANGE BETWEEN UNBOUNDED PRECEDING AND INTERVAL 1 MICROSECOND PRECEDING
    )
),

runs AS (
    SELECT
        hadm_id, place,
        min(in_dttm) AS enter, max(moved_on) AS icu_exit, max(last_move) AS last_move,
        arg_min(unit, (in_dttm, unit)) AS care_unit,
        coalesce(arg_min(hospital_id, (in_dttm, hospital_id)), 'unnamed') AS hospital
    FROM (
        SELECT
            *,
            -- A site's own name for a unit is often a bare code, such as N08S.
            CASE
                WHEN regexp_matches(location_name, '(?i)intensive|care unit') THEN location_name
                ELSE replace(replace(location_type, '_icu', ' ICU'), '_', ' ')
            END AS unit,
            count(DISTINCT in_dttm) FILTER (is_entry) OVER (PARTITION BY hadm_id ORDER BY in_dttm)
                AS place
        FROM intensive
    )
    GROUP BY hadm_id, place
),

ends AS (
    SELECT
        *,
        max(icu_exit) OVER (PARTITION BY hadm_id) AS last_exit,
        -- Without a time of death, a patient who never moved on died in the unit.
        if(
            died_in_hospital,
            coalesce(timed_death, if(last_move < last_exit, last_exit, greatest(discharged, last_exit))),
            NULL
        ) AS death_time
    FROM runs
    JOIN admissions USING (hadm_id)
)

SELECT
    printf('%d%02d', hadm_id, place) AS stay_name,
    subject_id, hadm_id, hospital, enter, least(icu_exit, death_time) AS leave, care_unit,
    coalesce(age_at_admission, date_sub('year', born, enter)) AS age,
    sex, admitted, discharged, death_time, died_in_hospital,
    coalesce(death_time <= icu_exit, false) AS died_in_icu
FROM ends
-- An organ donor is admitted again after death.
LEFT JOIN (SELECT subject_id, min(timed_death) AS first_death FROM admissions GROUP BY subject_id)
    USING (subject_id)
WHERE enter < least(leave, first_death)
