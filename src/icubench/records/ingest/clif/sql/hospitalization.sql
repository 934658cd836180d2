-- An admission, with the discharge and any death as events of their own.
SELECT
    subject_id, hadm_id, admitted AS time, 'admission' AS kind,
    coalesce(type_name, if(type_category = 'ed', 'emergency', type_category), 'Admission')
        AS description,
    'HOSPITAL_ADMISSION//' || description AS code,
    CASE type_category WHEN 'osh' THEN 'another hospital' WHEN 'facility' THEN 'a care facility' END
        AS text_value
FROM admissions
UNION ALL BY NAME
-- Without this, a stay would read as one with no infusion running.
SELECT
    subject_id, hadm_id, least(admissions.admitted, enter) - INTERVAL 1 SECOND AS time,
    'demographic' AS kind, 'Record' AS description, 'PARTIAL_RECORD' AS code,
    'this hospital''s infusions are not recorded' AS text_value
FROM admissions
JOIN (SELECT hadm_id, min(enter) AS enter FROM stays GROUP BY hadm_id) USING (hadm_id)
WHERE 'medication_admin_continuous' NOT IN (FROM tables_read)
UNION ALL BY NAME
SELECT
    subject_id, hadm_id, ended AS time, 'discharge' AS kind, 'Hospital discharge' AS description,
    'HOSPITAL_DISCHARGE' AS code, replace(nullif(destination, 'missing'), '_', ' ') AS text_value
FROM admissions
JOIN admission_ends USING (hadm_id)
UNION ALL BY NAME
-- A death never shows before the patient's last ICU stay has ended.
SELECT
    subject_id, 'death' AS kind, 'Death' AS description, 'MEDS_DEATH' AS code,
    greatest(max(last_leave), coalesce(
        min(death_time),
        min(coalesce(timed_death, discharged)) FILTER (died_in_hospital),
        greatest(max(if(is_date, died + INTERVAL 86399 SECONDS, died)), max(discharged))
    )) AS time
FROM admissions
LEFT JOIN (
    SELECT subject_id, min(death_time) AS death_time, max(leave) AS last_leave
    FROM stays
    GROUP BY subject_id
) USING (subject_id)
GROUP BY subject_id
HAVING bool_or(died_in_hospital) OR max(died) + INTERVAL 1 DAY > max(admitted)
