-- Names that may be a systemic drug or a transfusion.
SELECT DISTINCT description
FROM codes
WHERE kind IN ('prescription', 'administration', 'bolus', 'infusion_start', 'infusion_change')
    AND NOT regexp_matches(
        description, '(?i)\b(cream|oint|gel\b|ophth|otic|topical|lock|desens)|pheresis'
    )
