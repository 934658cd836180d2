SELECT
    subject_id, started.hadm_id, started.icustay_id AS stay_id, itemid,
    order_id AS orderid, started.link_order_id AS linkorderid, started.ordercategorydescription,
    started.time AS starttime, started.numeric_value AS rate, started.unit AS rateuom,
    ended.time AS endtime, ended.numeric_value AS amount, ended.unit AS amountuom
FROM (FROM parts WHERE topic = 'infusion_start') AS started
LEFT JOIN (FROM parts WHERE topic = 'infusion_end') AS ended USING (subject_id, itemid, order_id)
