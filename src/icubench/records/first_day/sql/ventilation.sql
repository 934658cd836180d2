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

procedures AS (
    SELECT
        stay_id,
        time,
        replace(concept, '_ventilation', '') AS status,
        coalesce(lead(time) OVER (PARTITION BY stay_id, concept ORDER BY time, kind DESC), day_end)
            AS ended
    FROM known JOIN cohort USING (stay_id)
    WHERE concept IN ('invasive_ventilation', 'noninvasive_ventilation')
    QUALIFY kind <> 'procedure_end'
),

-- One ventilator drives a mask or a tube in the same modes. These entries tell which it was.
airways AS (
    SELECT
        stay_id, time AS since, time AS until,
        regexp_matches(devices, 'endotracheal|\bett\b|tracheostomy|^ventilator') AS tube
    FROM charted
    WHERE tube OR regexp_matches(devices, 'bipap|cpap')
    UNION ALL
    SELECT stay_id, time, time, true FROM known WHERE concept = 'intubation' OR verbal_untestable
    UNION ALL
    SELECT stay_id, time, ended, status = 'invasive' FROM procedures
),
nearest_airway AS (
    SELECT
        stay_id,
        time,
        first(tube ORDER BY greatest(0, epoch(since - time), epoch(time - until)), NOT tube) AS tube
    FROM charted JOIN airways USING (stay_id)
    WHERE modes <> ''
        -- A controlled mode all but needs a tube, so only a mask of the same hour overrules it.
        AND greatest(epoch(since - time), epoch(time - until))
            <= 3600 * if(regexp_matches(modes, 'cpap|psv|pps|spont'), 14, 1)
    GROUP BY stay_id, time
),

statuses AS (
    SELECT
        stay_id,
        time,
        CASE
            WHEN regexp_matches(devices, 'endotracheal|\bett\b|^ventilator') THEN 'invasive'
            WHEN regexp_matches(devices, 'bipap|cpap')
                OR regexp_matches(modes, 'niv|duopap|bipap') THEN 'noninvasive'
            WHEN regexp_matches(modes, 'cmv|simv|aprv|apv|asv|mmv|pcv|prvc|psv|pps')
                OR regexp_matches(modes, '\b(a/?c|vs|ambient|apnea|synchron)\b')
                THEN if(tube = false, 'noninvasive', 'invasive')
            WHEN regexp_matches(modes, 'cpap|spont') AND tube IS NOT NULL
                THEN if(tube, 'invasive', 'noninvasive')
            WHEN contains(devices, 'high flow nasal') THEN 'high_flow'
            -- These say nothing of whether a ventilator is attached.
            WHEN devices NOT IN ('', 'other', 'tracheostomy tube') THEN 'unassisted'
        END AS status
    FROM charted LEFT JOIN nearest_airway USING (stay_id, time)
    WHERE status IS NOT NULL
),
charted_stays AS (SELECT stay_id FROM statuses JOIN cohort USING (stay_id) WHERE time <= day_end)

SELECT *, time + INTERVAL 14 HOUR AS expires FROM statuses

-- Support often begins, and its first blood gas is drawn, before the device is first charted.
UNION ALL
SELECT stay_id, time, min(status), max(ended)
FROM procedures
SEMI JOIN charted_stays USING (stay_id)
ANTI JOIN statuses USING (stay_id, time)
WHERE NOT getvariable('as_mimic_code')
GROUP BY stay_id, time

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
ANTI JOIN charted_stays USING (stay_id)
WHERE concept IN ('invasive_ventilation', 'noninvasive_ventilation')
GROUP BY stay_id, time
