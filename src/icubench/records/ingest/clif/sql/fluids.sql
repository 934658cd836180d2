-- `volumes` is any of the tables of intake and output. Bladder irrigant going in is negative urine.
WITH judged AS (
    SELECT
        *,
        regexp_matches(grouped_as, 'urin|foley|void|urethr|nephrost|bladder|^gu irrig')
            AND (NOT is_intake OR contains(grouped_as, 'irrig')) AS is_urine
    FROM volumes
)

SELECT
    subject_id, hadm_id, time, name AS description, concept, 'mL' AS unit,
    if(is_intake AND NOT coalesce(is_urine, false), 'bolus', 'output') AS kind,
    upper(kind) || '//' || name AS code,
    if(is_intake AND is_urine, -volume, volume) AS numeric_value,
    CASE
        WHEN name IS NULL OR is_intake IS NULL THEN 'no name'
        WHEN volume IS NULL THEN 'no value'
        WHEN volume < 0 OR numeric_value NOT BETWEEN low AND high THEN 'out of bounds'
        WHEN kind = 'bolus' AND NOT regexp_matches(
            concat_ws(' ', name, grouped_as),
            '(?i)blood|rbc|red cell|ffp|frozen|platelet|cryo|oral|enteral|feed|\bp\.?o\b'
        ) THEN 'may repeat an infusion'
    END AS dropped
FROM judged
LEFT JOIN concepts ON concept = 'urine' AND is_urine
