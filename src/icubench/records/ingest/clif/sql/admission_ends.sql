-- When a hospitalization's outcome and billing codes may be known. The recorded discharge can
-- precede the ICU exit, and must not show inside a stay.
SELECT hadm_id, greatest(max(admissions.discharged), max(admissions.admitted), max(leave)) AS ended
FROM admissions
LEFT JOIN stays USING (hadm_id)
WHERE admissions.discharged IS NOT NULL
GROUP BY hadm_id
