-- Each row holds the final result beside the time of collection. So a specimen is "sent" once, at
-- collection, and its results happen when they are stored: under either clock.
WITH judged AS (
    SELECT
        *,
        coalesce(charttime, end_of_day(chartdate)) AS collected,
        coalesce(storetime, end_of_day(storedate)) AS stored,
        coalesce(plain(spec_type_desc), 'Specimen') AS specimen,
        coalesce(plain(test_name), 'Culture') AS test,
        CASE WHEN org_itemid = 90856 THEN 'negative' ELSE plain(org_name) END AS organism,
        CASE
            WHEN collected IS NULL THEN 'no time'
            WHEN org_name = 'CANCELLED' OR comments LIKE 'TEST CANCELLED%' THEN 'cancelled'
            WHEN stored IS NULL THEN 'no time of result'
            WHEN organism IS NULL AND prose(comments) IS NULL THEN 'no value'
        END AS dropped
    FROM microbiologyevents
),

results AS (
    SELECT
        subject_id, hadm_id, micro_specimen_id, specimen, test, organism,
        greatest(stored, collected) AS time,
        string_agg(ab_name, ', ' ORDER BY ab_name) FILTER (interpretation = 'R') AS resistant,
        string_agg(ab_name, ', ' ORDER BY ab_name) FILTER (interpretation = 'I') AS intermediate,
        string_agg(ab_name, ', ' ORDER BY ab_name) FILTER (interpretation = 'S') AS sensitive,
        min(prose(comments)) AS comment
    FROM judged
    WHERE dropped IS NULL
    GROUP BY subject_id, hadm_id, micro_specimen_id, specimen, test, organism, isolate_num, time
)

SELECT
    subject_id, min(hadm_id) AS hadm_id, min(collected) AS time,
    'CULTURE_SENT//' || specimen AS code, 'culture_sent' AS kind, specimen AS description,
    micro_specimen_id AS specimen_id, specimen AS specimen_type
FROM judged
WHERE collected IS NOT NULL
GROUP BY subject_id, micro_specimen_id, specimen
UNION ALL BY NAME
SELECT
    subject_id, hadm_id, time,
    'CULTURE_RESULT//' || test AS code, 'culture_result' AS kind, test AS description,
    micro_specimen_id AS specimen_id, specimen AS specimen_type,
    if(organism IS NULL, left(comment, 200), concat_ws(
        '; ', organism, 'resistant: ' || lower(resistant),
        'intermediate: ' || lower(intermediate), 'sensitive: ' || lower(sensitive)
    )) AS text_value
FROM results
UNION ALL BY NAME
SELECT subject_id, dropped FROM judged WHERE dropped IS NOT NULL
