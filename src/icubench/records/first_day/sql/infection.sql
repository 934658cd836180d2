-- Suspected infection (Seymour et al. 2016): a systemic antibiotic on the first day, with a
-- culture sent in the 72 hours before it or the 24 hours after.
WITH antibiotics AS (
    SELECT stay_id, time
    FROM known
    WHERE role = 'antibiotic' AND in_day
        AND NOT regexp_matches(coalesce(text, ''), '\b(TP|O[UDS]|A[UDS]|EYES?|EARS?)\b')  -- routes
),
suspected AS (
    SELECT DISTINCT stay_id, 1 AS found
    FROM antibiotics JOIN known AS cultures USING (stay_id)
    WHERE cultures.kind = 'culture_sent'
        AND cultures.time
            BETWEEN antibiotics.time - INTERVAL 72 HOUR AND antibiotics.time + INTERVAL 24 HOUR
)
SELECT
    stay_id,
    coalesce(found, zero_if_recorded('culture_sent')) AS suspected_infection
FROM cohort LEFT JOIN suspected USING (stay_id)
