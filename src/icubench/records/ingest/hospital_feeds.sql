-- For each hospital and sort of feed, how many stays show it by the end of their first day.
WITH feeds AS (SELECT unnest(getvariable('kinds')) AS kind),
shown AS (
    SELECT hospital, kind, count(DISTINCT stays.stay_id) AS stays_showing
    FROM events
    JOIN (FROM codes SEMI JOIN feeds USING (kind)) USING (code)
    JOIN stays USING (subject_id)
    WHERE available_time BETWEEN enter - INTERVAL 24 HOUR AND enter + INTERVAL 24 HOUR
    GROUP BY ALL
)
SELECT hospital, kind, stays, coalesce(stays_showing, 0) AS stays_showing
FROM (SELECT hospital, count(*) AS stays FROM stays WHERE hospital IS NOT NULL GROUP BY hospital)
CROSS JOIN feeds
LEFT JOIN shown USING (hospital, kind)
ORDER BY hospital, kind
