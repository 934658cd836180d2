-- The urine since ICU entry, with no look-back. Irrigant is stored as a negative volume.
WITH totals AS (
    SELECT
        stay_id,
        round(sum(value), 4) AS total,
        round(sum(value) FILTER (after_entry), 4) AS total_after_entry,
        epoch(max(time - enter)) / 3600 AS hours,
        count(DISTINCT time) AS volumes,
        bool_or(description ILIKE '%void%') AS voided,
        min(value) < 0 AS irrigated
    FROM known JOIN cohort USING (stay_id)
    WHERE concept = 'urine' AND in_day AND time >= enter AND value IS NOT NULL
    GROUP BY stay_id
)
SELECT
    stay_id,
    if(total >= 0, total, NULL) AS urineoutput,
    if(total >= 0, hours, NULL) AS urine_hours,
    irrigated::INTEGER AS bladder_irrigation,
    -- The scores' bands are for a whole day's urine, so a short record would pass for oliguria.
    -- So would a few voids, which may leave out what went into the bed or toilet.
    CASE
        WHEN getvariable('as_mimic_code') THEN urineoutput
        WHEN irrigated OR volumes < 2 OR (voided AND hours / volumes > 6) THEN NULL
        WHEN hours >= 20 THEN total
        WHEN hours >= 12 THEN total * 24 / hours
    END AS daily_urine,
    if(getvariable('as_mimic_code') AND total_after_entry >= 0, total_after_entry, daily_urine)
        AS saps_urine
FROM totals
