-- A hospital's events, read through its mapping. Unmapped names stay out, since nobody has checked
-- that they do not tell the outcome.
WITH on_one_clock AS (
    -- Times whose offsets from UTC differ move to the offset of their stay's first event.
    SELECT * REPLACE (time + lag AS time, end_time + lag AS end_time,
        available_time + lag AS available_time)
    FROM (
        SELECT *, to_minutes(coalesce(first_offset - utc_offset, 0)) AS lag
        FROM events
        LEFT JOIN (
            SELECT stay_id, arg_min(utc_offset, (time IS NULL, time, utc_offset)) AS first_offset
            FROM events
            WHERE utc_offset IS NOT NULL
            GROUP BY stay_id
        ) USING (stay_id)
    )
),

judged AS (
    SELECT
        subject_id, stay_id, hadm_id, time, end_time, available_time, rank, ended,
        meaning, concept, label, specimen,
        if(meaning LIKE 'icd%', NULL, round(number * factor + shift, 6)) AS amount,
        if(amount IS NULL, prose(value), NULL) AS words,
        if(amount IS NULL, plain(unit), to_unit) AS stored_unit,  -- "<5" is not converted
        upper(trim(value)) AS icd,
        CASE
            WHEN plain(name) IS NULL THEN 'no name'
            WHEN meaning IS NULL
                THEN 'unmapped: ' || nfc_normalize(trim(name)) || coalesce(' [' || plain(unit) || ']', '')
            WHEN meaning = 'ignore' THEN 'ignored by the mapping'
            WHEN hadm_id IS NULL THEN 'its stay is left out'
            WHEN meaning LIKE 'icd%' THEN if(
                regexp_full_match(icd, if(meaning = 'icd9', '[0-9VE]', '[A-Z]') || '\d\w{1,2}\.?\w{0,4}'),
                NULL, 'not an ICD code (a spreadsheet may have lost a leading zero)'
            )
            WHEN time IS NULL THEN 'no time'
            WHEN end_time < time THEN 'ends before it starts'
            WHEN meaning IN ('chart', 'lab', 'output', 'note', 'study', 'culture_result')
                AND plain(value) IS NULL THEN 'no value'
            WHEN high IS NOT NULL AND lower(value) IN ('none', '-') THEN 'no value'
            WHEN meaning NOT IN ('procedure', 'end_of_life')
                AND regexp_full_match(value, '#[A-Z/0]+[!?]|##+') THEN 'a spreadsheet''s error'
            -- A spreadsheet turns 3-14 and 1.5 into dates. Only a charted date can be meant.
            WHEN (meaning IN ('lab', 'output', 'infusion', 'bolus') OR high IS NOT NULL)
                AND number IS NULL
                AND regexp_matches(
                    regexp_replace(value, '(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec', '@'),
                    '^(\d+[-./]\d+[-./]\d+|\d\d?:\d\d:\d\d|\d+[-. ]*@([-. ]*\d|$)|@[-. ]*\d)'
                )
                THEN 'a date in place of a number'
            WHEN amount NOT BETWEEN low AND high THEN 'out of bounds'
        END AS dropped
    FROM on_one_clock
    LEFT JOIN mapping USING (key)
    LEFT JOIN (
        SELECT stay_id, hadm_id,
            max(greatest(discharged, leave)) OVER (PARTITION BY subject_id, hadm_id) AS ended
        FROM stays
    ) USING (stay_id)
),

kept AS (
    SELECT *, row_number() OVER (
        PARTITION BY subject_id ORDER BY time, label, end_time, amount, words, available_time
    ) AS serial
    FROM judged
    WHERE dropped IS NULL
),

