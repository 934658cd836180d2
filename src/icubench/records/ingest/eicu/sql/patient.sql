-- What a row of `units.sql` says, as events: each part at the time when it could be known.
WITH arrivals AS (
    SELECT *, least(admitted, enter) - INTERVAL 1 MINUTE AS before FROM patient WHERE is_first
),
usable AS (FROM patient WHERE leave > enter),

of_admissions AS (
    SELECT subject_id, hadm_id, before AS time, 'GENDER//' || sex AS code, 'sex' AS kind,
        'Sex' AS description, sex AS text_value
    FROM arrivals WHERE sex IS NOT NULL
    UNION ALL
    SELECT subject_id, hadm_id, before, 'DEMOGRAPHIC//Race', 'demographic', 'Race', plain(ethnicity)
    FROM arrivals WHERE plain(ethnicity) IS NOT NULL
    UNION ALL
    -- The same for everyone: whether a feed is silent could only be told from later rows.
    SELECT subject_id, hadm_id, before, 'PARTIAL_RECORD', 'demographic', 'Record',
        'may be partial: not every hospital sends its orders, infusions, fluids or cultures'
    FROM arrivals
    UNION ALL
    SELECT subject_id, hadm_id, admitted, 'HOSPITAL_ADMISSION//UNK', 'admission', 'Admission',
        plain(hospitaladmitsource)
    FROM arrivals
    UNION ALL
    SELECT subject_id, hadm_id, ended, 'HOSPITAL_DISCHARGE', 'discharge', 'Hospital discharge',
        plain(hospitaldischargelocation)
    FROM patient WHERE is_last AND discharged IS NOT NULL
    UNION ALL
    SELECT subject_id, hadm_id, death_time, 'MEDS_DEATH', 'death', 'Death', NULL
    FROM patient WHERE is_last AND death_time IS NOT NULL
),

of_stays AS (
    SELECT subject_id, hadm_id, stay_id, enter AS time,
        'ICU_ADMISSION//' || coalesce(care_unit, 'UNK') AS code, 'icu_entry' AS kind,
        coalesce(care_unit, 'ICU') AS description, 'from ' || plain(unitadmitsource) AS text_value
    FROM usable
    UNION ALL
    SELECT subject_id, hadm_id, stay_id, leave, 'ICU_DISCHARGE', 'icu_exit', 'ICU exit', NULL
    FROM usable
),

body AS (
    SELECT subject_id, hadm_id, stay_id, enter AS time, 'CHART//admissionweight' AS code,
        'chart' AS kind, 'Admission weight' AS description, 'weight_admission' AS concept,
        admissionweight AS numeric_value, 'kg' AS unit
    FROM usable WHERE admissionweight BETWEEN 20 AND 500
    UNION ALL
    SELECT subject_id, hadm_id, stay_id, enter, 'CHART//admissionheight', 'chart', 'Height',
        'height', admissionheight, 'cm'
    FROM usable WHERE admissionheight BETWEEN 100 AND 250
)

FROM of_admissions
UNION ALL BY NAME FROM of_stays
UNION ALL BY NAME FROM body
UNION ALL BY NAME
SELECT subject_id, 'ends before it starts' AS dropped FROM patient ANTI JOIN usable USING (stay_id)
