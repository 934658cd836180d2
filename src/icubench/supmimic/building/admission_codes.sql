-- Each ICD code, with the ICU admissions that were billed for it. A code is never read without
-- its version: E8801 is a fall in ICD-9 and an enzyme deficiency in ICD-10.
SELECT
    split_part(code, '//', 3)::INTEGER AS icd_version,
    split_part(code, '//', 4) AS icd_code,
    list(DISTINCT hadm_id) AS admissions
FROM events
WHERE (starts_with(code, 'DIAGNOSIS//ICD//9//') OR starts_with(code, 'DIAGNOSIS//ICD//10//'))
    AND hadm_id IN (SELECT hadm_id FROM stays)
GROUP BY code
