-- Weight and height as first charted. Weight in kg is charted again in pounds, hence the average.
WITH charted AS (
    SELECT stay_id, concept, time, avg(value) AS value
    FROM known
    WHERE concept IN ('weight_admission', 'weight', 'height')
    GROUP BY ALL
)
SELECT
    stay_id,
    round(coalesce(
        arg_min(value, time) FILTER (concept = 'weight_admission'),
        arg_min(value, time) FILTER (concept = 'weight')
    ), 1) AS weight,
    round(arg_min(value, time) FILTER (concept = 'height')) AS height
FROM charted
GROUP BY stay_id
