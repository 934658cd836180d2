SELECT subject_id, hadm_id, seq_num, try_cast(part[3] AS BIGINT) AS icd_version, part[4] AS icd_code
FROM parts
WHERE topic = 'procedure_icd'
