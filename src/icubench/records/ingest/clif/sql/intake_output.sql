SELECT
    subject_id, hadm_id, intake_dttm AS time, amount AS volume, in_out_flag = 1 AS is_intake,
    fluid_name AS name, lower(fluid_name) AS grouped_as
FROM intake_output
