SELECT subject_id, time AS chartdate, code AS result_name,
    coalesce(text_value, numeric_value::VARCHAR) AS result_value
FROM parts
WHERE topic = 'outpatient'
