-- Ventilation and dialysis at any time in the first day.
WITH periods AS (
    SELECT *, least(expires, lead(time) OVER (PARTITION BY stay_id ORDER BY time)) AS ended
    FROM ventilation
),
statuses AS (
    SELECT stay_id, status
    FROM periods JOIN cohort USING (stay_id)
    WHERE time <= day_end AND ended >= enter
    -- A short spell may be on record as a procedure alone.
    UNION ALL
    SELECT stay_id, replace(concept, '_ventilation', '')
    FROM known
    WHERE in_day AND kind = 'procedure'
        AND concept IN ('invasive_ventilation', 'noninvasive_ventilation')
),
breathing AS (
    SELECT
        stay_id,
        max((status = 'invasive')::INTEGER) AS invasive_ventilation,
        max((status = 'noninvasive')::INTEGER) AS noninvasive_ventilation,
        max((status = 'high_flow')::INTEGER) AS high_flow_oxygen
    FROM statuses
    GROUP BY stay_id
),
-- A care plan says whether a patient is ventilated, and nothing of their oxygen.
only_planned AS (
    SELECT stay_id FROM known WHERE concept = 'o2_device'
    GROUP BY stay_id HAVING bool_and(code LIKE 'CARE_PLAN%')
),
dialysis AS (
    SELECT stay_id, bool_or(coalesce(concept, role) IN ('dialysis', 'crrt_mode')) AS running
    FROM known
    WHERE in_day AND coalesce(concept, role) IN ('dialysis', 'crrt_mode', 'dialysis_catheter')
    GROUP BY stay_id
)
SELECT
    stay_id,
    invasive_ventilation, noninvasive_ventilation,
    if(stay_id IN (FROM only_planned), NULL, high_flow_oxygen) AS high_flow_oxygen,
    coalesce(running::INTEGER, zero_if_recorded(recorded_kinds, ['procedure'])) AS dialysis_active,
    if(running IS NULL, dialysis_active, 1) AS dialysis_present
FROM recorded
LEFT JOIN breathing USING (stay_id)
LEFT JOIN dialysis USING (stay_id)
