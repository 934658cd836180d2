-- An admission, what is asked on arrival, and the discharge as an event of its own.
WITH answers AS (
    UNPIVOT (SELECT * FROM admissions WHERE admittime IS NOT NULL)
    ON race AS "Race", language AS "Language", marital_status AS "Marital status",
        insurance AS "Insurance"
    INTO NAME question VALUE answer
)

SELECT
    subject_id, hadm_id, admittime AS time,
    'HOSPITAL_ADMISSION//' || coalesce(admission_type, 'UNK') AS code,
    'admission' AS kind,
    coalesce(admission_type, 'Admission') AS description,
    admission_location AS text_value
FROM admissions
UNION ALL
SELECT subject_id, hadm_id, admittime, 'DEMOGRAPHIC//' || question, 'demographic', question, answer
FROM answers
WHERE answer <> '?'
UNION ALL
SELECT subject_id, hadm_id, ended, 'HOSPITAL_DISCHARGE', 'discharge', 'Hospital discharge',
    discharge_location
FROM admissions
JOIN admission_ends USING (hadm_id)
WHERE admittime IS NOT NULL
