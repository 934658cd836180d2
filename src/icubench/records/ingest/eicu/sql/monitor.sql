-- The bedside monitor's values, which nobody has checked. Some units send Fahrenheit.
SELECT
    subject_id, hadm_id, stay_id, observationtime AS time,
    'MONITOR//' || item AS code, 'chart' AS kind, label AS description, concept, unit,
    in_unit(value, if(concept = 'temperature' AND value > 50, 'fahrenheit', NULL)) AS numeric_value,
    if(numeric_value BETWEEN low AND high, NULL, 'out of bounds') AS dropped
FROM (SELECT * REPLACE (item::VARCHAR AS item) FROM monitor)
LEFT JOIN (FROM items WHERE source = 'monitor') USING (item)
