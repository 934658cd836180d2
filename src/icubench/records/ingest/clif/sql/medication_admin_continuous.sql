-- A row sets an order's rate from then on. A stop is not always charted, so a rate also ends when
-- another order sets that drug's dose, at discharge, or after four days without an entry. Each of
-- these ends is dated when it comes about.
WITH judged AS (
    SELECT
        *,
        coalesce(mar_action_category = 'stop' OR mar_action_group = 'not_administered', false)
            AS is_stop,
        coalesce(NOT is_stop AND med_dose > 0 AND dose_unit NOT LIKE '%/%', false) AS is_amount,
        CASE
            WHEN time IS NULL THEN 'no time'
            WHEN name IS NULL THEN 'no name'
            WHEN mar_action_category = 'other' AND NOT is_stop THEN 'not a dose given'
            WHEN med_dose < 0 THEN 'out of bounds'
        END AS dropped
    FROM drugs
),

-- A stop and a rate in one minute are a new bag. A check or a new bag without a rate changes none.
moments AS (
    SELECT
        subject_id, hadm_id, name, order_id, time,
        min(if(by_vein, med_category, NULL)) AS drug,
        min(if(by_vein, NULL, med_route_category)) AS route,
        bool_or(is_fluid) AS is_fluid,
        coalesce(
            max({'rate': med_dose, 'unit': dose_unit}) FILTER (NOT is_stop AND med_dose IS NOT NULL),
            CASE
                WHEN bool_or(mar_action_category IN ('start', 'dose_change'))
                    THEN {'rate': NULL, 'unit': NULL}
                WHEN bool_or(is_stop) THEN {'rate': 0, 'unit': NULL}
            END
        ) AS stated
    FROM judged
    WHERE dropped IS NULL AND NOT is_amount
    GROUP BY subject_id, hadm_id, name, order_id, time
),

states AS (
    SELECT
        *,
        last_value(stated IGNORE NULLS) OVER line AS pump,
        coalesce(pump['rate'] > 0, true) AS runs,
        lead(time) OVER line AS next_entry
    FROM moments
    WINDOW line AS (PARTITION BY hadm_id, name, order_id ORDER BY time)
),

spans AS (
    SELECT
        *,
        -- Two bags of one fluid can run side by side.
        if(is_fluid OR pump.unit LIKE 'mL/%', NULL, min(time) FILTER (stated.rate > 0) OVER later)
            AS next_dose,
        least(next_dose, time + INTERVAL 96 HOURS, if(ended > time, ended, NULL)) AS lapses,
        runs AND coalesce(lapses < next_entry, true) AS ends_unsaid
    FROM states
    LEFT JOIN admission_ends USING (hadm_id)
    WINDOW later AS (
        PARTITION BY hadm_id, name, route ORDER BY time
        RANGE BETWEEN INTERVAL 1 MICROSECOND FOLLOWING AND UNBOUNDED FOLLOWING
    )
),

chained AS (
    SELECT
        *,
        coalesce(lag(runs AND NOT ends_unsaid) OVER line, false) AS was_running,
        lag(pump) OVER line IS DISTINCT FROM pump AS has_changed
    FROM spans
    WINDOW line AS (PARTITION BY hadm_id, name, order_id ORDER BY time)
),

steps AS (
    SELECT
        subject_id, hadm_id, name, drug, route, order_id, time,
        CASE
            WHEN NOT runs THEN 'infusion_end'
            WHEN was_running THEN 'infusion_change'
            ELSE 'infusion_start'
        END AS kind,
        if(runs, pump.rate, NULL) AS number, pump.unit AS dose_unit, route AS words
    FROM chained
    WHERE if(was_running, has_changed, runs)
    UNION ALL BY NAME
    SELECT subject_id, hadm_id, name, drug, order_id, lapses AS time, 'infusion_end' AS kind,
        if(lapses = next_dose, NULL, 'assumed, since no stop is charted') AS words
    FROM chained
    WHERE ends_unsaid
    UNION ALL BY NAME
    SELECT subject_id, hadm_id, name, order_id, time, 'bolus' AS kind, med_dose AS number, dose_unit,
        dropped
    FROM judged
    WHERE is_amount OR dropped IS NOT NULL
)

SELECT
    subject_id, hadm_id, time, order_id, order_id AS link_order_id, kind, dropped, concept,
    upper(kind) || '//' || name AS code, name AS description, words AS text_value,
    number AS numeric_value, if(number IS NULL, NULL, dose_unit) AS unit
FROM steps
LEFT JOIN concepts ON concept = drug AND concept_group = 'vasoactive'
