-- The sedation, paralysis and blood that were given, by name. An order alone does not count.
WITH given AS (
    SELECT stay_id, drug, drug_class, bool_or(kind LIKE 'infusion%') AS infused
    FROM known JOIN named_drugs USING (description)
    WHERE in_day AND role = 'drug' AND kind <> 'prescription' AND coalesce(value > 0, true)
    GROUP BY ALL
)
SELECT
    stay_id,
    names_or_none(
        list(drug) FILTER (infused AND drug_class IN ('sedative', 'opioid')),
        recorded_kinds, ['infusion_start']
    ) AS sedation,
    names_or_none(
        list(drug) FILTER (NOT infused AND drug_class = 'sedative'),
        recorded_kinds, ['bolus', 'administration']
    ) AS sedative_doses,
    names_or_none(
        list(drug) FILTER (drug_class = 'paralytic'), recorded_kinds, ['bolus', 'administration']
    ) AS paralytics,
    names_or_none(
        list(drug) FILTER (drug_class = 'blood product'), recorded_kinds, ['bolus', 'intake']
    ) AS transfusions
FROM recorded LEFT JOIN given USING (stay_id)
GROUP BY stay_id, recorded_kinds
