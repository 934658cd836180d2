SELECT vitalsign.*, hadm_id, charttime AS time, NULL::DOUBLE AS acuity,
    NULL::VARCHAR AS chiefcomplaint
FROM vitalsign
LEFT JOIN edstays USING (subject_id, stay_id)
