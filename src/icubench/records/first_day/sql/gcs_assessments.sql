-- One row an assessment. `total` is what the severity scores use: a part left out is taken from
-- the previous assessment if under 6 hours old, else as normal, and an intubated patient gets 15.
WITH parts AS (
    SELECT
        stay_id, time, in_day, after_entry,
        bool_or(verbal_untestable) FILTER (concept = 'gcs_verbal') AS marked_untestable,
        max(value) FILTER (concept = 'gcs_eyes') AS eyes,
        max(value) FILTER (concept = 'gcs_verbal') AS verbal_score,
        max(value) FILTER (concept = 'gcs_motor') AS motor
    FROM known
    WHERE concept IN ('gcs_eyes', 'gcs_verbal', 'gcs_motor')
    GROUP BY ALL
),
-- On a ventilator, a verbal score of 1 is the tube, whether or not the nurse said so.
charted AS (
    SELECT
        parts.*,
        if(
            status = 'invasive' AND parts.time < expires AND coalesce(verbal_score, 1) = 1
                AND NOT getvariable('as_mimic_code'),
            true,
            marked_untestable
        ) AS tube,
        if(tube, NULL, verbal_score) AS verbal
    FROM parts
    ASOF LEFT JOIN ventilation ON parts.stay_id = ventilation.stay_id
        AND parts.time + INTERVAL 30 MINUTE >= ventilation.time  -- it is often charted just after
),
with_previous AS (
    SELECT
        *,
        lag({'tube': tube, 'eyes': eyes, 'verbal': verbal, 'motor': motor}) OVER stay AS previous,
        if(lag(time) OVER stay > time - INTERVAL 6 HOUR, previous, NULL) AS recent
    FROM charted
    WINDOW stay AS (PARTITION BY stay_id ORDER BY time)
)
SELECT
    * EXCLUDE (previous, recent),
    coalesce(eyes, recent.eyes) AS scored_eyes,
    coalesce(verbal, recent.verbal) AS scored_verbal,
    coalesce(motor, recent.motor) AS scored_motor,
    coalesce(tube, recent.tube, false) AS untestable,
    CASE
        WHEN untestable THEN 15
        -- What was seen under sedation is not carried past extubation.
        WHEN recent.tube THEN coalesce(eyes, 4) + coalesce(verbal, 5) + coalesce(motor, 6)
        ELSE coalesce(scored_eyes, 4) + coalesce(scored_verbal, 5) + coalesce(scored_motor, 6)
    END AS total
FROM with_previous
WHERE in_day
