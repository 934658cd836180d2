-- The table does not say when a result came, so only the taking of the specimen is read.
SELECT
    subject_id, hadm_id, culturetakentime AS time,
    coalesce(plain(culturesite), 'Specimen') AS description,
    'CULTURE_SENT//' || description AS code, 'culture_sent' AS kind, description AS specimen_type
FROM microlab
