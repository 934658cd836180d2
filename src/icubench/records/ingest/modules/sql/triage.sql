-- Triage has no time of its own. The nearest is the patient's arrival.
SELECT triage.*, hadm_id, intime AS time, NULL::VARCHAR AS rhythm
FROM triage
LEFT JOIN edstays USING (subject_id, stay_id)
