-- meds_etl's patients and admissions in MIMIC_IV_MEDS's spelling. It leaves ICU stays out, so each
-- run of moves between ICUs becomes a stay.
WITH named AS (
    SELECT subject_id, visit_id AS hadm_id, time, "end",
        split_part(code, '/', 1) AS family, regexp_extract(code, '/(.*)', 1) AS name
    FROM data
),

admissions AS (
    SELECT
        subject_id, hadm_id,
        min(time) FILTER (family = 'MIMIC_IV_Admission') AS admitted,
        min("end") FILTER (family = 'MIMIC_IV_Admission') AS discharged,
        min(name) FILTER (family = 'MIMIC_IV_Admission') AS type,
        min(name) FILTER (family = 'MIMIC_IV_Admission_Location') AS origin,
        min(name) FILTER (family = 'MIMIC_IV_Discharge_Location') AS destination,
        min(name) FILTER (family = 'MIMIC_IV_Insurance') AS insurance,
        min(name) FILTER (family = 'MIMIC_IV_Language') AS language,
        min(name) FILTER (family = 'MIMIC_IV_Marital_Status') AS marital_status,
        min(name) FILTER (family = 'MIMIC_IV_Race') AS race
    FROM named
    GROUP BY subject_id, hadm_id
    HAVING admitted IS NOT NULL
),

crossings AS (  -- the moves into and out of intensive care
    SELECT *, regexp_matches(name, 'ICU|CCU|Neuro (Stepdown|Intermediate)') AS intensive
    FROM named
    WHERE family = 'MIMIC_IV_Transfer'
    QUALIFY intensive <> lag(intensive, 1, false) OVER (PARTITION BY hadm_id ORDER BY time, name)
),

stays AS (
    SELECT *, row_number() OVER (ORDER BY subject_id, time) AS icustay_id
    FROM (
        SELECT *, lead(time, 1, discharged) OVER (PARTITION BY hadm_id ORDER BY time, name) AS leave
        FROM crossings
        JOIN admissions USING (subject_id, hadm_id)
    )
    WHERE intensive
)

SELECT subject_id, time, if(family = 'MIMIC_IV_Gender', 'GENDER//' || name, family) AS code
FROM named
WHERE family IN ('MEDS_BIRTH', 'MEDS_DEATH', 'MIMIC_IV_Gender')
UNION ALL BY NAME
SELECT subject_id, hadm_id, admitted AS time, insurance, language, marital_status, race,
    'HOSPITAL_ADMISSION//' || type || '//' || coalesce(origin, 'UNK') AS code
FROM admissions
UNION ALL BY NAME
SELECT subject_id, hadm_id, discharged AS time,
    'HOSPITAL_DISCHARGE//' || coalesce(destination, 'UNK') AS code
FROM admissions
UNION ALL BY NAME
SELECT subject_id, hadm_id, icustay_id, unnest([time, leave]) AS time,
    unnest(['ICU_ADMISSION//' || name, 'ICU_DISCHARGE']) AS code
FROM stays
