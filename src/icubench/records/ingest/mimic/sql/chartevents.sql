SELECT
    subject_id, hadm_id, stay_id, charttime AS time, storetime AS available_time, concept,
    CASE
        WHEN is_checkbox AND valuenum IN (0, 1) THEN if(valuenum = 1, 'yes', 'no')
        WHEN valuenum IS NULL OR try_cast(replace(value, ',', '.') AS DOUBLE) IS NULL
            THEN prose(value)
    END AS text_value,
    -- An intubated patient's verbal score is charted as 1, though it cannot be tested.
    if(is_checkbox OR value = 'No Response-ETT', NULL, in_unit(valuenum, conversion))
        AS numeric_value,
    -- Relevance belongs to a code, so a value that changes it gets a code of its own.
    'CHART//' || itemid || CASE
        WHEN tells_end_of_life(value) THEN '//END_OF_LIFE'
        WHEN value LIKE '.Care Plan%' OR (name LIKE 'Ectopy%' AND value = 'None') THEN '//ROUTINE'
        ELSE ''
    END AS code,
    if(concept IS NULL, plain(valueuom), items.unit) AS unit,
    CASE
        WHEN name IS NULL THEN 'unknown item'
        WHEN copies_lab THEN 'copy of a lab result'
        WHEN numeric_value IS NULL AND text_value IS NULL THEN 'no value'
        WHEN numeric_value NOT BETWEEN low AND high OR abs(valuenum) >= 999999 THEN 'out of bounds'
    END AS dropped
FROM chartevents
LEFT JOIN items USING (itemid)
