-- What a report found, known once it is signed. An addendum can overturn a report days later, so
-- under either clock it happens when it is stored.
WITH split AS (
    SELECT
        *,
        -- Paragraphs, with a new one at each heading in capitals. A heading stays with its text.
        string_split_regex(
            regexp_replace(
                regexp_replace(text, ':\s+', ': ', 'g'),
                '(\n|[.:] ) *([A-Z][A-Z ,/()&-]{3,60}:)', e'\\1\n\n\\2', 'g'
            ),
            '\n\s*\n'
        ) AS paragraphs
    FROM radiology
),

reports AS (
    SELECT
        *,
        coalesce(storetime, charttime + INTERVAL 24 HOURS) AS signed,
        prose(regexp_extract(text, '(?m)^\s*EXAMINATION:(.*)', 1)) AS examination,
        prose(regexp_extract(
            text,
            '(?s)\bFINDINGS:(.*?)(\b(IMPRESSION|CONCLUSION|RECOMMENDATION|NOTIFICATION|ADDENDUM)|$)',
            1
        )) AS findings,
        prose(array_to_string([
            paragraph FOR paragraph IN paragraphs IF NOT regexp_matches(
                paragraph,
                '(?i)^\s*(examination|(clinical )?(indication|history|information)s?|reason for.{0,20}'
                || '|technique|comparisons?|dose|recommendation(s|\(s\))?|notification):'
            )
        ], ' ')) AS body,
        prose(regexp_extract(text, '(?s)(\bADDENDUM\b.*|\bAddendum ?:.*)', 1)) AS appended,
        coalesce(note_type = 'AR', false) OR regexp_matches(text, '(?i)^[\W_]*addendum\b')
            AS is_addendum
    FROM split
)

SELECT
    subject_id, hadm_id, if(is_addendum, signed, charttime) AS time, signed AS available_time,
    CASE
        WHEN is_addendum THEN prose(text)
        WHEN NOT regexp_matches(findings, '(?i)^(please )?(see|as) (above|below|impression|concl)')
            THEN concat_ws(' ', concat_ws(': ', examination, findings), appended)
        WHEN body IS NULL THEN prose(text)  -- the findings run on from the history
        ELSE concat_ws(': ', examination, regexp_replace(body, '^(IMPRESSION|CONCLUSION)S?: ', ''))
    END AS text_value,
    if(tells_end_of_life(text_value), 'end_of_life', 'clinical') AS relevance,
    if(is_addendum, 'RADIOLOGY_REPORT//ADDENDUM', 'RADIOLOGY_REPORT')
        || if(relevance = 'end_of_life', '//END_OF_LIFE', '') AS code,
    'note' AS kind, if(is_addendum, 'Radiology addendum', 'Radiology report') AS description,
    if(prose(text) IS NULL, 'no value', NULL) AS dropped
FROM reports
