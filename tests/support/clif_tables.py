"""Invented CLIF tables, written row by row. Times are hours since the first ICU entry."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from icubench import api
from icubench.records.store import open_store

ENTRY = datetime(2031, 3, 14, 12, 20)
_OF_THE_PATIENT = ("patient", "code_status", "hospitalization")


def at(hour):
    return ENTRY + timedelta(hours=hour)


class ClifTables:
    def __init__(self):
        self.rows = defaultdict(list)

    def add(self, table, **cells):
        """A row of the latest hospitalization. The values of `*_dttm` are hours."""
        ids = {"hospitalization_id": self.hospitalization}
        if table in _OF_THE_PATIENT:
            ids["patient_id"] = self.patient
        times = {
            name: at(hour).replace(tzinfo=UTC)
            for name, hour in cells.items()
            if name.endswith("_dttm") and hour is not None
        }
        self.rows[table].append(ids | cells | times)
        return self

    def admit(self, patient="1", hospitalization="10", start=-3, end=72, outcome="Home", **cells):
        self.patient, self.hospitalization = patient, hospitalization
        times = {"admission_dttm": start, "discharge_dttm": end}
        return self.add(
            "hospitalization", **times, discharge_category=outcome, age_at_admission=60, **cells
        )

    def move(self, start, end, place="icu", **cells):
        return self.add("adt", in_dttm=start, out_dttm=end, location_category=place, **cells)

    def vital(self, category, hour, value, **cells):
        cells |= {"vital_category": category, "vital_value": value}
        return self.add("vitals", recorded_dttm=hour, **cells)

    def lab(self, category, hour, value, unit=None, reported=None, **cells):
        times = {"lab_collect_dttm": hour, "lab_result_dttm": reported}
        cells |= {"lab_category": category, "lab_value": str(value), "reference_unit": unit}
        return self.add("labs", **times, **cells)

    def score(self, category, hour, value):
        cells = {"assessment_category": category, "numerical_value": value}
        return self.add("patient_assessments", recorded_dttm=hour, **cells)

    def drug(self, category, hour, action, dose, unit="mcg/kg/min", order="A", **cells):
        table = "intermittent" if action.endswith("given") else "continuous"
        cells |= {"med_category": category, "mar_action_category": action, "med_order_id": order}
        cells |= {"med_dose": dose, "med_dose_unit": unit}
        return self.add(f"medication_admin_{table}", admin_dttm=hour, **cells)

    def tables(self):
        for name, rows in self.rows.items():
            columns = dict.fromkeys(column for row in rows for column in row)
            yield name, pa.table({column: [row.get(column) for row in rows] for column in columns})

    def write(self, folder):
        folder.mkdir(parents=True)
        for name, table in self.tables():
            pq.write_table(table, folder / f"clif_{name}.parquet")
        return folder

    def ingest(self, folder):
        api.ingest(self.write(folder / "clif"), out=folder / "store")
        return open_store(folder / "store")
