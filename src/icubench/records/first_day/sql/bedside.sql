-- Observations that are words, which `summaries.sql` cannot summarise.
SELECT
    stay_id,
    arg_min(text, (time, text)) FILTER (concept = 'heart_rhythm') AS heart_rhythm_first,
    arg_max(text, (time, text)) FILTER (concept = 'heart_rhythm') AS heart_rhythm_last,
    max(CASE lower(text) WHEN 'positive' THEN 1 WHEN 'negative' THEN 0 END)
        FILTER (concept = 'delirium') AS delirium,
    max(regexp_matches(text, '(?i)\btrach')::INTEGER)
        -- Neither a care plan nor a plain "ventilator" says which airway it is.
        FILTER (concept = 'o2_device' AND code NOT LIKE 'CARE_PLAN%' AND text <> 'Ventilator')
        AS tracheostomy,
    max(coalesce(text LIKE '<%', false)::INTEGER)
        FILTER (concept = 'troponin_t') AS troponin_t_undetectable
FROM known
WHERE in_day AND concept IN ('heart_rhythm', 'delirium', 'o2_device', 'troponin_t')
GROUP BY stay_id
