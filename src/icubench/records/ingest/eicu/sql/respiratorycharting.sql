SELECT
    subject_id, hadm_id, stay_id, respcharttime AS time, respchartentrytime AS available_time,
    'CHART//respiratory//' || item AS code, 'chart' AS kind, label AS description, concept, unit,
    if(low IS NULL, NULL, in_unit(number_in(respchartvalue), conversion)) AS numeric_value,
    charted_words(concept, respchartvalue) AS text_value,
    CASE
        WHEN label IS NULL THEN 'not a listed item'
        WHEN numeric_value IS NULL AND text_value IS NULL THEN 'no value'
        WHEN numeric_value NOT BETWEEN low AND high THEN 'out of bounds'
    END AS dropped
FROM respiratorycharting
LEFT JOIN items ON source = 'respiratory' AND item = lower(respchartvaluelabel)
