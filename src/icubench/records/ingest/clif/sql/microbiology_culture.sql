-- A row holds the final result beside the time of collection. So a specimen is "sent" once, at
-- collection, and its result happens when it is reported: under either clock. Nothing grows at
-- once, so a result that is dated at collection has no time.
WITH judged AS (
    SELECT
        *,
        coalesce(collect_dttm, order_dttm) AS collected,
        coalesce(fluid_name, replace(fluid_category, '_', ' '), 'Specimen') AS specimen,
        if(
            organism_category = 'no_growth',
            'no growth',
            coalesce(organism_name, replace(organism_category, '_', ' '))
        ) AS organism,
        CASE
            WHEN result_dttm IS NULL OR result_dttm <= collected THEN 'no time of result'
            WHEN organism IS NULL THEN 'no value'
        END AS dropped
    FROM microbiology_culture
)

SELECT DISTINCT
    subject_id, hadm_id, collected AS time, 'CULTURE_SENT//' || specimen AS code,
    'culture_sent' AS kind, specimen AS description, specimen AS specimen_type
FROM judged
WHERE collected IS NOT NULL
UNION ALL BY NAME
SELECT
    subject_id, hadm_id, result_dttm AS time, dropped, 'culture_result' AS kind,
    coalesce(replace(method_category, '_', ' '), 'culture') AS description,
    'CULTURE_RESULT//' || description AS code, specimen AS specimen_type, organism AS text_value
FROM judged
