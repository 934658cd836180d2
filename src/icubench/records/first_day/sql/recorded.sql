-- The kinds of event that would be on record if a stay had had them. A source or a hospital that
-- never records something cannot tell us that a patient went without it. Nor can a list of orders
-- in which some have no name.
WITH hospitals AS (
    SELECT unnest(getvariable('stay_ids')) AS stay_id,
        unnest(getvariable('hospital_kinds')::VARCHAR[][]) AS kinds
)
SELECT
    stay_id,
    list_filter(kinds, lambda kind: kind <> 'prescription' OR NOT has_unnamed) AS recorded_kinds
FROM (
    SELECT
        stay_id,
        coalesce(kinds, (SELECT list(DISTINCT kind) FROM codes)) AS kinds,
        stay_id IN (SELECT stay_id FROM known WHERE role = 'unnamed_order' AND in_day)
            AS has_unnamed
    FROM hospitals
)
