-- The highest KDIGO (2012) stage of the first day.
WITH creatinine AS (
    SELECT stay_id, time, in_day, avg(value)::DECIMAL(9, 4) AS value  -- so that 1.2 - 0.9 is 0.3
    FROM known
    WHERE concept = 'creatinine' AND value IS NOT NULL
    GROUP BY ALL
),
rises AS (
    SELECT
        stay_id, in_day, value,
        value - min(value) OVER (stay RANGE INTERVAL 48 HOUR PRECEDING) AS rise,
        min(value) OVER (stay RANGE INTERVAL 7 DAY PRECEDING) AS baseline,
        count(*) OVER (stay RANGE INTERVAL 7 DAY PRECEDING) AS results
    FROM creatinine
    WINDOW stay AS (PARTITION BY stay_id ORDER BY time)
),
by_creatinine AS (
    SELECT
        stay_id,
        max(CASE
            WHEN value - baseline < 0.3 THEN 0  -- 0.4 to 0.6 is dilution and rounding, not injury
            WHEN value >= 3 * baseline THEN 3
            WHEN value >= 4 AND (rise >= 0.3 OR value >= 1.5 * baseline) THEN 3
            WHEN value >= 2 * baseline THEN 2
            WHEN rise >= 0.3 OR value >= 1.5 * baseline THEN 1
            ELSE 0
        END) AS kdigo_stage_creatinine
    FROM rises
    WHERE in_day AND results > 1  -- a lone result, however high, shows no rise and no lack of one
    GROUP BY stay_id
),

-- A volume stands for the time since the one before; the first, for an hour.
volumes AS (
    SELECT
        stay_id, time,
        sum(value) AS ml,
        min(value) < 0 AS irrigant,
        bool_or(description ILIKE '%void%') AS voided,
        coalesce(epoch(time - lag(time) OVER (PARTITION BY stay_id ORDER BY time)), 3600) AS seconds
    FROM known
    WHERE concept = 'urine' AND in_day AND value IS NOT NULL
    GROUP BY stay_id, time
),
flows AS (
    SELECT
        stay_id, time, span,
        sum(seconds) OVER recent / 3600 AS hours,
        sum(ml) OVER recent / weight / hours AS ml_kg_h,
        -- Voids that are far apart may leave out what went into the bed or toilet.
        bool_or(voided AND seconds > 4 * 3600) OVER recent AS may_be_short,
        bool_or(irrigant) OVER (PARTITION BY stay_id ORDER BY time) AS irrigated
    FROM volumes JOIN body USING (stay_id), unnest([6, 12, 24]) AS spans(span)
    WHERE weight IS NOT NULL
    -- A volume charted exactly six hours ago was passed before those six hours.
    WINDOW recent AS (
        PARTITION BY stay_id, span ORDER BY time RANGE to_seconds(3600 * span - 1) PRECEDING
    )
),
staged_flows AS (
    SELECT
        stay_id, may_be_short,
        CASE
            WHEN span = 24 AND ml_kg_h < 0.3 OR span = 12 AND ml_kg_h = 0 THEN 3
            WHEN span = 12 AND ml_kg_h < 0.5 THEN 2
            WHEN span = 6 AND ml_kg_h < 0.5 THEN 1
            ELSE 0
        END AS stage
    FROM flows JOIN cohort USING (stay_id)
    WHERE hours >= span AND time >= enter + INTERVAL 6 HOUR AND NOT irrigated
),
-- Ample voids rule oliguria out. Scant ones neither show it nor rule it out.
by_urine AS (
    SELECT
        stay_id,
        if(max(stage) = 0, 0, max(stage) FILTER (stage > 0 AND NOT may_be_short))
            AS kdigo_stage_urine
    FROM staged_flows
    GROUP BY stay_id
),

-- Only continuous replacement counts: intermittent dialysis is mostly for chronic failure.
by_replacement AS (
    SELECT DISTINCT stay_id, 3 AS stage FROM known WHERE concept = 'crrt_mode' AND in_day
)
SELECT
    stay_id,
    kdigo_stage_creatinine,
    kdigo_stage_urine,
    greatest(kdigo_stage_creatinine, kdigo_stage_urine, by_replacement.stage) AS kdigo_stage
FROM by_creatinine
FULL JOIN by_urine USING (stay_id)
FULL JOIN by_replacement USING (stay_id)
