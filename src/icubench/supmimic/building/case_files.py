"""The authors' A, B and C case files: a folder for each diagnosis, and a CSV file for each task."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from icubench.core.errors import InputError
from icubench.core.files import digest, file_digest
from icubench.core.manifest import Access, find_manifest
from icubench.core.tables.rows import Row, read_table
from icubench.supmimic.building.authors_table import (
    ID_COLUMNS,
    SHOWS_OUTCOMES,
    TELLING_COLUMNS,
    Outcomes,
    describe_as_given,
    feature_cells,
)
from icubench.supmimic.building.balance import UNBALANCED, balance_warnings
from icubench.supmimic.building.icd import name_of
from icubench.supmimic.building.tables import identifiers, read_cells, typed_features
from icubench.supmimic.dataset import (
    Diagnosis,
    Item,
    Pair,
    StayId,
    Task,
    Values,
    write_benchmark,
)

TASK_FILES: Mapping[Task, str] = {
    "BA": "A_class_basic_assessment.csv",
    "DDT": "B_class_ddt_pairs.csv",
    "DCT": "C_class_dct_pairs.csv",
}
FEATURES_FILE = "selected_features.csv"
_TASK_OF = {name.lower(): task for task, name in TASK_FILES.items()}
# For all files together. The paper's benchmark has 600 files, 6,000 rows and 448 features.
_MOST_FILES, _MOST_ROWS, _MOST_COLUMNS, _MOST_CELLS = 3000, 200_000, 5000, 50_000_000
PAIR_COLUMNS: Mapping[Task, list[str]] = {
    "BA": [],
    "DDT": ["pair_id", "similarity"],
    "DCT": ["pair_id", "distance"],
}


def case_files(folder: Path) -> list[Path]:
    """The task files below the folder; nothing if it is not in this layout."""
    named = (path for path in folder.glob("*/*") if path.name.lower() in _TASK_OF)
    files = list(islice(filter(Path.is_file, named), _MOST_FILES + 1))
    if len(files) > _MOST_FILES:
        raise _too_large(folder, f"{_MOST_FILES:,} files")
    return sorted(files)


def _too_large(folder: Path, limit: str) -> InputError:
    return InputError(
        f"The case files in {folder} are past the limit of {limit}. Check that it is the right "
        "folder, or divide its diagnoses among several."
    )


def content_fingerprint(files: Iterable[Path], folder: Path) -> str:
    return digest({path.relative_to(folder).as_posix(): file_digest(path) for path in files})


def cases_fingerprint(files: Sequence[Path], folder: Path) -> str:
    """A digest of the task files, and of the lists of features beside them."""
    rankings = filter(Path.exists, {path.with_name(FEATURES_FILE) for path in files})
    return content_fingerprint([*files, *rankings], folder)


def access_of(folder: Path) -> Access:
    """An export of ours keeps its access class for as long as its files are unchanged."""
    manifest = find_manifest(folder)
    fingerprint = cases_fingerprint(case_files(folder), folder)
    unchanged = manifest and manifest.details.get("case_files") == fingerprint
    return manifest.access if manifest and unchanged else Access.RESTRICTED


def import_cases(files: Sequence[Path], outcomes: Outcomes, work: Path) -> dict[str, Any]:
    """Write the files' cases as a benchmark. Nothing is mined, and no case is left out."""
    items: list[Item] = []
    pairs: list[Pair] = []
    folder, features, headings = files[0].parents[1], [], set[str]()
    for path in files:
        cells = read_cells(path, "case_id", special=ID_COLUMNS + TELLING_COLUMNS)
        headings.update(cells.column_names)
        _check_size(folder, len(items) + len(cells), len(headings))
        # The same case_id may be another patient under another diagnosis.
        stays = [f"{path.parent.name}/{case}" for case in identifiers(cells["case_id"])]
        shown = feature_cells(cells, outcomes)
        features.append(shown.add_column(0, "stay_id", pa.array(stays, pa.string())))
        task_items, task_pairs = _read_task(path, cells, stays)
        items += task_items
        pairs += task_pairs
    if not items:
        raise InputError(f"The case files in {folder} have no rows. Build or export them again.")

    stacked = pa.concat_tables(features, promote_options="default")
    table, columns = typed_features(folder, stacked.drop_columns("stay_id"))
    table = table.add_column(0, "stay_id", stacked["stay_id"])
    labels = {(item.stay_id, item.label) for item in items}
    first: dict[StayId, Values] = {}
    for row in table.to_pylist():
        stay = row["stay_id"]
        if first.setdefault(stay, row) != row or {(stay, True), (stay, False)} <= labels:
            raise InputError(
                f"In {folder}, rows of the case {stay} differ in their values or label. "
                "Give each patient a case_id of their own."
            )
    names = dict.fromkeys(item.diagnosis for item in items)
    write_benchmark(
        work,
        diagnoses=[Diagnosis(*name_of(name), _read_features(folder / name)) for name in names],
        items=items,
        pairs=pairs,
        columns=columns,
        features=pa.Table.from_pylist(list(first.values()), table.schema),
        describe=describe_as_given,
    )
    manifest = find_manifest(folder)
    exported = manifest.details if manifest and manifest.kind == "cases" else {}
    # What was wrong with the original still is, but diagnoses and columns may have gone since.
    judged_again = (UNBALANCED, SHOWS_OUTCOMES)
    inherited = [text for text in exported.get("warnings", ()) if not text.startswith(judged_again)]
    return {
        "labels": "those in the imported case files",
        "origins": exported.get("origins", []),
        "warnings": list(dict.fromkeys([*inherited, *balance_warnings(items), *outcomes.warnings])),
    }


