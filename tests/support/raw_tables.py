"""A builder of tiny raw MIMIC-IV tables. Times are given in hours after `ENTRY`.

raw = RawTables().stay(hours=48)
raw.chart(220045, 1.5, 88, stored=2).lab(50813, 3, 4.1, stored=4).infusion(221906, 2, 6, rate=0.1)
store = raw.ingest(tmp_path)
"""

import csv
import gzip
from datetime import datetime, timedelta

from icubench import api
from icubench.records.concepts import concepts
from icubench.records.ingest.mimic.tables import LAYOUTS
from icubench.records.store import open_store

ENTRY = datetime(2150, 3, 14, 8)
_ICU_TABLES = {
    "d_items", "icustays", "chartevents", "inputevents", "outputevents", "procedureevents",
}  # fmt: skip


def at(hour):
    return None if hour is None else ENTRY + timedelta(seconds=round(hour * 3600))


class RawTables:
    """`rows` holds a list of dicts for each table. Rows belong to the stay added last."""

    def __init__(self):
        self.rows = {table: [] for table in LAYOUTS}
        self.ids = {}
        for concept in concepts().values():
            for item in concept.items:
                self.item(item.itemid, item.label)

    def add(self, table, **cells):
        self.rows[table].append(self.ids | cells)
        return self

    def item(self, itemid, label, category="General", **cells):
        """Name an item that has no concept. Lab items have ids under 200000."""
        table = "d_labitems" if itemid < 200_000 else "d_items"
        usual = {"fluid": "Blood", "linksto": "chartevents", "category": category}
        return self.add(table, **usual | {"itemid": itemid, "label": label} | cells)

    def stay(self, subject=1, *, start=0, hours=48, died=None, age=60, **admission):
        """An admission with one ICU stay. The n-th has hadm_id 200 + n and stay_id 300 + n."""
        number = len(self.rows["icustays"]) + 1
        self.ids = {"subject_id": subject, "hadm_id": 200 + number, "stay_id": 300 + number}
        if all(patient["subject_id"] != subject for patient in self.rows["patients"]):
            self.add("patients", gender="F", anchor_age=age, anchor_year=ENTRY.year)
        usual = {
            "admittime": at(start - 4),
            "dischtime": at(start + hours + 24 if died is None else died),
            "deathtime": at(died),
            "hospital_expire_flag": int(died is not None),
            "admission_type": "URGENT",
            "discharge_location": "HOME" if died is None else "DIED",
        }
        self.add("admissions", **usual | admission)
        return self.add(
            "icustays", first_careunit="MICU", intime=at(start), outtime=at(start + hours)
        )

    def chart(self, itemid, hour, value, *, stored=None, **cells):
        return self.add("chartevents", **_measurement(itemid, hour, value, stored) | cells)

    def lab(self, itemid, hour, value, *, stored=None, **cells):
        specimen = {"specimen_id": round(hour * 60) + 100_000}
        return self.add("labevents", **specimen | _measurement(itemid, hour, value, stored) | cells)

    def output(self, itemid, hour, value, *, stored=None):
        return self.add("outputevents", **_measurement(itemid, hour, value, stored))

    def infusion(self, itemid, start, end, *, rate=None, amount=10, **cells):
        usual = {"rate": rate, "rateuom": "mcg/kg/min", "amount": amount, "amountuom": "mg"}
        return self._interval("inputevents", itemid, start, end, "Continuous Med", usual | cells)

    def bolus(self, itemid, hour, amount, **cells):
        usual = {"amount": amount, "amountuom": "mg"}
        return self._interval(
            "inputevents", itemid, hour, hour + 1 / 60, "Drug Push", usual | cells
        )

    def procedure(self, itemid, start, end, **cells):
        return self._interval("procedureevents", itemid, start, end, "ContinuousProcess", cells)

    def diagnosis(self, code, version=10, rank=1):
        return self.add("diagnoses_icd", icd_code=code, icd_version=version, seq_num=rank)

    def _interval(self, table, itemid, start, end, category, cells):
        order = len(self.rows[table]) + 1
        usual = {
            "itemid": itemid,
            "starttime": at(start),
            "endtime": at(end),
            "storetime": at(start),
            "orderid": order,
            "linkorderid": order,
            "ordercategorydescription": category,
            "statusdescription": "FinishedRunning",
        }
        return self.add(table, **usual | cells)

    def write(self, folder):
        for table, layout in LAYOUTS.items():
            path = folder / ("icu" if table in _ICU_TABLES else "hosp") / f"{table}.csv.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            with gzip.open(path, "wt", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(
                    file, list(layout.columns), extrasaction="ignore", lineterminator="\n"
                )
                writer.writeheader()
                writer.writerows(self.rows[table])
        return folder

    def ingest(self, folder):
        """Write `folder/raw`, ingest it into `folder/store`, and open that."""
        api.ingest(self.write(folder / "raw"), out=folder / "store")
        return open_store(folder / "store")


def _measurement(itemid, hour, value, stored):
    number = None if isinstance(value, str) else value
    times = {"charttime": at(hour), "storetime": at(hour if stored is None else stored)}
    return times | {"itemid": itemid, "value": value, "valuenum": number}
