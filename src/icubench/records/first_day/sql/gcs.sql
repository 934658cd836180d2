-- The day's worst Glasgow Coma Scale, and when the verbal part could not be tested.
SELECT
    stay_id,
    min(total) AS gcs_min,
    min(total) FILTER (after_entry) AS gcs_icu_min,
    min(total) FILTER (NOT untestable OR getvariable('as_mimic_code')) AS sofa_gcs,
    -- APS III scores the parts of the worst assessment, the latest if several are as bad.
    first(
        if(tube, NULL, [scored_eyes, scored_verbal, scored_motor]) ORDER BY total, time DESC
    ) AS worst_gcs_parts,
    max(tube::INTEGER) AS gcs_intubated,
    arg_min(tube::INTEGER, time) AS gcs_intubated_first,
    arg_max(tube::INTEGER, time) AS gcs_intubated_last
FROM gcs_assessments
GROUP BY stay_id
