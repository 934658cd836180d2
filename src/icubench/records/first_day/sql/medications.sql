-- Whether each kind of `medications.toml` was ordered or given on the first day.
WITH found AS (
    SELECT DISTINCT stay_id, drug_class AS feature
    FROM known JOIN named_drugs USING (description)
    WHERE role = 'drug' AND in_day AND NOT is_local_route(text)
)
SELECT
    stay_id,
    feature,
    if(
        found.stay_id IS NULL,
        zero_if_recorded(recorded_kinds, ['prescription', 'administration']),
        1
    ) AS value
FROM recorded
CROSS JOIN unnest(getvariable('medications')) AS features(feature)
LEFT JOIN found USING (stay_id, feature)
WHERE value IS NOT NULL