def _check_size(folder: Path, rows: int, columns: int) -> None:
    """Every case gets every file's columns, so small files can add up to a vast table."""
    if rows > _MOST_ROWS or columns > _MOST_COLUMNS or rows * columns > _MOST_CELLS:
        limit = f"{_MOST_ROWS:,} rows, {_MOST_COLUMNS:,} columns and {_MOST_CELLS:,} cells in all"
        raise _too_large(folder, limit)


def _read_task(path: Path, cells: pa.Table, stays: Sequence[str]) -> tuple[list[Item], list[Pair]]:
    diagnosis, task = path.parent.name, _TASK_OF[path.name.lower()]
    truth = "label" if "diseased" not in cells.column_names else "diseased"
    for needed in (truth, *PAIR_COLUMNS[task][:1]):
        if needed not in cells.column_names:
            name = "diseased" if needed == truth else needed
            raise InputError(f"{path} has no column '{name}'. Its header row must name one.")
    told = cells.select([name for name in TELLING_COLUMNS if name in cells.column_names])
    rows = [
        Row(path, line, {name: cell or "" for name, cell in row.items()})
        for line, row in enumerate(told.to_pylist(), start=2)
    ]
    if task == "BA":
        numbered = enumerate(zip(stays, rows, strict=True), start=1)
        return [Item(diagnosis, task, n, stay, row.flag(truth)) for n, (stay, row) in numbered], []

    members: defaultdict[str, list[tuple[str, Row]]] = defaultdict(list)
    for stay, row in zip(stays, rows, strict=True):
        members[row.text("pair_id")].append((stay, row))
    pairs = []
    for number, (pair_id, two) in enumerate(members.items(), start=1):
        two.sort(key=lambda member: not member[1].flag(truth))
        if [row.flag(truth) for _, row in two] != [True, task == "DCT"] or two[0][0] == two[1][0]:
            needs = "a positive and a negative" if task == "DDT" else "two positives"
            raise two[0][1].error(f"the pair {pair_id} is not {needs}. Correct or delete it.")
        pairs.append(Pair(diagnosis, task, number, two[0][0], two[1][0], _distance(two[0][1])))
    return [item for pair in pairs for item in pair.items], pairs


def _distance(row: Row) -> float | None:
    if row.cells.get("similarity") and (similarity := row.number("similarity")) > 0:
        return 1 / similarity - 1
    return row.number("distance") if row.cells.get("distance") else None


def _read_features(folder: Path) -> list[str]:
    if not (folder / FEATURES_FILE).exists():
        return []
    return [row.text("feature") for row in read_table(folder / FEATURES_FILE, ["feature"])]
