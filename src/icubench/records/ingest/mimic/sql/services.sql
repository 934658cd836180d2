SELECT
    subject_id, hadm_id, transfertime AS time,
    'SERVICE//' || curr_service AS code,
    'service' AS kind,
    coalesce(full_name, curr_service) AS description,
    if(curr_service IS NULL, 'no name', NULL) AS dropped
FROM services
LEFT JOIN (
    VALUES
        ('CMED', 'Cardiology'), ('CSURG', 'Cardiac surgery'), ('DENT', 'Dentistry'),
        ('ENT', 'Ear, nose and throat'), ('EYE', 'Ophthalmology'), ('GU', 'Urology'),
        ('GYN', 'Gynaecology'), ('MED', 'General medicine'), ('NMED', 'Neurology'),
        ('NSURG', 'Neurosurgery'), ('OBS', 'Obstetrics'), ('OMED', 'Oncology'),
        ('ORTHO', 'Orthopaedics'), ('PSURG', 'Plastic surgery'), ('PSYCH', 'Psychiatry'),
        ('SURG', 'General surgery'), ('TRAUM', 'Trauma'), ('TSURG', 'Thoracic surgery'),
        ('VSURG', 'Vascular surgery')
) AS names (curr_service, full_name) USING (curr_service)
