-- Any flow shows that the machine runs. Fluid removal is a rate, and counts as the volume of the
-- time since the last one, an hour at most.
WITH judged AS (
    SELECT
        *,
        crrt_mode_category IS NOT NULL
            OR coalesce(greatest(blood_flow_rate, dialysate_flow_rate, ultrafiltration_out) > 0, false)
            AS runs
    FROM crrt_therapy
),

removals AS (
    SELECT
        subject_id, hadm_id, recorded_dttm AS time,
        max(ultrafiltration_out) * least(
            1, epoch(time - lag(time) OVER (PARTITION BY hadm_id ORDER BY time)) / 3600
        ) AS volume
    FROM judged
    WHERE ultrafiltration_out BETWEEN 0 AND 5000 AND runs AND time IS NOT NULL
    GROUP BY subject_id, hadm_id, recorded_dttm
)

SELECT
    subject_id, hadm_id, recorded_dttm AS time, 'CHART//crrt_mode' AS code, 'chart' AS kind,
    'CRRT mode' AS description, 'crrt_mode' AS concept,
    coalesce(upper(crrt_mode_category), 'running') AS text_value,
    if(runs, NULL, 'no value') AS dropped
FROM judged
UNION ALL BY NAME
SELECT
    subject_id, hadm_id, time, 'CHART//ultrafiltration_out' AS code, 'chart' AS kind,
    'Ultrafiltrate output' AS description, round(volume) AS numeric_value, 'mL' AS unit
FROM removals
