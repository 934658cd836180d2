"""A SUP-MIMIC benchmark folder: Parquet tables whose columns are the fields of the records here.

diagnoses.parquet  `Diagnosis`      columns.parquet   `Column`
items.parquet      `Item`           features.parquet  stay_id and the measured values
pairs.parquet      `Pair`           texts.parquet     stay_id and the text that a model reads
hospitals.parquet  stay_id and hospital, where the source has several
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from icubench.core.errors import DamagedError
from icubench.core.integrity import RESTORE, checked, reading_parquet
from icubench.core.manifest import Manifest, read_manifest
from icubench.records.origin import benchmark_origins
from icubench.supmimic.outcome_columns import outcome_columns

Task = Literal["BA", "DDT", "DCT"]
TASKS: tuple[Task, ...] = ("BA", "DDT", "DCT")

StayId = int | str
"""MIMIC's number, or whatever names the rows of a user's table."""

Values = Mapping[str, Any]
"""One stay's features by name. None means not measured: imputed values are never stored."""

_ROWS_AT_ONCE = 256
_NOT_TEXT: Mapping[str, Mapping[str, pa.DataType]] = {
    "diagnoses": {
        "features": pa.list_(pa.string()),
        "theta": pa.float64(),
        "phi": pa.float64(),
        "positives": pa.int64(),
        "negatives": pa.int64(),
    },
    "items": {"number": pa.int64(), "label": pa.bool_(), "forest": pa.float64()},
    "pairs": {"number": pa.int64(), "distance": pa.float64()},
    "columns": {},
}


class Column(NamedTuple):
    """One feature."""

    name: str
    label: str
    type: str  # continuous, ordinal or categorical
    unit: str = ""
    group: str = ""


class Diagnosis(NamedTuple):
    diagnosis: str  # an ICD-9 category such as 428, or the user's name for it
    title: str
    chapter: str
    features: Sequence[str]  # those that distances are measured on, most important first
    # Imported case files do not tell the rest.
    theta: float | None = None  # the 25th percentile of distances between positives
    phi: float | None = None  # the 75th
    positives: int | None = None
    negatives: int | None = None
    includes: str = ""  # what makes a patient positive, where the title does not say

    @property
    def wording(self) -> str:
        """What a model is asked about. A title like "Other diseases of lung" needs its number."""
        is_category = self.diagnosis.isdecimal() and self.diagnosis != self.title
        name = f"{self.title} (ICD-9 category {self.diagnosis})" if is_category else self.title
        return f"{name}. Any one of these counts: {self.includes}" if self.includes else name


class Item(NamedTuple):
    """One question: does this patient have this diagnosis?"""

    diagnosis: str
    task: Task
    number: int  # from 1 within the diagnosis and task; the two items of a pair share it
    stay_id: StayId
    label: bool
    forest: float | None = None  # the probability from a forest that never saw this patient

    @property
    def unit(self) -> str:
        """Names what is scored as one: a BA item, or a pair."""
        return f"{self.diagnosis}/{self.task}/{self.number}"

    @property
    def id(self) -> str:
        return f"{self.unit}/{self.stay_id}"


class Pair(NamedTuple):
    diagnosis: str
    task: Task
    number: int
    stay_a: StayId  # always positive
    stay_b: StayId  # negative in DDT, positive in DCT
    distance: float | None

    @property
    def items(self) -> tuple[Item, Item]:
        """The pair's two questions, without the forest's answers."""
        place = (self.diagnosis, self.task, self.number)
        return Item(*place, self.stay_a, True), Item(*place, self.stay_b, self.task == "DCT")


_Record = TypeVar("_Record", Column, Diagnosis, Item, Pair)


