-- A test happens at the draw and is known at the result. One in a unit that we cannot convert, or
-- of another fluid than blood, keeps its own unit and has no concept.
WITH written AS (
    SELECT
        *,
        coalesce(lab_collect_dttm, lab_order_dttm, lab_result_dttm) AS drawn,
        translate(lower(coalesce(reference_unit, '')), 'µμ* ', 'uu^') AS spelled,
        if(regexp_matches(lab_specimen_category, 'blood|plasma|serum'), NULL, lab_specimen_category)
            AS other_fluid,
        -- Sites parse "<0.01" as 0.01, which would turn a limit into a measurement.
        regexp_extract(lab_value, '^([<>]=?) *\d*\.?\d+$', 1) AS sign,
        if(sign <> '', NULL, coalesce(lab_value_numeric, try_cast(lab_value AS DOUBLE)))
            AS number
    FROM labs
),

meanings AS (FROM names JOIN lab_units USING (category) WHERE clif_table = 'labs')

SELECT
    subject_id, hadm_id, concept, drawn AS time,
    -- No laboratory reports at the moment of the draw: such a site has filled both from one time.
    if(lab_result_dttm > drawn, lab_result_dttm, assumed_result_time(drawn, concept))
        AS available_time,
    'lab' AS kind,
    coalesce(
        name,
        coalesce(replace(lab_category, '_', ' '), lab_name) || coalesce(' (' || other_fluid || ')', '')
    ) AS description,
    'LAB//' || if(concept IS NULL, 'OTHER//' || description, lab_category) AS code,
    if(isfinite(number), round(number * coalesce(factor, 1), 6), NULL) AS numeric_value,
    CASE
        WHEN sign <> ''
            THEN printf('%s%g', sign, try_cast(ltrim(lab_value, '<>= ') AS DOUBLE) * coalesce(factor, 1))
        -- Longer text is a comment, which can name a diagnosis.
        WHEN number IS NULL AND concept IS NULL AND length(lab_value) <= 24 THEN plain(lab_value)
    END AS text_value,
    if(concept IS NULL, reference_unit, unit) AS unit,
    specimen AS specimen_type,
    -- An arterial and a venous gas are often drawn in one minute.
    4 * epoch(drawn)::BIGINT
        + list_position(['arterial', 'venous', 'mixed venous', 'central venous'], specimen)
        AS specimen_id,
    CASE
        WHEN code IS NULL THEN 'no name'
        WHEN numeric_value IS NULL AND text_value IS NULL THEN 'no value'
        WHEN numeric_value NOT BETWEEN low AND high THEN 'out of bounds'
    END AS dropped
FROM written
LEFT JOIN meanings
    ON category = lab_category AND meanings.spelled = written.spelled AND other_fluid IS NULL
