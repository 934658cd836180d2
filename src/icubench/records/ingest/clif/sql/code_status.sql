-- AND is "allow natural death", CLIF's category for comfort care.
SELECT
    subject_id, start_dttm AS time, 'chart' AS kind, 'Code status' AS description,
    'code_status' AS concept,
    coalesce(code_status_name, upper(replace(code_status_category, '_', ' '))) AS text_value,
    if(code_status_category = 'and' OR tells_end_of_life(text_value), 'end_of_life', NULL)
        AS relevance,
    'CHART//code_status' || if(relevance IS NULL, '', '//END_OF_LIFE') AS code,
    if(text_value IS NULL, 'no value', NULL) AS dropped
FROM code_status
