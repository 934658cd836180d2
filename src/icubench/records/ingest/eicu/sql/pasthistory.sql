-- Each note repeats the history, so a condition counts when it is first entered.
WITH conditions AS (
    SELECT
        *,
        prose(pasthistoryvalue) AS answer,
        -- Under these headings the answer alone, such as "breast", would say too little.
        nullif(regexp_extract(
            pasthistorypath,
            '/(Cirrhosis|Cancer-Primary Site|Metastases|Radiation Therapy within past 6 months'
            || '|Non-Insulin Dependent Diabetes|Valve disease|Pacemaker|Exercise Tolerance)/',
            1
        ), '') AS heading,
        concat_ws(' - ', replace(lower(heading), '-primary site', ''), answer) AS condition
    FROM pasthistory
)
SELECT
    subject_id, hadm_id, pasthistorytime AS time, pasthistoryenteredtime AS available_time,
    'HISTORY//' || condition AS code, 'demographic' AS kind, 'Past medical history' AS description,
    regexp_replace(condition, ' - (date|severity|baseline creatinine) unknown| - clinical diagnosis', '')
        AS text_value,
    CASE
        WHEN answer IS NULL OR answer IN ('Performed', 'Not Performed', 'Not Obtainable', 'multiple')
            THEN 'no value'
        WHEN row_number() OVER (
            PARTITION BY stay_id, condition ORDER BY greatest(time, available_time), time
        ) > 1 THEN 'entered before'
    END AS dropped
FROM conditions
