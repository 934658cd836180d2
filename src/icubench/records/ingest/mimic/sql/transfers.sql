-- A move is dated at arrival. When the patient leaves again is not read.
SELECT
    subject_id, hadm_id, intime AS time,
    'TRANSFER_TO//' || careunit AS code,
    'transfer' AS kind,
    careunit AS description,
    CASE
        WHEN lower(eventtype) = 'discharge' THEN 'repeats the discharge'
        WHEN careunit IS NULL THEN 'no name'
    END AS dropped
FROM transfers
