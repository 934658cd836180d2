-- For each of `admissions` with an ICU stay, the mark of a source that leaves out some fluids.
SELECT
    subject_id, hadm_id, least(min(admitted), min(enter)) - INTERVAL 1 SECOND AS time,
    'PARTIAL_FLUIDS' AS code, 'demographic' AS kind, 'Fluid chart' AS description,
    'incomplete' AS text_value
FROM stays
SEMI JOIN admissions USING (hadm_id)
GROUP BY subject_id, hadm_id
