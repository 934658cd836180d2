-- One row a blood gas. A specimen without a pO2 is some other test run on the same analyser.
WITH specimens AS (
    SELECT
        stay_id, time, in_day, after_entry, specimen_id,
        max(specimen_type) AS specimen_type,
        max(value) FILTER (concept = 'ph') AS ph,
        max(value) FILTER (concept = 'po2') AS po2,
        max(value) FILTER (concept = 'pco2') AS pco2,
        max(value) FILTER (concept = 'aado2') AS aado2,
        max(value) FILTER (concept = 'gas_fio2') AS reported_fio2
    FROM known
    WHERE concept_group = 'blood_gas'
    GROUP BY ALL
    HAVING po2 IS NOT NULL
),
charted_fio2 AS (
    SELECT stay_id, time, max(value) AS value
    FROM known
    WHERE concept = 'fio2' AND value IS NOT NULL
    GROUP BY ALL
)
SELECT
    gas.*,
    coalesce(
        reported_fio2, if(charted_fio2.time >= gas.time - INTERVAL 4 HOUR, charted_fio2.value, NULL)
    ) AS nearest_fio2,
    -- No lung gives out more than was breathed in, so such an FiO2 is of another moment.
    if(
        po2 + coalesce(pco2, 0) <= 7.13 * nearest_fio2 OR getvariable('as_mimic_code'),
        nearest_fio2,
        NULL
    ) AS fio2,
    100 * po2 / fio2 AS pao2fio2ratio,
    -- The alveolar gas equation at sea level: 713 mmHg of dry gas, respiratory quotient 0.8.
    round(713 * fio2 / 100 - pco2 / 0.8 - po2, 4) AS gradient,
    if(gradient >= 0 OR getvariable('as_mimic_code'), gradient, NULL) AS aado2_calc,
    coalesce(status = 'invasive' AND gas.time < expires, false) AS ventilated,
    coalesce(status = 'noninvasive' AND gas.time < expires, false) AS on_mask
FROM specimens AS gas
ASOF LEFT JOIN charted_fio2 ON gas.stay_id = charted_fio2.stay_id AND gas.time >= charted_fio2.time
ASOF LEFT JOIN ventilation ON gas.stay_id = ventilation.stay_id AND gas.time >= ventilation.time
