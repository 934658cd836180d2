-- Breathing support, each time it was charted. It holds until the next entry, at most 14 hours.
WITH charted AS (
    SELECT
        stay_id,
        time,
        coalesce(string_agg(lower(text), ' ') FILTER (concept = 'o2_device'), '') AS devices,
        coalesce(string_agg(lower(text), ' ') FILTER (concept = 'ventilator_mode'), '') AS modes
    FROM known
    WHERE concept IN ('o2_device', 'ventilator_mode')
    GROUP BY ALL
),
statuses AS (
    SELECT
        stay_id,
        time,
        CASE
            WHEN regexp_matches(devices, 'endotracheal|\bett\b') THEN 'invasive'
            WHEN regexp_matches(devices, 'bipap|cpap')
                OR regexp_matches(modes, 'niv|duopap|bipap') THEN 'noninvasive'
            WHEN regexp_matches(modes, 'cmv|simv|aprv|apv|asv|mmv|pcv|prvc|psv|pps')
                OR regexp_matches(modes, '\b(a/?c|vs|ambient|apnea|synchron)\b') THEN 'invasive'
            WHEN contains(devices, 'high flow nasal') THEN 'high_flow'
            -- These say nothing of whether a ventilator is attached.
            WHEN devices NOT IN ('', 'other', 'tracheostomy tube') THEN 'unassisted'
        END AS status
    FROM charted
    WHERE status IS NOT NULL
)
SELECT *, time + INTERVAL 14 HOUR AS expires FROM statuses

-- Where nothing of the kind is charted, the procedure's own start and end serve.
UNION ALL
SELECT
    stay_id,
    time,
    coalesce(
        min(replace(concept, '_ventilation', '')) FILTER (kind <> 'procedure_end'), 'unassisted'
    ),
    TIMESTAMP 'infinity'
FROM known
ANTI JOIN (FROM statuses JOIN cohort USING (stay_id) WHERE time <= day_end) USING (stay_id)
WHERE concept IN ('invasive_ventilation', 'noninvasive_ventilation')
GROUP BY stay_id, time
