-- Why the patient came, known once it was entered: at a median of minute 36.
WITH answers AS (
    SELECT
        *,
        -- Some names end in a cross-reference for the coder.
        prose(regexp_replace(split_part(admitdxpath, '|', -1), '\([^()]*\bsee\b.*', '')) AS answer,
        CASE
            WHEN admitdxpath ILIKE '%|All Diagnosis|%' THEN 'Admission diagnosis'
            WHEN admitdxpath ILIKE '%|Elective|%' THEN 'Elective surgery'
            WHEN admitdxpath ILIKE '%admitted from the O.R.%' THEN 'Surgery around ICU entry'
        END AS question
    FROM admissiondx
)
SELECT
    subject_id, hadm_id, stay_id, admitdxenteredtime AS time,
    'ARRIVAL//' || question AS code, 'demographic' AS kind, question AS description,
    if(question = 'Admission diagnosis', answer, lower(answer)) AS text_value,
    if(question IS NULL OR answer IS NULL, 'not a listed item', NULL) AS dropped
FROM answers
