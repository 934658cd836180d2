SELECT
    subject_id, hadm_id, stay_id, charttime AS time, storetime AS available_time,
    'OUTPUT//' || itemid AS code, 'output' AS kind, name AS description, relevance, concept,
    in_unit(value, conversion) AS numeric_value,
    coalesce(items.unit, valueuom) AS unit,
    CASE
        WHEN name IS NULL THEN 'unknown item'
        WHEN value IS NULL THEN 'no value'
        WHEN numeric_value NOT BETWEEN low AND high OR abs(value) >= 999999 THEN 'out of bounds'
    END AS dropped
FROM outputevents
LEFT JOIN items USING (itemid)
