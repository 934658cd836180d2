-- Each row holds a device, a mode and their settings. A device gets the name that the rules know.
WITH sets AS (
    SELECT
        *,
        row_number() OVER () AS set_id,
        CASE device_category
            WHEN 'imv' THEN if(
                try_cast(tracheostomy AS BOOLEAN) OR try_cast(tracheostomy AS DOUBLE) = 1
                    OR device_name ILIKE '%tracheost%',
                'Ventilator (tracheostomy)',
                'Endotracheal tube'
            )
            WHEN 'nippv' THEN 'BiPAP mask'
            WHEN 'cpap' THEN 'CPAP mask'
            WHEN 'high_flow_nc' THEN 'High flow nasal cannula'
            WHEN 'face_mask' THEN if(device_name ILIKE '%rebreath%', 'Non-rebreather', 'Face mask')
            ELSE upper(device_category[1]) || replace(device_category[2:], '_', ' ')
        END AS device,
        coalesce(mode_name, replace(mode_category, '_', ' ')) AS mode
    FROM respiratory_support
),

settings AS (
    UNPIVOT (SELECT * REPLACE (in_unit(fio2_set, 'fio2') AS fio2_set) FROM sets)
    ON COLUMNS('_(set|obs)$')
    INTO NAME category VALUE number
),

entries AS (
    SELECT subject_id, hadm_id, recorded_dttm, set_id, category, number FROM settings
    UNION ALL BY NAME
    SELECT subject_id, hadm_id, recorded_dttm, set_id, category, words
    FROM (UNPIVOT sets ON device, mode INTO NAME category VALUE words)
),

judged AS (
    SELECT *, coalesce(number NOT BETWEEN low AND high, false) AS impossible
    FROM entries
    JOIN names USING (category)
    WHERE clif_table = 'respiratory_support'
)

SELECT
    subject_id, hadm_id, recorded_dttm AS time, 'CHART//' || category AS code, 'chart' AS kind,
    name AS description, concept, round(number, 4) AS numeric_value, unit, words AS text_value
FROM judged
WHERE recorded_dttm IS NOT NULL AND NOT impossible
UNION ALL BY NAME
SELECT subject_id, CASE
    WHEN recorded_dttm IS NULL THEN 'no time'
    WHEN set_id NOT IN (SELECT set_id FROM judged) THEN 'no value'
    WHEN set_id IN (SELECT set_id FROM judged WHERE impossible)
        THEN 'a value out of bounds (the rest is kept)'
END AS dropped
FROM sets
WHERE dropped IS NOT NULL
