SELECT subject_id, hadm_id, time AS intime, part[2] AS eventtype, part[3] AS careunit
FROM parts
WHERE topic = 'transfer_to'
