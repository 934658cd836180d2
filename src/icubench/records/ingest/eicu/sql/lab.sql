-- A test happens at the draw and is known when it was last revised. A corrected result is a row of
-- its own, and so is known later than the first. A fifth of hospitals send the draw's time as the
-- revision's, and so do not say when a result came.
WITH results AS (
    SELECT
        lab.*, items.* EXCLUDE (concept, unit),
        CASE
            WHEN labresultrevisedtime > labresulttime THEN labresultrevisedtime
            WHEN item IS NOT NULL AND items.concept IS NULL THEN labresulttime  -- a ventilator setting
            ELSE least(  -- a first result never shows after its correction
                assumed_result_time(labresulttime, items.concept),
                min(labresultrevisedtime) FILTER (labresultrevisedtime > labresulttime)
                    OVER (PARTITION BY stay_id, labname, labresulttime)
            )
        END AS known,
        if(labresult IS NULL, number_in(labresulttext), labresult) AS number,
        if(number IS NULL, left(prose(labresulttext), 40), NULL) AS words,
        -- A limit such as "<5" is not converted, so it keeps the unit that it was written in.
        item IS NULL OR (words IS NOT NULL AND factor <> 1) AS as_written,
        if(as_written, NULL, items.concept) AS concept,
        if(as_written, plain(labmeasurenamesystem), items.unit) AS unit
    FROM lab
    LEFT JOIN (FROM items WHERE source = 'lab') AS items ON item = lower(labname)
)

SELECT
    subject_id, hadm_id, labresulttime AS time, known AS available_time, concept, unit,
    'LAB//' || labname AS code, 'lab' AS kind, coalesce(label, labname) AS description,
    if(is_gas, 'arterial', NULL) AS specimen_type,
    in_unit(if(factor <> 1, round(number * factor, 2), number), conversion) AS numeric_value,
    words AS text_value,
    CASE
        WHEN labname IS NULL THEN 'no name'
        WHEN labname IN ('Device', 'Mode', 'Site', 'Vent Other') THEN 'not a listed item'
        WHEN number IS NULL AND words IS NULL THEN 'no value'
        WHEN sent_in IS NOT NULL
            AND NOT regexp_full_match(lower(coalesce(labmeasurenameinterface, '')), sent_in)
            THEN 'unit in doubt'
        WHEN numeric_value NOT BETWEEN low AND high THEN 'out of bounds'
    END AS dropped
FROM results
