-- A pressure from an arterial line differs from a cuff's, so it gets a code of its own.
SELECT
    subject_id, hadm_id, recorded_dttm AS time, concept, unit, vital_value AS numeric_value,
    concept IN ('sbp', 'dbp', 'mbp') AND regexp_matches(
        concat_ws(' ', vital_name, meas_site_name), '(?i)\bart(erial)?\b|\ba-?line|\babp\b'
    ) AND NOT regexp_matches(coalesce(vital_name, ''), '(?i)non.?invasive|cuff|mean arterial') AS by_line,
    'CHART//' || vital_category || if(by_line, '//LINE', '') AS code,
    'chart' AS kind,
    if(by_line, 'Arterial ' || name, name) AS description,
    CASE
        WHEN name IS NULL THEN 'unknown category'
        WHEN vital_value IS NULL THEN 'no value'
        WHEN vital_value NOT BETWEEN low AND high THEN 'out of bounds'
    END AS dropped
FROM vitals
LEFT JOIN names ON clif_table = 'vitals' AND category = vital_category
