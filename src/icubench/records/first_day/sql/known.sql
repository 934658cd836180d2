-- The only reader of `events`: whatever it leaves out cannot reach a feature.
SELECT
    cohort.stay_id,
    time,
    time BETWEEN day_start AND day_end AS in_day,
    time > enter AND time <= day_end AS after_entry,
    coalesce(
        events.hadm_id = cohort.hadm_id,
        events.stay_id = cohort.stay_id,
        time BETWEEN least(admitted, enter) AND coalesce(discharged, 'infinity')
    ) AS this_admission,
    events.stay_id = cohort.stay_id AS of_this_stay,
    kind, role, code, description, concept, concept_group,
    coalesce(
        numeric_value::VARCHAR::DOUBLE,  -- directly, float32's 7.35 would become 7.3499999
        -- A limit in words is never converted, so it counts only in the concept's own unit.
        if(
            reads_limits AND lower(unit) IS NOT DISTINCT FROM lower(concept_unit),
            beyond_limit(text_value, low, high),
            NULL
        )
    ) AS value,
    concept = 'gcs_verbal' AND regexp_matches(coalesce(text_value, ''), '(?i)\bETT\b|intubat|^1?T$')
        AS verbal_untestable,
    coalesce(specimen_id, 0) AS specimen_id,  -- without ids, results of one time are one specimen
    specimen_type, unit, text_value AS text
FROM events
JOIN cohort USING (subject_id)  -- not by admission: many laboratory results have none
JOIN code_roles USING (code)
LEFT JOIN concept_groups USING (concept)
WHERE events.subject_id BETWEEN getvariable('first_patient') AND getvariable('last_patient')
    AND (concept IS NOT NULL OR role IS NOT NULL)
    AND kind <> 'outpatient'
    AND (getvariable('has_dates') OR events.hadm_id = cohort.hadm_id)
    AND (
        if(getvariable('clock') = 'charted', time, available_time) <= day_end
        -- The two ways past hour 24, both off by default.
        OR getvariable('admission_codes') AND kind = 'diagnosis'
        OR getvariable('as_mimic_code') AND time < gases_end
            AND concept_group IN ('blood_gas', 'respiratory', 'support')
    )
    AND (
        kind IN ('admission', 'service', 'demographic', 'diagnosis')
        OR time >= enter - INTERVAL 7 DAY  -- KDIGO's baseline reaches back this far
            AND (
                coalesce(events.stay_id = cohort.stay_id, true)
                -- Of a neighbouring stay, specimens count, and the FiO2 they were drawn on.
                OR kind IN ('lab', 'culture_sent') OR concept = 'fio2'
            )
    )
