"""Raw MIMIC-IV tables rewritten as MEDS, following each converter's published configuration."""

import duckdb

_TABLES = {
    "hosp": "patients admissions transfers diagnoses_icd labevents emar prescriptions omr",
    "icu": "icustays chartevents inputevents outputevents procedureevents",
}
_BIRTH = "make_timestamp(anchor_year - anchor_age, 1, 1, 0, 0, 0)"
_BILLED = "diagnoses_icd JOIN admissions USING (subject_id, hadm_id)"
_DEATHS = """patients JOIN (SELECT subject_id, min(deathtime) deathtime FROM admissions GROUP BY 1)
    USING (subject_id) WHERE dod IS NOT NULL"""
_ICU = "hadm_id, stay_id icustay_id"
_RESULT = "valuenum numeric_value, value text_value"
_ORDER = f"{_ICU}, orderid order_id, linkorderid link_order_id, ordercategorydescription"

# Each entry is (table, time, the parts of the code, other columns).
_COMMON = [
    ("patients", _BIRTH, "'MEDS_BIRTH'", ""),
    ("patients", "NULL", "'GENDER', gender", ""),
    (_DEATHS, "coalesce(deathtime, dod)", "'MEDS_DEATH'", ""),
    ("admissions", "admittime", "'HOSPITAL_ADMISSION', admission_type, admission_location",
     "hadm_id, race"),
    ("admissions", "dischtime", "'HOSPITAL_DISCHARGE', discharge_location", "hadm_id"),
    ("admissions", "edregtime", "'ED_REGISTRATION'", ""),
    ("transfers", "intime", "'TRANSFER_TO', eventtype, careunit", "hadm_id"),
    (_BILLED, "dischtime", "'DIAGNOSIS', 'ICD', icd_version, icd_code", "hadm_id"),
    ("omr", "chartdate", "result_name", "result_value text_value"),
    ("emar", "charttime", "'MEDICATION', medication, event_txt", "hadm_id"),
    ("prescriptions", "starttime", "'MEDICATION', 'START', drug", "pharmacy_id::TEXT poe_id"),
    ("prescriptions", "stoptime", "'MEDICATION', 'STOP', drug", "pharmacy_id::TEXT poe_id"),
    ("icustays", "intime", "'ICU_ADMISSION', first_careunit", _ICU),
    ("icustays", "outtime", "'ICU_DISCHARGE', last_careunit", _ICU),
    ("chartevents", "charttime", "'LAB', itemid, valueuom", f"{_ICU}, {_RESULT}"),
    ("outputevents", "charttime", "'SUBJECT_FLUID_OUTPUT', itemid, valueuom",
     f"{_ICU}, value numeric_value"),
    ("procedureevents", "starttime", "'PROCEDURE', 'START', itemid", _ICU),
    ("procedureevents", "endtime", "'PROCEDURE', 'END', itemid", _ICU),
    ("inputevents", "starttime", "'INFUSION_START', itemid",
     f"{_ORDER}, rate numeric_value, rateuom unit"),
    ("inputevents", "endtime", "'INFUSION_END', itemid",
     f"{_ORDER}, amount numeric_value, amountuom unit, statusdescription"),
]  # fmt: skip
_STORED = "coalesce(storetime::TIMESTAMP, charttime)"
_VALUE = """try_cast(value AS FLOAT) numeric_value,
    if(try_cast(value AS FLOAT) IS NULL, value::TEXT, NULL) text_value, valueuom unit"""
_SPAN = 'starttime "start", endtime "end"'

DIALECTS = {
    "0.0": [*_COMMON, ("labevents", "charttime", "'LAB', itemid, valueuom", f"hadm_id, {_RESULT}")],
    "0.1": [
        *_COMMON,
        ("labevents", "charttime", "'LAB', 'SPECIMEN_COLLECTED', itemid", "hadm_id"),
        ("labevents", "storetime", "'LAB', 'RESULT', itemid, valueuom", f"hadm_id, {_RESULT}"),
    ],
    "meds_etl": [
        ("patients", _BIRTH, "'MEDS_BIRTH'", ""),
        ("patients", _BIRTH, "'MIMIC_IV_Gender', gender", ""),
        ("patients WHERE dod IS NOT NULL", "dod", "'MEDS_DEATH'", ""),
        ("admissions", "admittime", "'MIMIC_IV_Admission', admission_type", 'dischtime "end"'),
        ("admissions", "dischtime", "'MIMIC_IV_Discharge_Location', discharge_location", ""),
        ("transfers WHERE careunit IS NOT NULL", "intime", "'MIMIC_IV_Transfer', careunit", ""),
        (_BILLED, "dischtime",
         "'ICD' || icd_version || 'CM', icd_code[:3] || '.' || icd_code[4:]", "seq_num"),
        ("prescriptions", "starttime", "'MIMIC_IV_Drug', drug", "dose_val_rx text_value, route"),
        ("labevents", _STORED, "'MIMIC_IV_LABITEM', itemid", f"{_VALUE}, comments"),
        ("chartevents", _STORED, "'MIMIC_IV_ITEM', itemid", _VALUE),
        ("outputevents", "storetime", "'MIMIC_IV_ITEM', itemid", _VALUE),
        ("procedureevents", "storetime", "'MIMIC_IV_ITEM', itemid", f"{_VALUE}, {_SPAN}"),
        ("inputevents", "storetime", "'MIMIC_IV_ITEM', itemid, ordercategorydescription",
         f"rate numeric_value, rateuom unit, {_SPAN}"),
    ],
}  # fmt: skip


def export_meds(raw, out, dialect):
    db = duckdb.connect()
    folders = {name: folder for folder, names in _TABLES.items() for name in names.split()}
    for name, folder in folders.items():
        path = raw / folder / f"{name}.csv.gz"
        db.execute(f"CREATE TABLE {name} AS FROM read_csv('{path}', sample_size = -1)")
    selects = []
    for table, time, parts, columns in DIALECTS[dialect]:
        name, separator = table.split()[0], "//"
        if dialect == "meds_etl":
            visit = "NULL" if name == "patients" else "hadm_id"
            columns = f"""'{folders[name]}/{name}' "table", {visit} visit_id, {columns}"""
            separator = "/"
        code = f" || '{separator}' || ".join(
            f"coalesce(({part})::TEXT, 'UNK')" for part in parts.split(", ")
        )
        selects.append(
            f'SELECT subject_id, {time}::TIMESTAMP "time", {code} code, {columns} FROM {table}'
        )
    (out / "data" / "train").mkdir(parents=True)
    (out / "metadata").mkdir()
    (out / "metadata" / "dataset.json").write_text("{}")
    db.sql(" UNION ALL BY NAME ".join(selects)).create("meds")
    for shard in (0, 1):
        db.sql(f"""SELECT * REPLACE (numeric_value::FLOAT AS numeric_value) FROM meds
            WHERE subject_id % 2 = {shard} ORDER BY subject_id, time NULLS FIRST
        """).write_parquet(str(out / "data" / "train" / f"{shard}.parquet"))
    return out
