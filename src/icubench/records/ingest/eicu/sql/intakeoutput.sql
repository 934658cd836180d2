-- Each cell is a volume since the last, a weight, a count or a total: names.toml tells which.
WITH cells AS (
    SELECT
        cellpath,
        fluid_wording(regexp_replace(cellpath, '^.*?I&O\|', '')) AS sort,
        -- A flowsheet marks a drain as removed on all its rows, the earlier ones too.
        left(prose(regexp_replace(
            split_part(cellpath, '|', -1),
            '(?i)\[removed\]|^(volume|output)( infused)? *\(ml\)[ -]', '', 'g'
        )), 80) AS label,
        sort IN ('Packed red blood cells', 'Fresh frozen plasma', 'Platelets', 'Cryoprecipitate')
            AS is_blood,
        CASE
            WHEN sort = 'weight' THEN 'chart'
            WHEN is_blood THEN 'bolus'
            WHEN sort IN ('intake', 'flush') THEN 'intake'
            ELSE 'output'
        END AS kind,
        CASE
            WHEN is_blood THEN sort
            WHEN sort = 'dialysis' THEN 'Fluid removed by dialysis'
            WHEN sort = 'urine' THEN 'Urine'
            WHEN sort = 'flush' THEN 'Line flush'
            ELSE coalesce(label, 'Other')
        END AS description
    FROM (SELECT DISTINCT cellpath FROM intakeoutput)
)

SELECT
    subject_id, hadm_id, stay_id,
    intakeoutputtime AS time, intakeoutputentrytime AS available_time,
    upper(kind) || '//' || description AS code, kind, description,
    if(description = 'Line flush', 'routine', NULL) AS relevance,
    if(sort IN ('weight', 'urine', 'dialysis'), sort, NULL) AS concept,
    if(sort = 'dialysis', abs(cellvaluenumeric), cellvaluenumeric) AS numeric_value,
    if(sort = 'weight', 'kg', 'mL') AS unit,
    CASE
        WHEN sort IS NULL THEN 'not a listed item'
        WHEN sort = 'total' THEN 'a total of other cells'
        WHEN sort = 'no volume' OR (sort = 'stool' AND numeric_value < 10) THEN 'not a volume'
        WHEN sort = 'urine' AND numeric_value IN (1, 2) THEN 'not a volume'  -- but a count of voids
        WHEN numeric_value IS NULL THEN 'no value'
        WHEN sort = 'weight' THEN if(numeric_value BETWEEN 20 AND 500, NULL, 'out of bounds')
        WHEN numeric_value NOT BETWEEN 0 AND 10000 THEN 'out of bounds'
        WHEN numeric_value = 0 AND sort <> 'urine' THEN 'no positive amount'
    END AS dropped
FROM intakeoutput
LEFT JOIN cells USING (cellpath)
