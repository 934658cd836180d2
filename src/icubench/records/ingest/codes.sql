-- One row for each code in use, described by its query or else by the source's dictionary.
SELECT
    code,
    description,
    kind,
    CASE
        WHEN relevance IS NOT NULL THEN relevance
        WHEN kind IN ('prescription', 'prescription_end', 'administration')
            THEN drug_relevance(description)
        ELSE 'clinical'
    END AS relevance
FROM (
    SELECT
        code,
        coalesce(prose(min(used.description)), prose(min(known.description)), code) AS description,
        coalesce(min(used.kind), min(known.kind), 'other') AS kind,
        coalesce(min(used.relevance), min(known.relevance)) AS relevance
    FROM used
    LEFT JOIN known USING (code)
    GROUP BY code
)
ORDER BY code
