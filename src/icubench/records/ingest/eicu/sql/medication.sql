-- Orders, not doses. One is known once it is both placed and begun, and its stop only once it
-- happens. A stop at offset 0 stands for none. Whether an order was cancelled in the end is not
-- read, since the table does not say when. One that stops before its start is over before it shows.
WITH cleaned AS (  -- as in "2 ML VIAL : FENTANYL"
    SELECT
        drugname,
        prose(regexp_replace(drugname, '(?i)^\s*[\d.]+ ML[A-Z -]*?\s+[-:]\s+', '')) AS written_name
    FROM (SELECT DISTINCT drugname FROM medication)
),

orders AS (
    SELECT
        medication.*,
        coalesce(written_name, coded_name) AS name,
        coalesce(name || if(prn ILIKE 'yes', ' (as needed)', ''), 'Unnamed order') AS label,
        if(name IS NULL, 'routine', NULL) AS relevance,
        nullif(drugstoptime, enter) AS stopped,
        CASE
            WHEN drugstarttime IS NULL OR drugordertime IS NULL THEN 'no time'
            WHEN stopped < drugstarttime THEN 'ends before it starts'
        END AS dropped
    FROM medication
    JOIN (SELECT stay_id, enter FROM patient) USING (stay_id)
    LEFT JOIN cleaned USING (drugname)
    LEFT JOIN drug_codes USING (drughiclseqno)
)

SELECT
    subject_id, hadm_id, medicationid AS order_id, label AS description, relevance, dropped,
    drugstarttime AS time, drugordertime AS available_time,
    'PRESCRIPTION//START//' || label AS code, 'prescription' AS kind,
    -- "20 3" has a hospital's own number for a unit. The other words are a drug cabinet's.
    plain(concat_ws(
        ' ',
        if(regexp_matches(dosage, '(?i)^[\d.,-]+( \d+)?$|pyxis|^0 |^manual'), NULL, dosage),
        if(regexp_matches(routeadmin, '(?i)^\.|^misc|pyx|^device'), NULL, routeadmin),
        if(regexp_matches(frequency, '(?i)^\.|pyx|^0$'), NULL, frequency)
    )) AS text_value
FROM orders
UNION ALL
SELECT
    subject_id, hadm_id, medicationid, label, relevance, NULL, stopped, drugordertime,
    'PRESCRIPTION//END//' || label, 'prescription_end', NULL
FROM orders
WHERE dropped IS NULL AND stopped IS NOT NULL
