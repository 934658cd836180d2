-- The findings of a report, known once it is signed. Some reports have only an impression, which
-- then stands in for them.
WITH reports AS (
    SELECT
        *,
        prose(regexp_extract(text, '(?m)^\s*EXAMINATION:(.*)', 1)) AS examination,
        coalesce(
            prose(regexp_extract(
                text, '(?s)\bFINDINGS:(.*?)(\b(IMPRESSION|CONCLUSION|RECOMMENDATION|NOTIFICATION)|$)', 1
            )),
            prose(regexp_extract(text, '(?s)\bIMPRESSION:(.*?)(\b(RECOMMENDATION|NOTIFICATION)|$)', 1))
        ) AS findings
    FROM radiology
)

SELECT
    subject_id, hadm_id, charttime AS time,
    coalesce(storetime, charttime + INTERVAL 24 HOURS) AS available_time,
    concat_ws(': ', examination, findings) AS text_value,
    if(tells_end_of_life(text_value), 'end_of_life', 'clinical') AS relevance,
    'RADIOLOGY_REPORT' || if(relevance = 'end_of_life', '//END_OF_LIFE', '') AS code,
    'note' AS kind, 'Radiology report' AS description,
    if(findings IS NULL, 'no findings or impression', NULL) AS dropped
FROM reports