@dataclass(frozen=True)
class SupMimicDataset:
    folder: Path
    manifest: Manifest

    @property
    def notes(self) -> tuple[str, ...]:
        """What the build warned of, which holds for every score made on it."""
        return (*self.manifest.access.notices, *self.manifest.details["warnings"])

    @property
    def forest_notes(self) -> tuple[str, ...]:
        """What holds only for the scores of the system `forest`."""
        return tuple(self.manifest.details.get("forest_warnings", ()))

    @property
    def is_imported(self) -> bool:
        """From case files, whose pairs were mined elsewhere."""
        return "source" not in self.manifest.details

    @property
    def origins(self) -> list[str]:
        if self.is_imported:  # case files have no ids to tell by
            return list(self.manifest.details.get("origins", ()))
        return benchmark_origins(self.manifest, (item.stay_id for item in self.items))

    @property
    def shows_outcomes(self) -> bool:
        """As it may if it was built with `--keep-outcomes`, or by 0.1.0."""
        return bool(outcome_columns(self.columns))

    @cached_property
    def diagnoses(self) -> Mapping[str, Diagnosis]:
        found = {row.diagnosis: row for row in self._records("diagnoses", Diagnosis)}
        if self.manifest.details.get("counts", {}).get("diagnoses_kept", len(found)) != len(found):
            problem = "holds more or fewer diagnoses than its manifest says"
            raise DamagedError(self.folder / "diagnoses.parquet", problem, RESTORE)
        return found

    @cached_property
    def items(self) -> tuple[Item, ...]:
        items = self._records("items", Item)
        if self.manifest.files is None:  # without digests, the tables can only check each other
            paired = {item.id for item in items if item.task != "BA"}
            if paired != {item.id for pair in self.pairs for item in pair.items}:
                raise DamagedError(self.folder / "items.parquet", "does not fit its pairs", RESTORE)
        return items

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        return self._records("pairs", Pair)

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        return {column.name: column for column in self._records("columns", Column)}

    @cached_property
    def hospitals(self) -> Mapping[StayId, str]:
        if "hospitals.parquet" not in (self.manifest.files or ()):
            return {}
        return {row["stay_id"]: row["hospital"] for row in self._rows("hospitals")}

    def values(self, stays: Collection[StayId]) -> dict[StayId, Values]:
        """The features of these stays."""
        with self._open("features") as file:
            table = file.read()
        wanted = set(stays)
        kept = pa.array([stay in wanted for stay in table["stay_id"].to_pylist()])
        return {row.pop("stay_id"): row for row in table.filter(kept).to_pylist()}

    def texts(self) -> Iterator[tuple[StayId, str]]:
        """Each stay as a model reads it, a few at a time."""
        with reading_parquet(self.folder / "texts.parquet"):
            yield from ((row["stay_id"], row["text"]) for row in self._rows("texts"))

    def _records(self, name: str, record: type[_Record]) -> tuple[_Record, ...]:
        try:
            return tuple(record(**row) for row in self._rows(name))
        except TypeError:
            path = self.folder / f"{name}.parquet"
            raise DamagedError(path, "has other columns than icubench wrote", RESTORE) from None

    def _rows(self, name: str) -> Iterator[dict[str, Any]]:
        with self._open(name) as file:
            for group in range(file.num_row_groups):
                yield from file.read_row_group(group, use_threads=False).to_pylist()

    @contextmanager
    def _open(self, name: str) -> Iterator[pq.ParquetFile]:
        path = checked(self.folder, self.manifest, f"{name}.parquet")
        with reading_parquet(path), pq.ParquetFile(path) as file:
            yield file


def open_benchmark(folder: Path) -> SupMimicDataset:
    return SupMimicDataset(folder, read_manifest(folder, "supmimic"))


def write_benchmark(
    folder: Path,
    *,
    diagnoses: Sequence[Diagnosis],
    items: Sequence[Item],
    pairs: Sequence[Pair],
    columns: Sequence[Column],
    features: pa.Table,
    describe: Callable[[Values], str],
    hospitals: Mapping[StayId, str] | None = None,
) -> None:
    """Write the tables. Of `features`, only the stays that some item asks about are kept."""
    stay_id = features.schema.field("stay_id").type
    for name, fields, records in (
        ("diagnoses", Diagnosis._fields, diagnoses),
        ("items", Item._fields, items),
        ("pairs", Pair._fields, pairs),
        ("columns", Column._fields, columns),
    ):
        # Stated, since a column that is empty or all gaps would be written without a type.
        types = {**_NOT_TEXT[name], "stay_id": stay_id, "stay_a": stay_id, "stay_b": stay_id}
        schema = pa.schema((field, types.get(field, pa.string())) for field in fields)
        table = pa.Table.from_pylist([row._asdict() for row in records], schema)
        pq.write_table(table, folder / f"{name}.parquet")

    asked = {item.stay_id for item in items}
    kept = features.filter(pa.array([stay in asked for stay in features["stay_id"].to_pylist()]))
    pq.write_table(kept, folder / "features.parquet")
    if hospitals:
        of_kept = [hospitals.get(stay) for stay in kept["stay_id"].to_pylist()]
        table = pa.table({"stay_id": kept["stay_id"], "hospital": pa.array(of_kept, pa.string())})
        pq.write_table(table, folder / "hospitals.parquet")
    # The text is fixed here, so that a later version of icubench sends the same prompts.
    batches = kept.drop_columns("stay_id").to_batches(_ROWS_AT_ONCE)
    texts = [describe(row) for batch in batches for row in batch.to_pylist()]
    pq.write_table(
        pa.table({"stay_id": kept["stay_id"], "text": texts}),
        folder / "texts.parquet",
        row_group_size=_ROWS_AT_ONCE,
    )
