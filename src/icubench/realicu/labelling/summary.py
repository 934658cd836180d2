"""What `icubench realicu label` says of the label set that it made."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from icubench.core.result import Result, Table
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_sets import LabelSet
from icubench.realicu.labelling.trajectories import status_by_outcome
from icubench.report.blocks import counted


def describe_labels(benchmark: RealIcuDataset, labels: LabelSet, making: Result) -> Result:
    found = labels.manifest.details if labels.manifest else {}
    statuses = Counter(window.status or "not_labelled" for window in labels.windows.values())
    points = status_by_outcome(benchmark, labels)
    last_fifth = Table(
        "Mean status in the last fifth of the stay (-1 deteriorating, 1 improving)",
        ("outcome", "status", "low", "high", "stays"),
        [
            ("died" if p.died else "survived", s.value, s.low, s.high, s.clusters)
            for p, s in ((point, point.status) for point in points if point.end == 1)
        ],
    )
    tables = [Table("Status", ("status", "windows"), statuses.most_common()), last_fifth]
    return Result(
        {
            **making.data,
            **found,
            "name": labels.name,
            "label_set": str(benchmark.folder / labels.name),
            "maker": {"kind": labels.maker.kind, "name": labels.maker.name},
            "status_counts": dict(statuses),
            "status_by_outcome": [
                {"died": p.died, "start": p.start, "end": p.end, **asdict(p.status)} for p in points
            ],
        },
        f"Label set '{labels.name}': {counted(found['windows'], 'windows')} of "
        f"{counted(found['stays'], 'stays')}, {labels.maker.description}.",
        [table for table in (*tables, *making.tables) if table.rows],
        [*dict.fromkeys([*benchmark.access.notices, *making.notes, *_oracle_notes(found)])],
    )


def _oracle_notes(found: Mapping[str, Any]) -> Iterator[str]:
    for outcome, count in found.get("unlabelled", {}).items():
        yield f"{count} windows have no label: the model's answer ended as {outcome}."
    if count := found.get("refitted"):
        yield (
            f"{count} windows were labelled from a shorter prompt, since the server refused the "
            "first size. Give the model's true --context-tokens to spare those requests."
        )
    if count := found.get("outlined"):
        yield (
            f"For {count} windows the stay did not fit the context. The Oracle saw all of it in "
            "outline, and the time around the window in full."
        )
    for title, count in found.get("shortened", {}).items():
        yield f"For {count} windows the section '{title}' was shortened to fit, and says so."
    if count := found.get("invented_citations"):
        yield f"{count} cited ids were never shown, or named no action to grade, and were dropped."
    if count := found.get("ungraded_actions"):
        yield f"The Oracle left {count} recorded actions ungraded."
