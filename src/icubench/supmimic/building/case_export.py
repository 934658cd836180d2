"""Writing a benchmark as the authors' case files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from icubench.core.manifest import Manifest, Plan
from icubench.core.result import Cell, Table
from icubench.core.stage import build_stage
from icubench.report.export import csv_text
from icubench.supmimic.building.case_files import (
    FEATURES_FILE,
    PAIR_COLUMNS,
    TASK_FILES,
    case_files,
    cases_fingerprint,
)
from icubench.supmimic.dataset import TASKS, Item, StayId, SupMimicDataset, Task


def export_cases(benchmark: SupMimicDataset, out: Path) -> Manifest:
    source = benchmark.manifest
    plan = Plan(kind="cases", access=source.access, input_fingerprint=source.fingerprint)
    return build_stage(out, plan, lambda work: _write_cases(benchmark, work))


def _write_cases(benchmark: SupMimicDataset, work: Path) -> dict[str, Any]:
    values = benchmark.values({item.stay_id for item in benchmark.items})
    distances = {pair.items[0].unit: pair.distance for pair in benchmark.pairs}
    grouped: defaultdict[tuple[str, Task], list[Item]] = defaultdict(list)
    # Numbered in order of appearance, a case_id cannot be traced back to a stay_id.
    case_of: dict[tuple[str, StayId], str] = {}
    for item in benchmark.items:
        grouped[item.diagnosis, item.task].append(item)
        case_of.setdefault((item.diagnosis, item.stay_id), f"case_{len(case_of) + 1:06}")

    def rows(items: Sequence[Item]) -> Iterator[list[Cell]]:
        for item in items:
            row = [case_of[item.diagnosis, item.stay_id], *values[item.stay_id].values()]
            yield [*row, int(item.label), *_pair_cells(item, distances.get(item.unit)), item.task]

    listing: list[list[Cell]] = []
    for name, diagnosis in benchmark.diagnoses.items():
        folder = work / _folder_name(diagnosis.title)
        if folder.exists():
            folder = work / f"{folder.name} ({len(listing) + 1})"
        folder.mkdir()
        for task in TASKS:
            header = ["case_id", *benchmark.columns, "diseased", *PAIR_COLUMNS[task], "task"]
            write_csv(folder / TASK_FILES[task], header, rows(grouped[name, task]))
        write_csv(folder / FEATURES_FILE, ["feature"], ([column] for column in diagnosis.features))
        listing.append([folder.name, "ok", *(len(grouped[name, task]) for task in TASKS)])
    header = ["disease", "status", "ba_rows", "ddt_rows", "dct_rows"]
    write_csv(work / "build_manifest.csv", header, listing)
    return {
        "case_files": cases_fingerprint(case_files(work), work),
        "origins": benchmark.origins,
        "warnings": benchmark.manifest.details["warnings"],
    }


def _pair_cells(item: Item, distance: float | None) -> list[Cell]:
    if item.task == "BA":
        return []
    if distance is not None:
        distance = round(1 / (1 + distance) if item.task == "DDT" else distance, 6)
    return [f"{item.task}_{item.number:03}", distance]


def _folder_name(title: str) -> str:
    """The authors' tools show a model the folder's name, so it stays near the title."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]', "-", title)[:200].strip(" .") or "diagnosis"


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    path.write_text(csv_text(Table("", header, list(rows))), encoding="utf-8", newline="")
