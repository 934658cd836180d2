WITH read AS (
    SELECT
        *,
        prose(coalesce(categorical_value, text_value)) AS words,
        coalesce(numerical_value, try_cast(words AS DOUBLE)) AS number,
        concept = 'gcs_verbal' AND (number = 0 OR regexp_matches(words, '(?i)\bETT\b|intubat|^1?T$'))
            AS is_intubated,
        bool_or(assessment_category = 'gcs_motor') OVER (PARTITION BY hadm_id, recorded_dttm)
            AS has_parts
    FROM patient_assessments
    LEFT JOIN names ON clif_table = 'patient_assessments' AND category = assessment_category
),

judged AS (
    SELECT
        * EXCLUDE (text_value),
        if(is_intubated OR concept = 'delirium', NULL, number) AS numeric_value,
        CASE
            WHEN is_intubated THEN 'No Response-ETT'  -- it cannot be tested
            WHEN concept = 'delirium' AND number IN (0, 1)
                THEN if(number = 1, 'Positive', 'Negative')
            WHEN numeric_value IS NULL THEN words
        END AS text_value
    FROM read
)

SELECT
    subject_id, hadm_id, recorded_dttm AS time, concept, numeric_value, text_value, 'chart' AS kind,
    coalesce(name, upper(replace(assessment_category, '_', ' '))) AS description,
    CASE
        WHEN tells_end_of_life(text_value) THEN 'end_of_life'
        -- Nursing risks, checklists, and the steps that lead to a total.
        WHEN name IS NULL AND regexp_matches(
            assessment_category, '^(braden|morse|am_pac|cam_|cpot_|sat_|sbt_|icsdc_[^t])'
        ) THEN 'routine'
    END AS relevance,
    'CHART//' || assessment_category || if(relevance = 'end_of_life', '//END_OF_LIFE', '') AS code,
    CASE
        WHEN code IS NULL THEN 'no name'
        WHEN numeric_value IS NULL AND text_value IS NULL THEN 'no value'
        WHEN numeric_value NOT BETWEEN low AND high THEN 'out of bounds'
        -- It can be 15 for every intubated patient, which would read as awake.
        WHEN assessment_category = 'gcs_total' AND has_parts THEN 'a total beside its parts'
    END AS dropped
FROM judged
