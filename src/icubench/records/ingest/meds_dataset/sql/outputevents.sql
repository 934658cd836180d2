SELECT
    subject_id, hadm_id, icustay_id AS stay_id, itemid, time AS charttime,
    numeric_value AS value, part[3] AS valueuom
FROM parts
WHERE topic = 'subject_fluid_output'
