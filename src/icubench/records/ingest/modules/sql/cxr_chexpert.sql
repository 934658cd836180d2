-- The labels were read off the report, so they are known when it is. No id links the two: take the
-- last to be signed of the chest reports within an hour of the film, and without one allow a day.
WITH reported AS (
    SELECT films.subject_id, study_id, taken,
        coalesce(max(storetime), taken + INTERVAL 24 HOURS) AS signed
    FROM films
    LEFT JOIN (FROM radiology WHERE text ILIKE '%chest%') AS reports
        ON reports.subject_id = films.subject_id
        AND charttime BETWEEN taken - INTERVAL 1 HOUR AND taken + INTERVAL 1 HOUR
    GROUP BY films.subject_id, study_id, taken
),

studies AS (FROM mimic_cxr_2_0_0_chexpert LEFT JOIN reported USING (subject_id, study_id)),

labels AS (
    FROM studies UNPIVOT (verdict FOR label IN (
        atelectasis AS 'Atelectasis', cardiomegaly AS 'Cardiomegaly',
        consolidation AS 'Consolidation', edema AS 'Edema',
        enlarged_cardiomediastinum AS 'Enlarged Cardiomediastinum', fracture AS 'Fracture',
        lung_lesion AS 'Lung Lesion', lung_opacity AS 'Lung Opacity', no_finding AS 'No Finding',
        pleural_effusion AS 'Pleural Effusion', pleural_other AS 'Pleural Other',
        pneumonia AS 'Pneumonia', pneumothorax AS 'Pneumothorax',
        support_devices AS 'Support Devices'
    ))
)

SELECT
    subject_id, taken AS time, signed AS available_time,
    'CXR//' || label AS code, 'study' AS kind, 'Chest X-ray: ' || label AS description,
    verdict AS numeric_value,
    CASE verdict WHEN 1 THEN 'present' WHEN 0 THEN 'absent' ELSE 'uncertain' END AS text_value
FROM labels
WHERE taken IS NOT NULL
UNION ALL BY NAME
SELECT subject_id, 'no time' AS dropped FROM studies WHERE taken IS NULL
