"""No request depends on a hidden or later value of eICU. The tables are invented, and seeded."""

import json
from random import Random

from icubench import api
from icubench.records.first_day import describe_features, first_day_features
from support.eicu_tables import FLUIDS, EicuTables
from support.fake_server import serve

HOUR = 6  # the last to be predicted
DAY = 24 * 60
ASKED = (1, 3)  # 2 is the unit stay before 3, and 4 another hospital stay of that person
LISTS = ("diagnosis", "treatment")
NEVER_SHOWN = ("apacheapsvar", "apachepredvar", "apachepatientresult", "careplaneol", *LISTS)
HIDDEN_COLUMNS = (
    *("apacheadmissiondx", "dischargeweight", "activeupondischarge", "organism", "nettotal"),
    *("unitdischargelocation", "hospitaldischargelocation", "hospitaldischargeyear"),
)
KNOWN_AT = {
    "lab": ("labresultoffset", "labresultrevisedoffset"),
    "nursecharting": ("nursingchartoffset", "nursingchartentryoffset"),
    "respiratorycharting": ("respchartoffset", "respchartentryoffset"),
    "intakeoutput": ("intakeoutputoffset", "intakeoutputentryoffset"),
    "medication": ("drugstartoffset", "drugorderoffset"),
    "pasthistory": ("pasthistoryoffset", "pasthistoryenteredoffset"),
    "allergy": ("allergyoffset", "allergyenteredoffset"),
    "admissiondrug": ("drugoffset", "drugenteredoffset"),
    "physicalexam": ("physicalexamoffset", "its_note_was_entered"),
    "vitalperiodic": ("observationoffset",),
    "vitalaperiodic": ("observationoffset",),
    "infusiondrug": ("infusionoffset",),
    "admissiondx": ("admitdxenteredoffset",),
    "careplangeneral": ("cplitemoffset",),
    "microlab": ("culturetakenoffset",),
}
WORDS = {
    "labname": ["lactate", "creatinine", "potassium"],
    "drugname": ["Norepinephrine (mcg/min)", "Norepinephrine (ml/hr)", "Propofol ()"],
    "cellpath": [f"{FLUIDS}Output (ml)|Urine", f"{FLUIDS}Intake (ml)|Blood Products (ml)|FFP"],
    "cplitemvalue": ["Ventilated - rapid wean", "Spontaneous - adequate", "Non-invasive"],
    "physicalexampath": [f"Exam/GCS/Motor Score/{score}" for score in (2, 4, 6)],
    "nursingchartcelltypevalname": ["Heart Rate", "O2 Saturation", "Temperature (F)"],
    "respchartvaluelabel": ["FiO2", "PEEP", "LPM O2"],
}


def invented(seed):
    draw, raw = Random(seed), EicuTables()
    person = {"person": "004-9", "admission": 70}
    for stay_id, cells in {
        1: {},
        2: {"minutes": 600, **person},
        3: {"hospitaladmitoffset": -720, **person},
        4: {"person": "004-9", "admission": 60},
    }.items():
        raw.stay(stay_id, **{"minutes": 2400, **dict.fromkeys(HIDDEN_COLUMNS, "1"), **cells})
        for minute in draw.sample(range(-60, 500 if stay_id == 2 else 2400), 60):
            _chart_everything(raw, draw, minute, minute + draw.choice([0, 20, 400]))
    return raw


