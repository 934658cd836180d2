-- The staff's problem list, which each save writes out again. It is a benchmark's answer, so its
-- kind keeps it from every system, and it counts as known only when the hospital stay has ended.
WITH listed AS (
    SELECT
        diagnosis.*, ended,
        plain(diagnosisstring) AS path,
        CASE lower(diagnosispriority) WHEN 'primary' THEN 1 WHEN 'major' THEN 2 ELSE 3 END AS rank
    FROM diagnosis
    JOIN (SELECT stay_id, ended FROM patient) USING (stay_id)
),

-- A cell gives one diagnosis in both versions, so its ICD-10 codes count only if it has no others.
-- A code with two digits before the point is a procedure's.
codes AS (
    SELECT
        icd9code,
        regexp_extract_all(upper(icd9code), '(?:^|[,; ])((?:E?\d{3}|V\d\d)(?:\.\d+)?)\b', 1) AS old,
        regexp_extract_all(upper(icd9code), '\b[A-Z]\d\w(?:\.\w+)?\b') AS new,
        if(len(old) > 0, 9, 10) AS version,
        unnest(if(version = 9, old, new)) AS icd
    FROM (SELECT DISTINCT icd9code FROM diagnosis)
)

SELECT
    subject_id, hadm_id, stay_id, diagnosistime AS time, ended AS available_time,
    'LISTED_PROBLEM//' || path AS code, 'listed_problem' AS kind, path AS description,
    rank AS numeric_value, if(path IS NULL, 'no name', NULL) AS dropped
FROM listed
UNION ALL BY NAME
SELECT
    subject_id, hadm_id, stay_id, ended AS time,
    'DIAGNOSIS//ICD//' || version || '//' || replace(icd, '.', '') AS code, 'diagnosis' AS kind,
    'ICD-' || version || ' ' || icd AS description,
    min(rank) AS numeric_value,
    min(array_to_string(string_split(path, '|')[3:], ', ')) AS text_value
FROM listed
JOIN codes USING (icd9code)
GROUP BY ALL
