-- When an admission's outcome and billing codes may be known. The recorded discharge can precede
-- the ICU exit, or even the admission, and must not show inside a stay.
SELECT hadm_id, greatest(max(dischtime), max(admittime), max(leave)) AS ended
FROM admissions
LEFT JOIN stays USING (hadm_id)
WHERE dischtime IS NOT NULL
GROUP BY hadm_id
