SELECT
    subject_id, taken AS time,
    'CXR//STUDY' AS code, 'study' AS kind, 'Chest X-ray' AS description, 'done' AS text_value
FROM films
