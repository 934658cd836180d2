"""Writing rows to the gzipped CSV files of `tables.toml`."""

import csv
import gzip
import io
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from icubench.records.simulation.course import Course
from icubench.records.simulation.knowledge import State, read, variables
from icubench.records.simulation.patients import Patient, Stay


@dataclass
class Tables:
    writers: Mapping[str, "csv.DictWriter[str]"]
    last_id: int = 0

    def add(self, table: str, /, **cells: object) -> None:
        """Write one row, of those cells that the table has a column for."""
        self.writers[table].writerow(cells)

    def new_id(self) -> int:
        self.last_id += 1
        return self.last_id


@dataclass(frozen=True)
class Sheet:
    """One stay's course, and the means to chart it."""

    tables: Tables
    patient: Patient
    stay: Stay
    course: Course
    random: Random

    def add(self, table: str, /, **cells: object) -> None:
        """Write one row with this stay's ids, unless `cells` has others."""
        ids = {
            "subject_id": self.patient.subject_id,
            "hadm_id": self.stay.hadm_id,
            "stay_id": self.stay.stay_id,
        }
        self.tables.add(table, **(ids | cells))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def after(self, time: datetime, minutes: float) -> datetime:
        """`time` plus a delay whose median is `minutes`, with a long tail."""
        return time + timedelta(minutes=round(minutes * self.random.lognormvariate(0, 0.5)))


def reading(state: State, name: str) -> float:
    """A variable as it is written down."""
    variable = variables().get(name)
    decimals: int = variable.decimals if variable else read("physiology")["derived"][name]
    return round(state[name], decimals) if decimals else round(state[name])


@contextmanager
def open_tables(folder: Path) -> Iterator[Tables]:
    with ExitStack() as stack:
        writers = {}
        for name, header in read("tables").items():
            path = folder / f"{name}.csv.gz"
            path.parent.mkdir(exist_ok=True)
            packed = gzip.GzipFile(path, "wb", compresslevel=1, mtime=0)  # no date: same bytes
            text = stack.enter_context(io.TextIOWrapper(packed, encoding="utf-8", newline=""))
            writer = csv.DictWriter(
                text, header.split(), extrasaction="ignore", lineterminator="\n"
            )
            writer.writeheader()
            writers[path.name.removesuffix(".csv.gz")] = writer
        yield Tables(writers)
