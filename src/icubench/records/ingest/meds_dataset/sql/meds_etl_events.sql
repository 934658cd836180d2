-- meds_etl's other rows in MIMIC_IV_MEDS's spelling. An interval's row becomes a start and an end.
WITH named AS (
    SELECT
        *,
        split_part(code, '/', 1) AS family,
        regexp_extract(code, '/(.*)', 1) AS rest,
        split_part(code, '/', 2) AS item,
        split_part(code, '/', 3) AS manner,
        "table" = 'icu/inputevents' AND manner NOT LIKE 'Continuous%' AND numeric_value IS NULL
            AS is_bolus,
        "table" IN ('icu/inputevents', 'icu/procedureevents') AND NOT is_bolus AS lasts,
        regexp_extract(family, '^ICD(9|10)', 1) AS icd_version,
        coalesce(unit, 'UNK') AS uom
    FROM data
),

intervals AS (
    SELECT *, if("table" = 'icu/inputevents', 'INFUSION_', 'PROCEDURE//') AS prefix,
        row_number() OVER (
            PARTITION BY subject_id ORDER BY start, "end", code, numeric_value
        ) AS serial
    FROM named
    WHERE lasts
)

SELECT
    subject_id, visit_id AS hadm_id, time, start, numeric_value, unit, route, comments, seq_num,
    -- A masked result has lost its number. It is often a critical one, so a reader must know of it.
    if(family = 'MIMIC_IV_LABITEM' AND text_value = '___', 'value not in the record', text_value)
        AS text_value,
    poe_id, icustay_id, link_order_id,  -- always empty in this spelling
    CASE
        WHEN family = 'MIMIC_IV_LABITEM' THEN 'LAB//RESULT//' || item || '//' || uom
        WHEN "table" = 'icu/outputevents' THEN 'SUBJECT_FLUID_OUTPUT//' || item || '//' || uom
        -- A bolus has no amount here, so it becomes a dose of unknown size.
        WHEN is_bolus THEN 'MEDICATION//' || coalesce(items.name, 'UNK') || '//Administered'
        WHEN family = 'MIMIC_IV_Drug' THEN 'MEDICATION//START//' || rest
        WHEN family = 'MIMIC_IV_Transfer' THEN 'TRANSFER_TO//transfer//' || rest
        WHEN family = 'MIMIC_IV_Service' THEN 'SERVICE//' || rest
        WHEN family = 'MIMIC_IV_OMR' THEN rest
        WHEN icd_version <> '' THEN if(family LIKE '%CM', 'DIAGNOSIS', 'PROCEDURE')
            || '//ICD//' || icd_version || '//' || replace(rest, '.', '')
        WHEN "table" IN ('hosp/patients', 'hosp/admissions') THEN 'HOSPITAL_ADMISSION'  -- read already
        ELSE coalesce("table", family)
    END AS code
FROM named
LEFT JOIN (SELECT itemid::VARCHAR AS item, name FROM items) AS items USING (item)
WHERE NOT coalesce(lasts, false)
UNION ALL BY NAME
SELECT subject_id, visit_id AS hadm_id, start AS time, prefix || 'START//' || item AS code,
    serial AS order_id, numeric_value, unit, manner AS ordercategorydescription
FROM intervals
UNION ALL BY NAME
SELECT subject_id, "end" AS time, prefix || 'END//' || item AS code, serial AS order_id
FROM intervals
