"""Invented eICU tables, written row by row. Every time is in minutes from the unit stay's start."""

import csv
from collections import defaultdict

from icubench import api
from icubench.records.ingest.eicu.tables import LAYOUTS
from icubench.records.store import open_store

FILE_NAMES = {"vitalperiodic": "vitalPeriodic", "infusiondrug": "INFUSIONDRUG"}
FLUIDS = "flowsheet|Flowsheet Cell Labels|I&O|"


class EicuTables:
    """Rows go to the stay that was added last."""

    def __init__(self):
        self.rows = defaultdict(list)
        self.current = None

    def add(self, table, **cells):
        self.rows[table].append({"patientunitstayid": self.current, **cells})
        return self

    def stay(self, stay_id=1, *, minutes=1800, person=None, admission=None, hospital=7, **cells):
        self.current = stay_id
        row = {
            "patienthealthsystemstayid": admission or 1000 + stay_id,
            "uniquepid": person or f"002-{stay_id}",
            "hospitalid": hospital,
            "gender": "Female",
            "age": "60",
            "unittype": "MICU",
            "unitstaytype": "admit",
            "admissionweight": 80,
            "hospitaladmitoffset": -120,
            "unitdischargeoffset": minutes,
            "hospitaldischargeoffset": minutes + 3000,
            "unitdischargestatus": "Alive",
            "hospitaldischargestatus": "Alive",
        }
        return self.add("patient", **row | cells)

    def monitor(self, minute, **values):
        return self.add("vitalperiodic", observationoffset=minute, **values)

    def nurse(self, minute, name, value, *, entered=None, label=None):
        return self.add(
            "nursecharting",
            nursingchartoffset=minute,
            nursingchartentryoffset=entered or minute,
            nursingchartcelltypevallabel=label or name,
            nursingchartcelltypevalname=name,
            nursingchartvalue=value,
        )

    def respiratory(self, minute, label, value, *, entered=None):
        times = {"respchartoffset": minute, "respchartentryoffset": entered or minute}
        return self.add(
            "respiratorycharting", **times, respchartvaluelabel=label, respchartvalue=value
        )

    def lab(self, minute, name, value, *, revised=None, unit="mg/dL", sent_in=None):
        return self.add(
            "lab",
            labresultoffset=minute,
            labresultrevisedoffset=revised or minute + 1,
            labname=name,
            labresult=None if isinstance(value, str) else value,
            labresulttext=value,
            labmeasurenamesystem=unit,
            labmeasurenameinterface=sent_in or unit,
        )

    def rate(self, minute, name, rate):
        return self.add("infusiondrug", infusionoffset=minute, drugname=name, drugrate=rate)

    def order(self, start, name, *, ordered=None, stop=0, **cells):
        times = {"drugstartoffset": start, "drugorderoffset": ordered or start}
        row = {"medicationid": len(self.rows["medication"]), "drugordercancelled": "No"}
        return self.add("medication", **row | cells, **times, drugname=name, drugstopoffset=stop)

    def fluid(self, minute, cell, volume, *, entered=None):
        times = {"intakeoutputoffset": minute, "intakeoutputentryoffset": entered or minute}
        return self.add("intakeoutput", **times, cellpath=FLUIDS + cell, cellvaluenumeric=volume)

    def plan(self, minute, group, value):
        return self.add("careplangeneral", cplitemoffset=minute, cplgroup=group, cplitemvalue=value)

    def admitted_for(self, minute, name):
        path = f"admission diagnosis|All Diagnosis|Non-operative|Diagnosis|System|{name}"
        return self.add("admissiondx", admitdxenteredoffset=minute, admitdxpath=path)

    def problem(self, minute, path, codes=None, priority="Other"):
        cells = {"diagnosisstring": path, "icd9code": codes, "diagnosispriority": priority}
        return self.add("diagnosis", diagnosisoffset=minute, **cells)

    def treatment(self, minute, path):
        return self.add("treatment", treatmentoffset=minute, treatmentstring=path)

    def write(self, folder):
        folder.mkdir(parents=True)
        for table, rows in self.rows.items():
            declared = LAYOUTS[table].columns if table in LAYOUTS else ()
            columns = dict.fromkeys([*declared, *(name for row in rows for name in row)])
            with (folder / f"{FILE_NAMES.get(table, table)}.csv").open("w", newline="") as file:
                writer = csv.DictWriter(file, list(columns))
                writer.writeheader()
                writer.writerows(rows)
        return folder

    def ingest(self, folder):
        api.ingest(self.write(folder / "raw"), out=folder / "store")
        return open_store(folder / "store")
