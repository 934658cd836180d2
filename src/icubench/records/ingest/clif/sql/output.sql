SELECT
    subject_id, hadm_id, recorded_dttm AS time, output_volume AS volume, false AS is_intake,
    coalesce(output_name, replace(output_category, '_', ' ')) AS name,
    coalesce(output_group, output_category) AS grouped_as
FROM output
