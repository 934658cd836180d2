-- Suspected infection (Seymour et al. 2016): a systemic antibiotic on the first day, with a
-- culture sent in the 72 hours before it or the 24 hours after. It begins with the earlier of the
-- two. Sepsis-3 wants organ dysfunction within a day of that, and SOFA starts at ICU entry.
WITH antibiotics AS (
    SELECT stay_id, time, drug
    FROM known JOIN named_drugs USING (description)
    WHERE role = 'drug' AND drug_class = 'antibiotic' AND in_day AND NOT is_local_route(text)
        -- In an ICU these are mostly cover for an operation, a prokinetic, or for encephalopathy.
        AND drug NOT IN (
            'cefazolin', 'cefuroxime', 'cefoxitin', 'cefotetan', 'erythromycin', 'rifaximin',
            'neomycin'
        )
),
cultures AS (
    SELECT stay_id, time, after_entry
    FROM known
    WHERE kind = 'culture_sent'
        -- Screens for carriers, and serology. A swab of no stated site is mostly a screen.
        AND (
            regexp_matches(description, '(?i)viral|respiratory')
            OR NOT regexp_matches(
                description,
                '(?i)screen|surveill|mrsa|\b[cv]re\b|staph aureus|infection control|stem cell'
                || '|^(swab|nares|nasal swab|rectal swab)$|serolog|immunolog|^blood \('
            )
        )
),
onsets AS (
    SELECT stay_id, least(antibiotics.time, min(cultures.time)) AS onset
    FROM antibiotics JOIN cultures USING (stay_id) JOIN patient USING (stay_id)
    WHERE cultures.time
            BETWEEN antibiotics.time - INTERVAL 72 HOUR AND antibiotics.time + INTERVAL 24 HOUR
        -- Any antibiotic may cover a planned or cardiac operation. Cultures before it are routine.
        AND (
            after_entry
            OR NOT coalesce(cardiac_surgery OR elective_surgery = 1 AND pre_icu_hours < 48, false)
        )
    GROUP BY stay_id, antibiotics.time
)
SELECT
    stay_id,
    if(
        count(onset) > 0,
        1,
        zero_if_recorded(recorded_kinds, ['culture_sent'])
            + zero_if_recorded(recorded_kinds, ['prescription', 'administration', 'bolus'])
    ) AS suspected_infection,
    bool_or(onset >= enter - INTERVAL 24 HOUR) AS infection_is_recent
FROM cohort JOIN recorded USING (stay_id) LEFT JOIN onsets USING (stay_id)
GROUP BY stay_id, recorded_kinds
