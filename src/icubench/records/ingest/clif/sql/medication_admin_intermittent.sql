-- What is given by vein is a bolus, so that its volume counts in the fluid balance.
SELECT
    subject_id, hadm_id, time, name AS description,
    if(by_vein AND med_dose > 0, 'bolus', 'administration') AS kind,
    upper(kind) || '//' || name AS code,
    if(kind = 'bolus', med_dose, NULL) AS numeric_value,
    if(kind = 'bolus', dose_unit, NULL) AS unit,
    if(kind = 'bolus', NULL, plain(concat_ws(
        ' ',
        printf('%g', med_dose) || ' ' || nullif(dose_unit, 'dose'),
        -- CLIF has no route for injections under the skin, so these are filed as `im` too.
        if(med_route_category = 'im', 'by injection', replace(med_route_category, '_', ' '))
    ))) AS text_value,
    CASE
        WHEN name IS NULL THEN 'no name'
        WHEN mar_action_category NOT IN ('given', 'bolus') OR mar_action_group <> 'administered'
            OR med_dose <= 0 THEN 'not a dose given'
    END AS dropped
FROM drugs
