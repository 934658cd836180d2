WITH orders AS (SELECT *, part[3] AS drug FROM parts WHERE topic = 'prescription')

SELECT
    subject_id, hadm_id, drug, route, time AS starttime, stoptime,
    coalesce(text_value, printf('%g', numeric_value)) AS dose_val_rx, unit AS dose_unit_rx,
    if(drug IN ('Bag', 'Soln', 'Soln.', 'Solution', 'Syringe', 'Vial'), 'BASE', NULL) AS drug_type,
    dense_rank() OVER (PARTITION BY subject_id ORDER BY time, drug, poe_id) AS pharmacy_id
FROM orders
LEFT JOIN (
    SELECT subject_id, poe_id, drug, max(time) AS stoptime
    FROM orders
    WHERE part[2] = 'STOP'
    GROUP BY subject_id, poe_id, drug
) USING (subject_id, poe_id, drug)
WHERE part[2] = 'START'
