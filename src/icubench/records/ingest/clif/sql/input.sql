SELECT
    subject_id, hadm_id, recorded_dttm AS time, input_volume AS volume, true AS is_intake,
    coalesce(input_name, replace(input_category, '_', ' ')) AS name, input_category AS grouped_as
FROM input
