-- The stays that have a start and a later end. Without a hadm_id, each is its own admission.
SELECT DISTINCT
    stay_id, subject_id, coalesce(hadm_id, stay_id) AS hadm_id, enter, leave, care_unit, age, sex,
    admitted, discharged, died_in_icu,
    bool_or(died_in_icu OR died_in_hospital) OVER admission AS died_in_hospital,
    CASE
        WHEN bool_or(died_in_icu) OVER admission THEN max(leave) OVER admission
        -- The recorded discharge can precede the ICU exit, and a death must not show inside a stay.
        WHEN bool_or(died_in_hospital) OVER admission AND discharged IS NOT NULL
            THEN max(greatest(discharged, leave)) OVER admission
    END AS death_time
FROM listed_stays
WHERE enter < leave
WINDOW admission AS (PARTITION BY subject_id, coalesce(hadm_id, stay_id))
