-- Observations that are words or totals, which `summaries.sql` cannot summarise.
SELECT
    stay_id,
    arg_min(text, (time, text)) FILTER (concept = 'heart_rhythm') AS heart_rhythm_first,
    arg_max(text, (time, text)) FILTER (concept = 'heart_rhythm') AS heart_rhythm_last,
    max(CASE lower(text) WHEN 'positive' THEN 1 WHEN 'negative' THEN 0 END)
        FILTER (concept = 'delirium') AS delirium,
    max(regexp_matches(text, '(?i)\btrach')::INTEGER)
        FILTER (concept = 'o2_device') AS tracheostomy,
    -- "<0.01" has no value to summarise, and is the very result that rules out an infarct.
    max(coalesce(text LIKE '<%', false)::INTEGER)
        FILTER (concept = 'troponin_t') AS troponin_t_undetectable,
    -- A total has no look-back. Irrigant is stored as a negative volume.
    round(sum(value) FILTER (concept = 'urine' AND time >= enter), 4) AS urineoutput,
    epoch(max(time - enter) FILTER (concept = 'urine' AND time >= enter)) / 3600 AS urine_hours,
    round(sum(value) FILTER (concept = 'urine' AND after_entry), 4) AS urineoutput_icu
FROM known JOIN cohort USING (stay_id)
WHERE in_day AND concept IN ('heart_rhythm', 'delirium', 'o2_device', 'troponin_t', 'urine')
GROUP BY stay_id
