-- First, last, lowest, highest and mean of each measure; then its extremes after ICU entry, for
-- SAPS II.
WITH readings AS NOT MATERIALIZED (
    FROM known WHERE in_day AND value IS NOT NULL AND kind IN ('chart', 'lab', 'other')
),
arterial AS (FROM gases WHERE in_day AND specimen_type = 'arterial'),
measured AS (
    -- Vital signs of one moment (a cuff and a line) are averaged. Most zeros are a loose lead.
    SELECT
        stay_id, time, after_entry, concept AS measure,
        if(
            count(*) = 1 AND concept <> 'temperature',
            min(value),  -- rounding would turn ">500" into 500
            round(avg(value), if(concept = 'temperature', 2, 6))
        ) AS value
    FROM readings
    WHERE concept_group = 'vital' AND readings.value > 0
    GROUP BY stay_id, time, after_entry, concept

    UNION ALL
    SELECT stay_id, time, after_entry, concept, value
    FROM readings
    WHERE concept_group <> 'vital' AND concept <> 'gcs_verbal'

    UNION ALL
    SELECT stay_id, time, after_entry, 'gcs_verbal', verbal FROM gcs_assessments

    UNION ALL
    SELECT
        stay_id, time, after_entry, 'abg_' || regexp_replace(concept, '^gas_|_ionised$', ''), value
    FROM readings SEMI JOIN arterial USING (stay_id, time, specimen_id)
    WHERE concept_group = 'blood_gas'

    UNION ALL
    SELECT stay_id, time, after_entry, 'abg_pao2fio2ratio', pao2fio2ratio FROM arterial

    UNION ALL
    SELECT stay_id, time, after_entry, 'abg_aado2_calc', aado2_calc FROM arterial

    UNION ALL
    SELECT stay_id, time, after_entry, 'vbg_' || concept, value
    FROM readings
    WHERE specimen_type LIKE '%venous' AND concept IN ('ph', 'pco2', 'so2')

    -- Where the laboratory gives only a percentage, the count follows from the white cells.
    UNION ALL
    SELECT
        stay_id, time, share.after_entry, 'abs_' || share.concept,
        round(share.value * total.value / 100, 4)
    FROM readings AS share
    JOIN readings AS total USING (stay_id, time, specimen_id)
    WHERE total.concept = 'wbc'
        AND share.concept IN ('neutrophils', 'lymphocytes', 'monocytes', 'eosinophils', 'basophils')
        AND (stay_id, time, specimen_id, 'abs_' || share.concept) NOT IN (
            SELECT (stay_id, time, specimen_id, concept) FROM readings WHERE concept LIKE 'abs%'
        )
)
SELECT
    stay_id,
    measure,
    min((time, value))[2],
    max((time, value))[2],
    min(value),
    max(value),
    avg(try_cast(value AS DECIMAL(18, 6))),  -- exact, so the order of adding changes no digit
    coalesce(min(value) FILTER (after_entry), 'NaN'),
    coalesce(max(value) FILTER (after_entry), 'NaN')
FROM measured
WHERE value IS NOT NULL
GROUP BY stay_id, measure
