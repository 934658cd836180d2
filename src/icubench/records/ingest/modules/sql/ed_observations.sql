-- Each row of `taken` (triage or vitalsign) holds a set of observations. Its stay_id is that of
-- the emergency visit, so it is not passed on.
WITH sets AS (SELECT *, row_number() OVER () AS set_id FROM taken),

observations AS (
    SELECT subject_id, hadm_id, time, set_id, unnest([
        {key: 'heart_rate', number: heartrate, words: NULL::VARCHAR},
        {key: 'resp_rate', number: resprate, words: NULL},
        {key: 'spo2', number: o2sat, words: NULL},
        {key: 'sbp', number: sbp, words: NULL},
        {key: 'dbp', number: dbp, words: NULL},
        -- Meant to be Fahrenheit, but sometimes Celsius. No living body is 50 in either.
        {key: 'temperature', words: NULL,
            number: in_unit(temperature, if(temperature > 50, 'fahrenheit', NULL))},
        {key: 'heart_rhythm', number: NULL, words: prose(rhythm)},
        {key: 'Pain (0-10)', number: NULL, words: prose(pain)},
        {key: 'Triage acuity (1 is most urgent)', number: acuity, words: NULL},
        {key: 'Chief complaint', number: NULL, words: prose(chiefcomplaint)}
    ], recursive := true)
    FROM sets
),

judged AS (
    SELECT *, coalesce(number NOT BETWEEN low AND high, false) AS impossible,
        number IS NOT NULL OR words IS NOT NULL AS filled
    FROM observations
    LEFT JOIN concepts ON concept = key
)

SELECT
    subject_id, hadm_id, time, 'ED//' || key AS code, 'chart' AS kind,
    coalesce(label, key) AS description, concept, number AS numeric_value,
    concept_unit AS unit, words AS text_value
FROM judged
WHERE time IS NOT NULL AND filled AND NOT impossible
UNION ALL BY NAME
SELECT subject_id, CASE
    WHEN time IS NULL THEN 'no time'
    WHEN NOT bool_or(filled) THEN 'no value'
    WHEN bool_or(impossible) THEN 'a value out of bounds (the rest is kept)'
END AS dropped
FROM judged
GROUP BY subject_id, time, set_id
HAVING dropped IS NOT NULL
