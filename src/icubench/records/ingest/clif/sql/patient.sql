-- These have no time, and count as asked at each admission.
WITH answers AS (
    UNPIVOT (
        SELECT subject_id, language_name, coalesce(race_name, replace(race_category, '_', ' ')) AS race
        FROM patient
    )
    ON race AS "Race", language_name AS "Language"
    INTO NAME question VALUE answer
)

SELECT
    subject_id, hadm_id, admitted AS time, 'DEMOGRAPHIC//' || question AS code,
    'demographic' AS kind, question AS description, answer AS text_value
FROM answers
JOIN admissions USING (subject_id)
WHERE answer <> '?' AND admitted IS NOT NULL
UNION ALL
SELECT
    subject_id, NULL, least(min(admitted), min(first_entry)) - INTERVAL 1 SECOND, 'GENDER//' || sex,
    'sex', 'Sex', sex
FROM admissions
JOIN (SELECT subject_id, min(enter) AS first_entry FROM stays GROUP BY subject_id) USING (subject_id)
WHERE sex IS NOT NULL
GROUP BY subject_id, sex
