SELECT subject_id, hadm_id, time AS charttime, part[2] AS medication, part[-1] AS event_txt
FROM parts
WHERE topic = 'medication'