def _chart_everything(raw, draw, minute, entered):
    def word(column):
        return draw.choice(WORDS[column])

    def times(table):
        return dict(zip(KNOWN_AT[table], (minute, entered), strict=False))

    raw.monitor(minute, heartrate=draw.randint(50, 150))
    raw.add("vitalaperiodic", observationoffset=minute, noninvasivemean=draw.randint(50, 99))
    raw.lab(minute, word("labname"), draw.randint(2, 9), revised=entered)
    raw.nurse(minute, word("nursingchartcelltypevalname"), draw.randint(95, 100), entered=entered)
    raw.respiratory(minute, word("respchartvaluelabel"), draw.randint(21, 30), entered=entered)
    raw.rate(minute, word("drugname"), draw.choice([0, 5, 10]))
    raw.fluid(minute, word("cellpath").removeprefix(FLUIDS), draw.randint(9, 99), entered=entered)
    name, stop = draw.choice(["cefepime", None]), minute + draw.randint(1, 2000)
    raw.order(minute, name, ordered=entered, stop=stop, drughiclseqno=77, dosage="1 g")
    raw.plan(minute, "Ventilation", word("cplitemvalue"))
    raw.admitted_for(minute, f"illness {minute}")
    raw.add("microlab", culturetakenoffset=minute, culturesite="Blood", organism="Candida")
    raw.add("pasthistory", **times("pasthistory"), pasthistoryvalue=draw.choice(["CHF", "asthma"]))
    raw.add("allergy", **times("allergy"), allergyname=draw.choice(["latex", "penicillin"]))
    raw.add("admissiondrug", **times("admissiondrug"), drugname=draw.choice(["aspirin", "statin"]))
    raw.add("physicalexam", **times("physicalexam"), physicalexampath=word("physicalexampath"))
    raw.add("note", noteoffset=minute, noteenteredoffset=entered)
    raw.problem(minute, f"a|b|problem {minute}", "486").treatment(minute, f"a|b|care {minute}")
    for table in NEVER_SHOWN[: -len(LISTS)]:
        raw.add(table, actualicumortality="ALIVE")


def changed(raw, after, draw):
    """Every value that is hidden, or not yet known at minute `after`. Some such rows go."""
    for table, rows in raw.rows.items():
        for row in list(rows):
            row.update({column: "2" for column in HIDDEN_COLUMNS if column in row})
            stay_id, times = row["patientunitstayid"], KNOWN_AT.get(table, ())
            is_later = stay_id in ASKED and any(row[time] > after for time in times)
            if table == "patient":
                row["hospitaldischargestatus"] = "Expired"
                row["hospitaldischargeoffset"] += 5000
                if stay_id != 2:
                    row.update(unitdischargeoffset=2000, unitdischargestatus="Expired")
            elif is_later or stay_id == 4 or table in NEVER_SHOWN:
                _change_row(row, times, draw)
                if draw.random() < 0.2:
                    rows.remove(row)
            elif stay_id in ASKED and row.get("drugstopoffset", 0) > after:
                row["drugstopoffset"] = draw.choice([0, after + 1, after + 999])
    return raw


def _change_row(row, times, draw):
    for column, value in row.items():
        if column in WORDS and value in WORDS[column]:
            row[column] = draw.choice([word for word in WORDS[column] if word != value])
        elif isinstance(value, str) or column == "drugname":
            row[column] = f"{value} changed"
        elif value is not None and column not in ("patientunitstayid", "medicationid", *times):
            row[column] = value + 1


def requests(raw, folder, monkeypatch):
    monkeypatch.setenv("ICUBENCH_CACHE", str(folder / "cache"))
    store = raw.ingest(folder)
    api.realicu_build(store.folder, out=folder / "bench", stays=list(map(str, ASKED)))
    with serve() as server:
        model = {"model": "openai/fake", "base_url": server.url}
        api.run(
            folder / "bench", out=folder / "run", system=["bedside", "full"], until=HOUR, **model
        )
    return sorted(json.dumps(request.body) for request in server.requests)


def first_days(raw, folder):
    table = first_day_features(raw.ingest(folder), stay_ids=ASKED)
    return [describe_features(row) for row in table.to_pylist()]


def test_realicu_requests_depend_on_the_known_past_alone(tmp_path, monkeypatch):
    seed = 1
    before = requests(invented(seed), tmp_path / "before", monkeypatch)
    later = changed(invented(seed), HOUR * 60 - 1, Random(seed))
    assert len(before) >= 20
    assert requests(later, tmp_path / "later", monkeypatch) == before

    control = changed(invented(seed), HOUR * 60 - 120, Random(seed))
    assert requests(control, tmp_path / "control", monkeypatch) != before


def test_supmimic_texts_depend_on_the_first_day_alone(tmp_path):
    before = first_days(invented(3), tmp_path / "before")
    assert first_days(changed(invented(3), DAY, Random(3)), tmp_path / "later") == before
    assert first_days(changed(invented(3), DAY - 200, Random(3)), tmp_path / "control") != before
