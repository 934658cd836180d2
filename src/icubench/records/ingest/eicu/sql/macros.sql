-- The number that a charted text is, as in "40%" or "4-->(E4) spontaneous".
CREATE MACRO number_in(written) AS try_cast(
    regexp_extract(replace(written, ',', '.'), '^\s*([-+]?\d*\.?\d+)\s*(%|-->.*)?\s*$', 1) AS DOUBLE
);

-- The words of a charted item that is no number.
CREATE MACRO charted_words(concept, written) AS CASE concept
    WHEN 'o2_device' THEN nullif(coalesce(device_wording(trim(written)), prose(written)), '')
    WHEN 'ventilator_mode' THEN prose(written)
    WHEN 'delirium' THEN CASE lower(written) WHEN 'yes' THEN 'Positive' WHEN 'no' THEN 'Negative' END
END;
