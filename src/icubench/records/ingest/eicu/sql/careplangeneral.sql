-- Of the care plan, ventilation and limits of care. Each save repeats the plan, stale parts too,
-- so only a change counts.
WITH items_read AS (
    SELECT
        *,
        CASE cplgroup
            WHEN 'Ventilation' THEN 'o2_device' WHEN 'Care Limitation' THEN 'code_status'
        END AS concept,
        CASE
            WHEN cplgroup = 'Care Limitation' THEN prose(cplitemvalue)
            WHEN cplitemvalue ILIKE 'ventilated%' THEN 'Ventilator, by the care plan'
            WHEN cplitemvalue ILIKE 'non-invasive%' THEN 'BiPAP/CPAP, by the care plan'
            WHEN cplitemvalue ILIKE 'spontaneous%' THEN 'Not ventilated, by the care plan'
        END AS words,
        CASE WHEN concept IS NULL THEN 'not a listed item' WHEN words IS NULL THEN 'no value' END
            AS dropped
    FROM careplangeneral
),

saves AS (
    SELECT
        subject_id, hadm_id, stay_id, cplitemtime AS time, concept,
        string_agg(DISTINCT words, ', ' ORDER BY words) AS text_value
    FROM items_read
    WHERE dropped IS NULL
    GROUP BY ALL
)

SELECT
    *,
    'CARE_PLAN//' || concept || if(tells_end_of_life(text_value), '//END_OF_LIFE', '') AS code,
    'chart' AS kind,
    if(concept = 'code_status', 'Code status', 'Ventilation') AS description,
    if(tells_end_of_life(text_value), 'end_of_life', NULL) AS relevance,
    CASE
        WHEN lag(text_value) OVER (PARTITION BY stay_id, concept ORDER BY time) = text_value
            THEN 'entered before'
        -- The old entry and the new one in one minute, in no known order.
        WHEN concept = 'o2_device' AND text_value LIKE '%plan, %' THEN 'contradicts itself'
    END AS dropped
FROM saves
UNION ALL BY NAME
SELECT subject_id, dropped FROM items_read WHERE dropped IS NOT NULL
