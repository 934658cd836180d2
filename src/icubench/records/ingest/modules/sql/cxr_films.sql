-- When each study was taken. Date and time are numbers: 21800506 and 1512.5 are 6 May, 00:15:12.
SELECT
    subject_id, study_id,
    min(try_strptime(
        printf('%08d%06d', studydate, try_cast(floor(studytime) AS BIGINT)), '%Y%m%d%H%M%S'
    )) AS taken
FROM mimic_cxr_2_0_0_metadata
GROUP BY subject_id, study_id
