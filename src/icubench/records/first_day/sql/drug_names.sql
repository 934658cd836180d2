-- Names that may be a systemic drug.
SELECT DISTINCT description
FROM codes
WHERE kind IN ('prescription', 'administration', 'bolus', 'infusion_start')
    AND NOT regexp_matches(description, '(?i)\b(cream|oint|gel\b|ophth|otic|topical|lock|desens)')
