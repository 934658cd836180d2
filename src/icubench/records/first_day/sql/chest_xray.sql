-- Over the first day's films, present (1) outranks uncertain (-1), which outranks absent (0).
SELECT stay_id, role, arg_max(value, list_position([0, -1, 1], value))
FROM known
WHERE kind = 'study' AND in_day AND role IS NOT NULL
GROUP BY ALL
