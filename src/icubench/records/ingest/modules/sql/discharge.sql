-- A summary tells how the admission ended, and its own time can precede the discharge. So under
-- either clock it is dated 24 hours after the admission's end, the RealICU paper's tolerance for
-- inexact charting, or later if it was stored later. Addenda follow it in the same text.
WITH judged AS (
    SELECT
        *,
        -- Less space and no marks of de-identification, but its headings need their line breaks.
        regexp_replace(text, '([ \t\r]|_{3,})+', ' ', 'g') AS spaced,
        trim(regexp_replace(spaced, ' ?\n\s*', e'\n', 'g'), e' \n') AS summary,
        CASE
            WHEN ended IS NULL THEN 'unknown admission'
            WHEN prose(text) IS NULL THEN 'no value'
        END AS dropped
    FROM discharge
    LEFT JOIN admission_ends USING (hadm_id)
)

SELECT
    subject_id, hadm_id,
    greatest(max(ended) + INTERVAL 24 HOURS, max(charttime)) AS time,
    max(storetime) AS available_time,
    'DISCHARGE_SUMMARY' AS code, 'discharge_summary' AS kind, 'Discharge summary' AS description,
    string_agg(summary, e'\n' ORDER BY note_type = 'AD', charttime, summary) AS text_value
FROM judged
WHERE dropped IS NULL
GROUP BY subject_id, hadm_id
UNION ALL BY NAME
SELECT subject_id, dropped FROM judged WHERE dropped IS NOT NULL
