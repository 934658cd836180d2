-- A row is the rate at one moment, and most infusions have no last row that says so. A rate holds
-- for six hours. If none follows it has lapsed, which is not to say that it was stopped.
WITH parsed AS (
    SELECT
        *,
        infusiontime AS time,
        -- The unit ends the name, as in "Norepinephrine (ml/hr)", and is never converted.
        lower(regexp_extract(drugname, '\(\s*([^()]*/[a-zA-Z]+)\s*\)\s*$', 1)) AS written_unit,
        nullif(replace(regexp_replace(written_unit, '/hr?$', '/hour'), 'ml/', 'mL/'), '') AS unit,
        prose(regexp_replace(
            drugname, '(?i)^volume \(ml\)|ivf infused|(\(\s*([^()]*/[a-z]+|unknown)?\s*\)\s*)+$', '', 'g'
        )) AS name,
        number_in(drugrate) AS rate,
        regexp_matches(drugname, '(?i)^volume|infused') AS is_volume,  -- given since the last row
        coalesce(unit <> 'mL/hour' AND NOT is_volume, false) AS is_dose
    FROM infusiondrug
),

judged AS (
    SELECT
        *,
        max(time) FILTER (is_dose AND rate >= 0) OVER (drug ORDER BY time) AS last_dose,
        CASE
            WHEN time IS NULL THEN 'no time'
            WHEN name IS NULL THEN 'no name'
            WHEN rate IS NULL OR rate < 0 THEN 'no value'
            WHEN row_number() OVER (
                PARTITION BY hadm_id, lower(name), time
                ORDER BY coalesce(rate >= 0, false) DESC, is_dose DESC, rate DESC, drugname, stay_id
            ) > 1 THEN 'another rate in the same minute'
            WHEN NOT is_dose AND rate > 0 AND last_dose > time - INTERVAL 1 HOUR
                THEN 'repeats a value in another unit'
        END AS dropped
    FROM parsed
    WINDOW drug AS (PARTITION BY hadm_id, lower(name))
),

chained AS (
    SELECT
        *,
        time + INTERVAL 6 HOURS AS lapses,
        coalesce(lag(rate) OVER drug > 0 AND lag(lapses) OVER drug >= time, false) AS was_running,
        lag((rate, unit)) OVER drug IS NOT DISTINCT FROM (rate, unit) OR is_volume AS is_same,
        coalesce(lead(time) OVER drug <= lapses, false) AS is_followed,
        first(name) OVER drug AS first_spelling
    FROM judged
    WHERE dropped IS NULL
    WINDOW drug AS (PARTITION BY hadm_id, lower(name) ORDER BY time)
),

steps AS (
    SELECT
        subject_id, hadm_id, stay_id, first_spelling AS name, time,
        CASE
            WHEN rate = 0 THEN 'STOP'
            WHEN NOT was_running THEN 'START'
            WHEN is_same THEN 'SAME'
            ELSE 'CHANGE'
        END AS step,
        if(rate > 0 AND NOT is_volume, rate, NULL) AS numeric_value,
        if(numeric_value IS NULL, NULL, unit) AS unit,
        if(rate = 0 AND NOT was_running, 'zero, and was not running', NULL) AS dropped
    FROM chained
    UNION ALL
    SELECT subject_id, hadm_id, stay_id, first_spelling, lapses, 'LAPSE', NULL, NULL, NULL
    FROM chained
    WHERE rate > 0 AND NOT is_followed
)

SELECT
    * EXCLUDE (name, step),
    'CHARTED_RATE//' || step || '//' || name AS code,
    CASE
        WHEN step = 'START' THEN 'infusion_start'
        WHEN step IN ('SAME', 'CHANGE') THEN 'infusion_change'
        ELSE 'infusion_end'
    END AS kind,
    name AS description,
    vasoactive_wording(name) AS concept
FROM steps
UNION ALL BY NAME
SELECT subject_id, dropped FROM judged WHERE dropped IS NOT NULL
