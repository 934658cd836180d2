-- The rows of either medication table, with a name and a unit in one spelling. A site's name for a
-- drug also names its strength and carrier, so the category is preferred. For a fluid it is too
-- broad: saline may be 0.45% or 23%.
SELECT
    *,
    admin_dttm AS time,
    regexp_matches(med_category, '^(sodium_chloride|dextrose|albumin|tpn|lactated|plasma_?lyte)')
        AS is_fluid,
    CASE
        WHEN coalesce(is_fluid OR med_category = 'other', true) AND med_name IS NOT NULL THEN med_name
        ELSE upper(med_category[1]) || replace(med_category[2:], '_', ' ')
    END AS name,
    coalesce(med_route_category = 'iv', true) AS by_vein,
    array_to_string([
        CASE
            WHEN part IN ('h', 'hr') THEN 'hour'
            WHEN part = 'minute' THEN 'min'
            WHEN part IN ('u', 'unit') THEN 'units'
            WHEN part IN ('ug', 'µg', 'μg') THEN 'mcg'
            WHEN part IN ('ml', 'cc') THEN 'mL'
            WHEN part = 'meq' THEN 'mEq'
            ELSE part
        END
        FOR part IN string_split_regex(lower(med_dose_unit), ' */ *')
    ], '/') AS dose_unit
FROM charted
