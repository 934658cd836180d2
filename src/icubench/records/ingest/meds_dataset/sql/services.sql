SELECT subject_id, hadm_id, time AS transfertime, part[2] AS curr_service
FROM parts
WHERE topic = 'service'
