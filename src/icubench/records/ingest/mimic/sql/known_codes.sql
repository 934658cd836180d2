-- The codes that MIMIC-IV's dictionaries describe, once instead of on each of their rows.
SELECT 'CHART//' || itemid AS code, 'chart' AS kind, name AS description, relevance FROM items
UNION ALL
SELECT 'CHART//' || itemid || '//END_OF_LIFE', 'chart', name, 'end_of_life' FROM items
UNION ALL
SELECT 'CHART//' || itemid || '//ROUTINE', 'chart', name, 'routine' FROM items
UNION ALL
SELECT 'LAB//' || itemid, 'lab', name, relevance FROM items
UNION ALL
SELECT 'DIAGNOSIS//ICD//' || icd_version || '//' || trim(icd_code), 'diagnosis', long_title, NULL
FROM d_icd_diagnoses
UNION ALL
SELECT 'PROCEDURE//ICD//' || icd_version || '//' || trim(icd_code), 'billed_procedure', long_title,
    NULL
FROM d_icd_procedures
