-- LAB//<item> is dated at the draw. LAB//RESULT//<item> is dated at the result, and belongs to the
-- latest draw of that test before it.
WITH results AS (
    SELECT *, time AS charttime, part[3] AS valueuom
    FROM parts
    WHERE topic = 'lab' AND part[2] NOT IN ('RESULT', 'SPECIMEN_COLLECTED')
    UNION ALL BY NAME
    SELECT result.*, draw.time AS charttime, result.time AS storetime, result.part[4] AS valueuom
    FROM (FROM parts WHERE topic = 'lab' AND part[2] = 'RESULT') AS result
    ASOF LEFT JOIN (
        FROM parts WHERE topic = 'lab' AND part[2] = 'SPECIMEN_COLLECTED' AND time IS NOT NULL
    ) AS draw
        ON draw.subject_id = result.subject_id AND draw.itemid = result.itemid
        AND draw.time <= result.time
),

named AS (
    SELECT *, concept_group = 'blood_gas' AS is_gas
    FROM results
    LEFT JOIN (SELECT itemid, concept FROM items) USING (itemid)
    LEFT JOIN concepts USING (concept)
),

-- meds_etl has no draws. A gas's vessel is stored on its arrival, and in the demo 99% of the
-- results follow within 6 minutes, so these take that time.
dated AS (
    SELECT * REPLACE (coalesce(
        charttime,
        if(is_gas, max(storetime) FILTER (concept = 'gas_specimen') OVER lately, NULL),
        storetime
    ) AS charttime)
    FROM named
    WINDOW lately AS (
        PARTITION BY subject_id ORDER BY storetime
        RANGE BETWEEN INTERVAL 10 MINUTES PRECEDING AND CURRENT ROW
    )
),

counted AS (
    SELECT *, count(*) OVER (PARTITION BY subject_id, charttime, itemid) AS repeats FROM dated
)

-- Specimen ids are lost, so the blood gas results of one moment count as one specimen, unless a
-- test is there twice: venous values must not pass for arterial ones.
SELECT
    subject_id, hadm_id, itemid, charttime, storetime, valueuom, comments,
    numeric_value AS valuenum, text_value AS value,
    CASE WHEN is_gas AND max(repeats) FILTER (is_gas) OVER (PARTITION BY subject_id, charttime) = 1
        THEN epoch(charttime)::BIGINT
    END AS specimen_id
FROM counted
