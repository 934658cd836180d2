-- The blood gas values that each score picks, by the support the patient had at the time.
WITH masks AS (
    SELECT
        stay_id,
        min(time) - INTERVAL 1 HOUR AS mask_on,
        max(time) + INTERVAL 4 HOUR AS mask_off
    FROM known
    WHERE after_entry AND concept = 'o2_device' AND regexp_matches(text, '(?i)cpap|bipap')
    GROUP BY stay_id
),
judged AS (
    SELECT
        *,
        specimen_type = 'arterial' AS arterial,
        ventilated OR coalesce(time BETWEEN mask_on AND mask_off, false) AS supported,
        ventilated OR on_mask AND NOT getvariable('as_mimic_code') AS sofa_supported,
        time >= enter AND time < gases_end AS in_stay
    FROM gases JOIN cohort USING (stay_id) LEFT JOIN masks USING (stay_id)
)
SELECT
    stay_id,
    min(pao2fio2ratio) FILTER (arterial AND in_day AND sofa_supported) AS sofa_pf_ventilated,
    min(pao2fio2ratio) FILTER (arterial AND in_day AND NOT sofa_supported) AS sofa_pf_unventilated,
    min(pao2fio2ratio) FILTER (arterial AND after_entry AND supported) AS saps_pf,
    min(pao2fio2ratio) FILTER (in_stay AND supported) AS lods_pf,
    max(po2)
        FILTER (arterial AND in_stay AND NOT ventilated AND coalesce(fio2, 21) < 50) AS aps_po2,
    max(aado2) FILTER (arterial AND in_stay AND ventilated AND fio2 >= 50) AS aps_aado2,
    list([ph, pco2]) FILTER (arterial AND in_stay AND ph + pco2 IS NOT NULL) AS aps_ph_and_pco2
FROM judged
GROUP BY stay_id
