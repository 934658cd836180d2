-- A value in its concept's unit. The conversions are named in concepts.toml.
CREATE MACRO in_unit(value, conversion) AS
    CASE
        WHEN conversion IS NULL THEN value
        WHEN conversion = 'fahrenheit' THEN round((value - 32) / 1.8, 4)
        WHEN conversion = 'pounds' THEN round(value * 0.45359237, 2)
        WHEN conversion = 'inches' THEN round(value * 2.54, 2)
        WHEN conversion = 'negate' THEN 0 - value
        WHEN conversion = 'per_microlitre' THEN value / 1000
        -- Fractions become percentages. Flow rates (1 to 20) then fall outside the bounds.
        WHEN conversion = 'fio2' THEN if(value > 0.2 AND value <= 1, value * 100, value)
    END;

-- A date without a time would otherwise be known up to a day early.
CREATE MACRO end_of_day(day) AS day::DATE + INTERVAL 86399 SECONDS;

-- When a test counts as reported if the source does not say. In the ICU stays of the MIMIC-IV demo,
-- 99 results in 100 are in by then. Tests without a concept include those that are sent away.
CREATE MACRO assumed_result_time(drawn, concept) AS
    drawn + CASE
        WHEN concept = 'glucose_bedside' THEN INTERVAL 0 HOURS
        WHEN starts_with(concept, 'gas_') OR concept IN (
            'ph', 'pco2', 'po2', 'so2', 'lactate', 'baseexcess', 'totalco2', 'aado2',
            'carboxyhemoglobin', 'methemoglobin', 'calcium_ionised'
        ) THEN INTERVAL 2 HOURS
        WHEN concept IS NOT NULL THEN INTERVAL 6 HOURS
        ELSE INTERVAL 24 HOURS
    END;

-- When an admission ended in death. MIMIC-IV writes a date whose time is unknown as 00:00 or 00:01.
-- Such a death is put at that day's ICU exit or else at its end, so that it cuts no stay short.
CREATE MACRO time_of_death(deathtime, dischtime, last_icu_exit) AS
    CASE
        WHEN deathtime::TIME > TIME '00:01' THEN deathtime
        WHEN dischtime::TIME > TIME '00:01' AND coalesce(deathtime::DATE = dischtime::DATE, true)
            THEN dischtime
        WHEN last_icu_exit::DATE = coalesce(deathtime, dischtime)::DATE THEN last_icu_exit
        ELSE end_of_day(coalesce(deathtime, dischtime))
    END;

-- Text without padding, or NULL if it is empty or only the mark of de-identification.
CREATE MACRO plain(text) AS nullif(nullif(trim(text), ''), '___');

-- Free text in which de-identification left gaps, on one line and without the marks.
CREATE MACRO prose(text) AS nullif(trim(regexp_replace(text, '(\s|_{3,})+', ' ', 'g')), '');

-- Wording that tells of a decision to let the patient die. "Palliative care" alone does not: it
-- is in the boilerplate of care plans for patients who recover.
CREATE MACRO tells_end_of_life(text) AS regexp_matches(
    text,
    '\bCMO\b|(?i:comfort[ -](measures|care|focused)|hospice|dying process|brain death|organ don)'
);

-- Line flushes, mouth and eye care and vaccines say nothing about the illness.
CREATE MACRO drug_relevance(name) AS
    CASE
        WHEN tells_end_of_life(name) THEN 'end_of_life'
        WHEN regexp_matches(name, '(?i)flush|oral rinse|artificial tear|vaccine') THEN 'routine'
        ELSE 'clinical'
    END;
