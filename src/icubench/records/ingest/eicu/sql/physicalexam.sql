-- The physician's Glasgow Coma Scale. An examination is known once its note is entered.
WITH entered AS (
    SELECT stay_id, notetime AS physicalexamtime, max(noteenteredtime) AS available_time
    FROM note
    GROUP BY ALL
),
scores AS (
    SELECT
        *,
        regexp_extract(physicalexampath, '/GCS/(Eyes|Verbal|Motor) Score/(\d)$', ['part', 'score'])
            AS gcs
    FROM physicalexam
)
SELECT
    subject_id, hadm_id, stay_id, physicalexamtime AS time, available_time,
    'EXAMINATION//' || concept AS code, 'chart' AS kind, label AS description, concept,
    try_cast(gcs.score AS DOUBLE) AS numeric_value,
    CASE
        WHEN concept IS NULL THEN 'not a listed item'
        WHEN available_time IS NULL THEN 'no time of entry'
        WHEN numeric_value NOT BETWEEN low AND high THEN 'out of bounds'
    END AS dropped
FROM scores
LEFT JOIN (FROM items WHERE source = 'nurse') ON item = lower(gcs.part)
LEFT JOIN entered USING (stay_id, physicalexamtime)
