WITH named AS (
    SELECT
        *,
        lower(if(
            nursingchartcelltypevalname = 'Value',
            nursingchartcelltypevallabel,
            nursingchartcelltypevalname
        )) AS name,
        min(lower(nursingchartvalue)) FILTER (name = 'sedation scale') OVER entry AS scale,
        bool_or(name = 'temperature (c)') OVER entry AS has_celsius,
        CASE
            WHEN name = 'sedation score' THEN name || ': ' || scale
            -- One field holds litres and percent. Over 20 it may be either, as on high flow.
            WHEN name = 'o2 l/%' AND number_in(nursingchartvalue) > 20 THEN name || ': over 20'
            ELSE name
        END AS item
    FROM nursecharting
    WINDOW entry AS (PARTITION BY stay_id, nursingcharttime, nursingchartentrytime)
)

SELECT
    subject_id, hadm_id, stay_id,
    nursingcharttime AS time, nursingchartentrytime AS available_time,
    'CHART//' || item AS code, 'chart' AS kind, label AS description, concept, unit,
    if(low IS NULL, NULL, in_unit(number_in(nursingchartvalue), conversion)) AS numeric_value,
    charted_words(concept, nursingchartvalue) AS text_value,
    CASE
        WHEN label IS NULL THEN 'not a listed item'
        WHEN item = 'temperature (f)' AND has_celsius THEN 'repeats a value in another unit'
        WHEN numeric_value IS NULL AND text_value IS NULL THEN 'no value'
        WHEN numeric_value NOT BETWEEN low AND high THEN 'out of bounds'
    END AS dropped
FROM named
LEFT JOIN (FROM items WHERE source = 'nurse') USING (item)
