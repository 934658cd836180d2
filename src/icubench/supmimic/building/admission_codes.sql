-- Each ICD code, with the ICU stays that have it: all of an admission's, unless it names one. A code
-- is never read without its version: E8801 is a fall in ICD-9 and an enzyme deficiency in ICD-10.
SELECT
    split_part(code, '//', 3)::INTEGER AS icd_version,
    split_part(code, '//', 4) AS icd_code,
    list(DISTINCT stays.stay_id) AS stay_ids
FROM events
JOIN stays USING (hadm_id)
WHERE (starts_with(code, 'DIAGNOSIS//ICD//9//') OR starts_with(code, 'DIAGNOSIS//ICD//10//'))
    AND coalesce(events.stay_id = stays.stay_id, true)
GROUP BY code
