-- Who the patient is and how they came.
-- The codes of surgical services are CSURG, NSURG and so on.
WITH admission AS (
    SELECT
        stay_id,
        -- A source without admission types calls each one "Admission".
        arg_min(description, (time, description))
            FILTER (kind = 'admission' AND description <> 'Admission') AS admission_type,
        arg_min(text, (time, text)) FILTER (kind = 'admission') AS admission_location,
        arg_min(description, (time, description)) FILTER (kind = 'service') AS service,
        arg_min(code ILIKE '%surg%', (time, code))
            FILTER (kind = 'service') AS first_service_surgical,
        bool_or(regexp_matches(code, '(?i)surg|ortho'))
            FILTER (kind = 'service') AS any_surgical_service,
        bool_or(code ILIKE '%csurg') FILTER (kind = 'service') AS cardiac_surgery
    FROM known
    WHERE kind IN ('admission', 'service') AND this_admission
    GROUP BY stay_id
),
-- eICU asks outright, and has no admission types or services.
asked AS (
    SELECT
        stay_id,
        bool_or(text = 'yes') FILTER (code = 'ARRIVAL//Elective surgery') AS was_elective,
        bool_or(text = 'yes') FILTER (code = 'ARRIVAL//Surgery around ICU entry') AS had_surgery
    FROM known
    WHERE kind = 'demographic' AND of_this_stay
    GROUP BY stay_id
),
races AS (
    SELECT stay_id, arg_max(text, (time, text)) AS race
    FROM known
    WHERE kind = 'demographic' AND lower(description) = 'race'
    GROUP BY stay_id
)
SELECT
    subject_id, hadm_id, stay_id,
    floor(age)::DOUBLE AS age,
    sex AS gender,
    race, weight, height,
    round(weight / (height / 100) ^ 2, 1) AS bmi,
    admission_type, admission_location, service, care_unit,
    epoch(enter - admitted) / 3600 AS pre_icu_hours,
    coalesce(admission.first_service_surgical, had_surgery) AS first_service_surgical,
    cardiac_surgery,
    getvariable('as_mimic_code') AS as_mimic_code,
    -- Any other type of admission does not say whether it was planned.
    CASE
        WHEN admission_type ILIKE 'surgical same day%' THEN 1
        WHEN admission_type ILIKE 'elective%' THEN any_surgical_service::INTEGER
        WHEN regexp_matches(admission_type, '(?i)emer|urgent|observation') THEN 0
        WHEN was_elective IS NOT NULL THEN was_elective::INTEGER
        WHEN NOT had_surgery THEN 0
    END AS elective_surgery,
    if(
        getvariable('as_mimic_code') AND admission_type ILIKE 'surgical same day%',
        0,
        elective_surgery
    ) AS scored_as_elective
FROM cohort
LEFT JOIN admission USING (stay_id)
LEFT JOIN asked USING (stay_id)
LEFT JOIN races USING (stay_id)
LEFT JOIN body USING (stay_id)
