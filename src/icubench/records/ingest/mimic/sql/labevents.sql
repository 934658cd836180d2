-- A test happens at the draw and is known at the result. Rows without an admission are kept:
-- they are the emergency department's.
WITH results AS NOT MATERIALIZED (
    SELECT
        *,
        in_unit(valuenum, conversion) AS number,
        -- Some results ("<0.01", "NEG") are only the first words of the comment. The rest of a
        -- comment is canned interpretation, which can name a diagnosis.
        CASE WHEN valuenum IS NULL THEN nullif(rtrim(regexp_extract(
            coalesce(nullif(value, '___'), comments), '^[^_]{1,24}?(\.\s|\.?$)'
        ), '.* '), '') END AS words
    FROM labevents
    LEFT JOIN items USING (itemid)
),

-- Whoever draws a blood gas knows its vessel, so every result of the specimen may carry it.
gases AS (
    SELECT
        subject_id, specimen_id,
        min(CASE words
            WHEN 'ART' THEN 'arterial' WHEN 'VEN' THEN 'venous' WHEN 'MIX' THEN 'mixed venous'
            ELSE lower(words)
        END) AS specimen_type
    FROM results
    WHERE concept = 'gas_specimen'
    GROUP BY ALL
)

SELECT
    subject_id, hadm_id, specimen_id, specimen_type, concept,
    charttime AS time,
    coalesce(storetime, assumed_result_time(charttime, concept)) AS available_time,
    'LAB//' || itemid AS code,
    number AS numeric_value,
    if(concept = 'gas_specimen', specimen_type, words) AS text_value,
    if(concept IS NULL, plain(valueuom), unit) AS unit,
    CASE
        WHEN name IS NULL THEN 'unknown item'
        WHEN number IS NULL AND words IS NULL THEN 'no value'
        WHEN words IN ('HOLD', 'DONE', 'SENT', 'ERROR', 'UNABLE TO REPORT') THEN 'no value'
        WHEN number NOT BETWEEN low AND high THEN 'out of bounds'
    END AS dropped
FROM results
LEFT JOIN gases USING (subject_id, specimen_id)
