-- First, last, lowest, highest and mean of each measure; then its extremes after ICU entry, for
-- SAPS II. Readings of one moment (a cuff and an arterial line) are averaged first.
WITH readings AS (
    SELECT * FROM known WHERE in_day AND value IS NOT NULL
),
gas_readings AS (
    SELECT stay_id, time, after_entry, specimen_id, concept, value, specimen_type
    FROM readings
    WHERE concept_group = 'blood_gas'
),
-- The analyser's own pO2 is what makes a specimen a blood gas: see gases.sql.
arterial AS (FROM gases WHERE in_day AND specimen_type = 'arterial'),
measured AS (
    SELECT stay_id, time, after_entry, specimen_id, concept AS measure, value
    FROM readings
    WHERE kind IN ('chart', 'lab', 'other') AND concept <> 'gcs_verbal'
        AND (value > 0 OR concept_group <> 'vital')  -- most zeros are a lead that came off

    UNION ALL
    SELECT stay_id, time, after_entry, NULL, 'gcs_verbal', verbal FROM gcs_assessments

    UNION ALL
    SELECT
        stay_id, time, after_entry, specimen_id,
        'abg_' || regexp_replace(concept, '^gas_|_ionised$', ''), value
    FROM gas_readings AS reading
    WHERE EXISTS (
        FROM arterial
        WHERE (arterial.stay_id, arterial.time) = (reading.stay_id, reading.time)
            AND arterial.specimen_id IS NOT DISTINCT FROM reading.specimen_id
    )

    UNION ALL
    SELECT stay_id, time, after_entry, specimen_id, 'abg_pao2fio2ratio', pao2fio2ratio FROM arterial

    UNION ALL
    SELECT stay_id, time, after_entry, specimen_id, 'abg_aado2_calc', aado2_calc FROM arterial

    UNION ALL
    SELECT stay_id, time, after_entry, specimen_id, 'vbg_' || concept, value
    FROM gas_readings
    WHERE specimen_type LIKE '%venous' AND concept IN ('ph', 'pco2', 'so2')

    -- Where the laboratory gives only a percentage, the count follows from the white cells.
    UNION ALL
    SELECT share.stay_id, share.time, share.after_entry, share.specimen_id,
        'abs_' || share.concept, round(share.value * total.value / 100, 4)
    FROM readings AS share
    JOIN readings AS total USING (stay_id, specimen_id)
    ANTI JOIN readings AS counted
        ON (counted.stay_id, counted.specimen_id) = (share.stay_id, share.specimen_id)
        AND counted.concept = 'abs_' || share.concept
    WHERE total.concept = 'wbc'
        AND share.concept IN ('neutrophils', 'lymphocytes', 'monocytes', 'eosinophils', 'basophils')
),
moments AS (
    SELECT
        stay_id, measure, time, after_entry, specimen_id,
        round(avg(value), if(measure = 'temperature', 2, 6)) AS value
    FROM measured
    WHERE measured.value IS NOT NULL
    GROUP BY stay_id, measure, time, after_entry, specimen_id
)
SELECT
    stay_id,
    measure,
    min((time, value))[2],
    max((time, value))[2],
    min(value),
    max(value),
    avg(value::DECIMAL(18, 6)),  -- exact, so the order of adding cannot change the last digit
    min(value) FILTER (after_entry),
    max(value) FILTER (after_entry)
FROM moments
GROUP BY stay_id, measure
