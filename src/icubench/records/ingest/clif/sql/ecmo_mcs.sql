WITH named AS (
    SELECT *, upper(replace(coalesce(mcs_group, device_category), '_', ' ')) AS device FROM ecmo_mcs
)

SELECT
    subject_id, hadm_id, recorded_dttm AS time, 'chart' AS kind,
    coalesce(device, 'Circulatory device') || ' flow' AS description,
    'CHART//' || description AS code,
    if(flow BETWEEN 0 AND 15, flow, NULL) AS numeric_value,
    if(numeric_value IS NULL, NULL, 'L/min') AS unit,
    if(numeric_value IS NULL, 'not recorded', NULL) AS text_value,
    if(device IS NULL AND numeric_value IS NULL, 'no value', NULL) AS dropped
FROM named
