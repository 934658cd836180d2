-- The rows of `spelled`, with their codes taken apart. "UNK" stands for an empty part.
WITH codes AS (
    SELECT
        code,
        [nullif(part, 'UNK') FOR part IN string_split(code, '//')] AS part,
        -- The item id is the second part, or the third after START, RESULT and the like.
        coalesce(try_cast(part[2] AS BIGINT), try_cast(part[3] AS BIGINT)) AS itemid,
        CASE
            WHEN part[2] = 'ICD' THEN lower(part[1]) || '_icd'
            WHEN part[1] = 'MEDICATION' AND part[2] IN ('START', 'STOP') THEN 'prescription'
            WHEN regexp_matches(code, '^(Blood Pressure|BMI|Height|Weight|eGFR)') THEN 'outpatient'
            ELSE lower(part[1])
        END AS topic
    FROM (SELECT DISTINCT code FROM spelled)
)

FROM spelled LEFT JOIN codes USING (code)
