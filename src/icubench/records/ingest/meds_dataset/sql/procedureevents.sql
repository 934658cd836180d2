-- Nothing links a start to its end, so each takes the next end of the same procedure. One that is
-- done in a moment ends a minute after it starts.
SELECT
    started.subject_id, started.hadm_id, started.icustay_id AS stay_id, started.itemid,
    started.time AS starttime, ended.time AS endtime,
    row_number() OVER (PARTITION BY started.subject_id ORDER BY started.time, started.itemid)
        AS orderid,
    if(endtime <= starttime + INTERVAL 1 MINUTE, 'Task', 'ContinuousProcess')
        AS ordercategorydescription
FROM (FROM parts WHERE topic = 'procedure' AND part[2] = 'START') AS started
ASOF LEFT JOIN (FROM parts WHERE topic = 'procedure' AND part[2] = 'END' AND time IS NOT NULL) AS ended
    ON ended.subject_id = started.subject_id AND ended.itemid = started.itemid
    AND ended.time > started.time
