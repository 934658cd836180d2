-- A row's value is its final duration, and it is often stored only at the end. So a procedure
-- that lasts, such as ventilation, is known from its start and gets its duration when it ends.
WITH judged AS (
    SELECT
        *,
        coalesce(ordercategorydescription <> 'Task', true) AS lasts,
        CASE
            WHEN starttime IS NULL THEN 'no time'
            WHEN name IS NULL THEN 'unknown item'
            WHEN endtime < starttime THEN 'ends before it starts'
        END AS dropped
    FROM procedureevents
    LEFT JOIN items USING (itemid)
)

SELECT
    subject_id, hadm_id, stay_id, orderid AS order_id, linkorderid AS link_order_id,
    name AS description, relevance, concept, dropped,
    starttime AS time, if(lasts, starttime, storetime) AS available_time,
    'PROCEDURE//START//' || itemid AS code, 'procedure' AS kind,
    NULL AS numeric_value, NULL AS unit
FROM judged
UNION ALL
SELECT
    subject_id, hadm_id, stay_id, orderid, linkorderid, name, relevance, concept, NULL,
    endtime, endtime, 'PROCEDURE//END//' || itemid, 'procedure_end',
    date_diff('minute', starttime, endtime), 'min'
FROM judged
WHERE dropped IS NULL AND lasts AND endtime IS NOT NULL
