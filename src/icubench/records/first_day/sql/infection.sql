-- Suspected infection (Seymour et al. 2016): a systemic antibiotic on the first day, with a
-- culture sent in the 72 hours before it or the 24 hours after. It begins with the earlier of the
-- two. Sepsis-3 wants organ dysfunction within a day of that, and SOFA starts at ICU entry.
WITH antibiotics AS (
    SELECT stay_id, time
    FROM known
    WHERE role = 'antibiotic' AND in_day
        -- Routes to the skin, nose, eyes and ears.
        AND NOT regexp_matches(coalesce(text, ''), '\b(TP|NU|[OA][UDS]|EYES?|EARS?)\b')
),
onsets AS (
    SELECT stay_id, least(antibiotics.time, min(cultures.time)) AS onset
    FROM antibiotics JOIN known AS cultures USING (stay_id)
    WHERE cultures.kind = 'culture_sent'
        AND cultures.time
            BETWEEN antibiotics.time - INTERVAL 72 HOUR AND antibiotics.time + INTERVAL 24 HOUR
    GROUP BY stay_id, antibiotics.time
)
SELECT
    stay_id,
    if(count(onset) > 0, 1, zero_if_recorded('culture_sent')) AS suspected_infection,
    bool_or(onset >= enter - INTERVAL 24 HOUR) AS infection_is_recent
FROM cohort LEFT JOIN onsets USING (stay_id)
GROUP BY stay_id
