SELECT
    subject_id, study_datetime AS time,
    'ECHO//STUDY' AS code, 'study' AS kind, 'Echocardiogram' AS description, 'done' AS text_value
FROM echo_study_list
