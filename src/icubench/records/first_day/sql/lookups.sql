CREATE TEMP TABLE concept_groups AS SELECT unnest(getvariable('concepts'), recursive := true);
CREATE TEMP TABLE named_drugs AS SELECT unnest(getvariable('drugs')::STRUCT(
    description VARCHAR, drug VARCHAR, drug_class VARCHAR
)[], recursive := true);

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
        WHEN code = 'PRESCRIPTION//START//Unnamed order' THEN 'unnamed_order'
        WHEN kind IN ('prescription', 'administration', 'bolus', 'infusion_start', 'infusion_change')
            AND description IN (SELECT description FROM named_drugs)
            THEN 'drug'
        ELSE coalesce(signs.sign_of, findings.feature)
    END AS role
FROM codes
LEFT JOIN signs
    ON signs.itemid = regexp_extract(code, '/(\d{6})(/|$)', 1)
    AND kind IN ('chart', 'procedure', 'infusion_start', 'infusion_change', 'bolus')
LEFT JOIN findings ON kind = 'study' AND description = 'Chest X-ray: ' || finding;

-- For these two, see `recorded.sql`.
CREATE TEMP MACRO zero_if_recorded(recorded_kinds, kinds) AS
    if(list_has_any(recorded_kinds, kinds), 0, NULL);
CREATE TEMP MACRO names_or_none(names, recorded_kinds, kinds) AS coalesce(
    nullif(array_to_string(list_sort(list_distinct(names)), ', '), ''),
    if(list_has_any(recorded_kinds, kinds), 'none recorded', NULL)
);

-- Routes to the skin, nose, eyes and ears.
CREATE TEMP MACRO is_local_route(dose) AS
    regexp_matches(coalesce(dose, ''), '\b(TP|TOP|NU|[OA][UDS]|EYES?|EARS?|(?i:topical|ophth\w*))\b');

-- "<5" or "GREATER THAN 70,000" becomes a number just beyond that limit, and so earns its band.
CREATE TEMP MACRO stated_limit(words) AS try_cast(replace(regexp_extract(
    words,
    '(?i)^(?:[<>≤≥]=?|less than|greater than) *([1-9]\d{0,2}(?:,\d{3})+|\d*\.?\d+)(?:[^\d,]|$)',
    1
), ',', '') AS DOUBLE);
CREATE TEMP MACRO beyond_limit(words, low, high) AS if(
    stated_limit(words) BETWEEN low AND high,
    stated_limit(words) + if(regexp_matches(words, '(?i)^[<≤l]'), -1, 1) * getvariable('beyond_limit'),
    NULL
);
