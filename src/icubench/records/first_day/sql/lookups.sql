CREATE TEMP TABLE concept_groups AS SELECT unnest(getvariable('concepts'), recursive := true);

-- `role` marks the codes that features need although they have no concept.
CREATE TEMP TABLE code_roles AS
WITH signs AS (SELECT unnest(getvariable('signs'), recursive := true)),
findings AS (SELECT unnest(getvariable('xray_findings'), recursive := true))
SELECT
    code,
    kind,
    description,
    CASE
        WHEN kind IN ('admission', 'service', 'demographic', 'diagnosis', 'culture_sent') THEN kind
        WHEN kind IN ('prescription', 'administration', 'bolus', 'infusion_start')
            AND description IN (SELECT unnest(getvariable('antibiotics')::VARCHAR[]))
            THEN 'antibiotic'
        ELSE coalesce(signs.sign_of, findings.feature)
    END AS role
FROM codes
LEFT JOIN signs
    ON signs.itemid = regexp_extract(code, '/(\d{6})(/|$)', 1)
    AND kind IN ('chart', 'procedure', 'infusion_start', 'infusion_change', 'bolus')
LEFT JOIN findings ON kind = 'study' AND description = 'Chest X-ray: ' || finding;

-- A source that never records something cannot tell us that a patient went without it.
SET VARIABLE recorded_kinds = (SELECT list(DISTINCT kind) FROM codes);
CREATE TEMP MACRO zero_if_recorded(kind) AS
    if(list_contains(getvariable('recorded_kinds'), kind), 0, NULL);