-- A rate holds until the row's end_time, or else until the next rate. A rate of 0 is a stop.
rates AS (
    SELECT
        *,
        coalesce(lag(coalesce(amount, 1) > 0 AND coalesce(end_time, 'infinity') >= next_time)
            OVER drug, false) AS was_running,
        lag(amount) OVER drug = amount AS same_rate
    FROM (
        SELECT *, lead(time) OVER (PARTITION BY stay_id, label ORDER BY serial) AS next_time
        FROM kept
        WHERE meaning = 'infusion'
    )
    WINDOW drug AS (PARTITION BY stay_id, label ORDER BY serial)
),

steps AS (
    SELECT * REPLACE (CASE
        -- A total over an interval, such as urine or fluid since the last entry, is known at its end.
        WHEN meaning IN ('chart', 'lab', 'output', 'bolus') THEN coalesce(end_time, time)
        -- What grew takes days to exist, so it does not show at collection under either clock.
        WHEN meaning = 'culture_result'
            THEN greatest(time, end_time, coalesce(available_time, time + INTERVAL 7 DAYS))
        ELSE time
    END AS time),
        if(meaning = 'end_of_life', 'chart', meaning) AS kind
    FROM kept
    WHERE meaning NOT IN ('infusion', 'procedure', 'icd9', 'icd10')
    UNION ALL BY NAME
    -- A procedure's value is often its duration, so it is not read.
    SELECT * EXCLUDE (amount, words, stored_unit), 'procedure' AS kind
    FROM kept
    WHERE meaning = 'procedure'
    UNION ALL BY NAME
    SELECT * EXCLUDE (words, available_time) REPLACE (
        end_time AS time, date_diff('minute', time, end_time) AS amount, 'min' AS stored_unit
    ), 'procedure_end' AS kind
    FROM kept
    WHERE meaning = 'procedure' AND end_time IS NOT NULL
    UNION ALL BY NAME
    SELECT * REPLACE (nullif(amount, 0) AS amount, CASE
        WHEN if(was_running, same_rate, amount = 0) THEN 'repeats the rate'
    END AS dropped), CASE
        WHEN amount = 0 THEN 'infusion_end' WHEN was_running THEN 'infusion_change'
        ELSE 'infusion_start'
    END AS kind
    FROM rates
    UNION ALL BY NAME
    SELECT * EXCLUDE (amount, words, stored_unit, available_time) REPLACE (end_time AS time),
        'infusion_end' AS kind
    FROM rates
    WHERE amount IS DISTINCT FROM 0 AND end_time < coalesce(next_time, 'infinity')
)

SELECT
    subject_id, hadm_id, stay_id, time, kind, concept, dropped, label AS description,
    coalesce(available_time, CASE
        WHEN kind = 'lab' THEN assumed_result_time(time, concept)
        WHEN kind IN ('note', 'study') THEN greatest(time, end_time) + INTERVAL 24 HOURS
        ELSE time
    END) AS available_time,
    amount AS numeric_value, words AS text_value,
    if(amount IS NULL AND words IS NULL, NULL, stored_unit) AS unit,
    if(meaning = 'end_of_life' OR tells_end_of_life(words), 'end_of_life', 'clinical') AS relevance,
    upper(kind) || '//' || label || if(relevance = 'clinical', '', '//END_OF_LIFE') AS code,
    if(meaning = 'procedure', serial, NULL) AS order_id,
    specimen AS specimen_type,
    CASE WHEN kind = 'lab' THEN dense_rank() OVER (PARTITION BY subject_id ORDER BY time, specimen)
    END AS specimen_id
FROM steps
UNION ALL BY NAME
-- Whatever time a diagnosis carries, it is taken as coded at discharge.
SELECT
    subject_id, hadm_id, ended AS time, 'diagnosis' AS kind, rank AS numeric_value,
    'DIAGNOSIS//ICD//' || meaning[4:] || '//' || replace(icd, '.', '') AS code,
    'ICD-' || meaning[4:] || ' ' || icd AS description
FROM kept
WHERE meaning LIKE 'icd%'
UNION ALL BY NAME
SELECT subject_id, dropped FROM judged WHERE dropped IS NOT NULL
