-- A PCR or the like. Like a culture's, its result happens when it is reported.
SELECT
    subject_id, hadm_id, result_dttm AS time, 'culture_result' AS kind,
    'PCR or antigen test' AS description, 'CULTURE_RESULT//nonculture' AS code,
    coalesce(fluid_name, replace(fluid_category, '_', ' ')) AS specimen_type,
    coalesce(replace(organism_category, '_', ' '), micro_order_name) || ' '
        || coalesce(replace(result_category, '_', ' '), result_name) AS text_value,
    CASE
        WHEN result_dttm IS NULL OR result_dttm <= collect_dttm THEN 'no time of result'
        WHEN text_value IS NULL THEN 'no value'
    END AS dropped
FROM microbiology_nonculture
