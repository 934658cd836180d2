-- The highest rate of each infusion: vasopressin in units/hour, the others in mcg/kg/min.
-- A rate in any other unit shows that the drug ran, and gives no number.
WITH rates AS (
    SELECT
        stay_id,
        concept,
        concept_group = 'vasoactive' AND concept NOT IN ('dobutamine', 'milrinone')
            OR description IN (SELECT description FROM named_drugs WHERE drug_class = 'vasopressor')
            AS is_pressor,
        value * if(
            concept = 'vasopressin',
            CASE lower(unit) WHEN 'units/hour' THEN 1 WHEN 'units/min' THEN 60 END,
            CASE lower(unit)
                WHEN 'mcg/kg/min' THEN 1
                WHEN 'mg/kg/min' THEN 1000
                WHEN 'mcg/min' THEN 1 / weight
            END
        ) AS rate
    FROM known LEFT JOIN body USING (stay_id)
    WHERE in_day
        AND (concept_group = 'vasoactive' OR is_pressor)
        AND kind IN ('infusion_start', 'infusion_change')
        AND coalesce(value > 0, true)
)
SELECT
    stay_id,
    if(bool_or(is_pressor), 1, zero_if_recorded(recorded_kinds, ['infusion_start'])) AS vasopressor,
    list(DISTINCT concept) AS vasoactive_drugs,
    max(rate) FILTER (concept = 'norepinephrine') AS norepinephrine_rate_max,
    max(rate) FILTER (concept = 'epinephrine') AS epinephrine_rate_max,
    max(rate) FILTER (concept = 'dopamine') AS dopamine_rate_max,
    max(rate) FILTER (concept = 'phenylephrine') AS phenylephrine_rate_max,
    max(rate) FILTER (concept = 'vasopressin') AS vasopressin_rate_max,
    max(rate) FILTER (concept = 'dobutamine') AS dobutamine_rate_max,
    max(rate) FILTER (concept = 'milrinone') AS milrinone_rate_max
FROM recorded LEFT JOIN rates USING (stay_id)
GROUP BY stay_id, recorded_kinds
