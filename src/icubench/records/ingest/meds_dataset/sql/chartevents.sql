-- Straight from the `data` of either converter, a chunk at a time.
SELECT
    subject_id, coalesce(hadm_id, visit_id) AS hadm_id, icustay_id AS stay_id, time AS charttime,
    regexp_extract(code, '/(\d{6})', 1)::BIGINT AS itemid,
    numeric_value AS valuenum, text_value AS value,
    coalesce(unit, nullif(regexp_extract(code, '\d//(.+)', 1), 'UNK')) AS valueuom
FROM data
