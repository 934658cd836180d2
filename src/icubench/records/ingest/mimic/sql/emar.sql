-- The medication chart also lists doses that were held, and checks, stops and flushes.
WITH parts AS (  -- one dose may be several tablets or vials, each with its own row
    SELECT subject_id, emar_seq, dose_given_unit, route,
        plain(dose_given) AS written,
        try_cast(written AS DOUBLE) AS amount
    FROM emar_detail
    WHERE dose_given IS NOT NULL
),

doses AS (
    SELECT
        subject_id, emar_seq,
        CASE
            WHEN count(*) = 1 THEN min(written)
            WHEN count(amount) = count(*) AND min(dose_given_unit) = max(dose_given_unit)
                THEN printf('%.10g', sum(amount))
        END || coalesce(' ' || min(dose_given_unit), '') AS dose,
        min(route) AS route
    FROM parts
    GROUP BY subject_id, emar_seq
)

SELECT
    subject_id, hadm_id, pharmacy_id AS order_id,
    charttime AS time, storetime AS available_time,
    'ADMINISTRATION//' || plain(medication) AS code,
    'administration' AS kind,
    plain(medication) AS description,
    plain(concat_ws(' ', dose, route)) AS text_value,
    CASE
        WHEN event_txt IS NULL OR NOT regexp_matches(
            event_txt,
            '^(Delayed |Partial |Removed Existing / )?(Administered|Applied|Started|Restarted)'
        ) THEN 'not a dose given'
        WHEN code IS NULL THEN 'no name'
    END AS dropped
FROM emar
LEFT JOIN doses USING (subject_id, emar_seq)
