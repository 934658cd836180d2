-- A row describes a whole interval at one rate. The rate is known from the start, as the pump
-- shows it; the amount only at the end. A change of rate closes one row and opens the next.
WITH judged AS (
    SELECT
        *,
        coalesce(
            rate IS NULL AND endtime <= starttime + INTERVAL 1 MINUTE
            AND coalesce(ordercategorydescription, '') NOT LIKE 'Continuous%',
            false
        ) AS is_bolus,
        CASE
            WHEN starttime IS NULL THEN 'no time'
            WHEN name IS NULL THEN 'unknown item'
            WHEN endtime < starttime THEN 'ends before it starts'
            WHEN is_bolus AND NOT coalesce(amount > 0, false) THEN 'no positive amount'
        END AS dropped
    FROM inputevents
    LEFT JOIN items USING (itemid)
),

chained AS (
    SELECT
        *,
        lag(endtime) OVER infusion = starttime AS continues,
        lead(starttime) OVER infusion = endtime AS goes_on
    FROM judged
    WHERE dropped IS NULL AND NOT is_bolus
    WINDOW infusion AS (
        PARTITION BY stay_id, itemid, linkorderid
        -- The later keys only make the order of otherwise equal rows the same every time.
        ORDER BY starttime, endtime, orderid, rate, amount, rateuom, amountuom, hadm_id
    )
),

steps AS (
    SELECT *, 'bolus' AS kind, starttime AS time, storetime AS available_time,
        amount AS numeric_value, amountuom AS uom
    FROM judged
    WHERE is_bolus OR dropped IS NOT NULL
    UNION ALL BY NAME
    SELECT *, if(continues, 'infusion_change', 'infusion_start') AS kind, starttime AS time,
        if(rate >= 0, rate, NULL) AS numeric_value, rateuom AS uom
    FROM chained
    UNION ALL BY NAME
    SELECT *,
        if(goes_on, 'infused', 'infusion_end') AS kind,
        endtime AS time, if(amount > 0, amount, NULL) AS numeric_value, amountuom AS uom
    FROM chained
    WHERE endtime IS NOT NULL
)

SELECT
    subject_id, hadm_id, stay_id, orderid AS order_id, linkorderid AS link_order_id,
    time, available_time, upper(kind) || '//' || itemid AS code, kind,
    name AS description, relevance, concept, numeric_value,
    if(numeric_value IS NULL, NULL, uom) AS unit,  -- one drug comes in several units
    dropped
FROM steps
