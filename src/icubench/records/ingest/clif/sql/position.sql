-- Lying prone is news, and so is turning back. Any other position is routine.
WITH turns AS (
    SELECT
        *,
        'prone' IN (position_category, lag(position_category) OVER (
            PARTITION BY hadm_id ORDER BY recorded_dttm, position_category
        )) AS is_news
    FROM "position"
)

SELECT
    subject_id, hadm_id, recorded_dttm AS time, 'chart' AS kind, 'Position' AS description,
    replace(position_category, '_', ' ') AS text_value,
    if(is_news, 'clinical', 'routine') AS relevance,
    if(is_news, 'CHART//position', 'CHART//position//ROUTINE') AS code,
    if(position_category IS NULL, 'no value', NULL) AS dropped
FROM turns
