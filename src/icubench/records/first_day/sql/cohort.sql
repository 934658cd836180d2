-- The batch of stays, and the first day of each.
SELECT
    stay_id, subject_id, hadm_id, enter, admitted, discharged, care_unit, age, sex,
    enter - to_seconds(getvariable('look_back_hours') * 3600) AS day_start,
    enter + INTERVAL 24 HOUR AS day_end,
    -- APS III and LODS score the blood gases drawn before this.
    if(getvariable('as_mimic_code'), leave, least(leave, day_end)) AS gases_end
FROM stays
WHERE stay_id IN (SELECT unnest(getvariable('stay_ids')))
