-- The ICD codes that describe the patient's past. This admission's own are assigned after
-- discharge and are the benchmark's answers, so they stay out even if discharge came on day one.
WITH history AS (
    SELECT *, time <= enter AND NOT this_admission AS earlier
    FROM known JOIN cohort USING (stay_id)
    WHERE kind IN ('admission', 'diagnosis')
)
SELECT
    stay_id,
    if(
        getvariable('has_dates'), count(DISTINCT time) FILTER (kind = 'admission' AND earlier), NULL
    ) AS earlier_admissions,
    list(DISTINCT code) FILTER (
        kind = 'diagnosis' AND if(getvariable('admission_codes'), this_admission, earlier)
    ) AS icd_codes
FROM history
GROUP BY stay_id
HAVING bool_or(kind = 'admission') OR icd_codes IS NOT NULL
