-- Straight from the `data` of either converter, a chunk at a time.
SELECT
    subject_id, coalesce(hadm_id, visit_id) AS hadm_id, icustay_id AS stay_id, time AS charttime,
    regexp_extract(code, '/(\d{6})', 1)::BIGINT AS itemid,
    -- meds_etl keeps only the wording of a scale.
    coalesce(numeric_value, CASE itemid
        WHEN 220739 THEN list_position(  -- GCS eyes
            ['none', 'to pain', 'to speech', 'spontaneously'], lower(text_value)
        )
        WHEN 223900 THEN list_position(  -- GCS verbal
            ['no response', 'incomprehensible sounds', 'inappropriate words', 'confused', 'oriented'],
            lower(text_value)
        )
        WHEN 223901 THEN list_position(  -- GCS motor
            [
                'no response', 'abnormal extension', 'abnormal flexion', 'flex-withdraws',
                'localizes pain', 'obeys commands'
            ],
            lower(text_value)
        )
        WHEN 228096 THEN try_cast(regexp_extract(text_value, '^[+-]?\d') AS INTEGER)  -- RASS
    END) AS valuenum,
    text_value AS value,
    coalesce(unit, nullif(regexp_extract(code, '\d//(.+)', 1), 'UNK')) AS valueuom
FROM data
