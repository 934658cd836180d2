"""Scores over parts of the windows: by hours since admission and by disease group."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from icubench.core.stats import Estimate, Measure, estimate
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.scoring.metrics import PAPER_METRICS
from icubench.realicu.scoring.results import WindowResult

HOUR_EDGES = (0, 12, 24, 48, 96, 168, 336, 672)
"""They widen, as stays that last for weeks are few."""
HOUR_KEYS = {
    **{f"{low}–{high} h": f"{low}-{high}" for low, high in pairwise(HOUR_EDGES)},
    f"from {HOUR_EDGES[-1]} h": f"{HOUR_EDGES[-1]}+",
}
"""Each band's name, and how `--json` spells it."""
TITLES = {"hours": "hours since admission", "disease_group": "disease group"}

Groups = Mapping[str, Sequence[str]]
"""Windows (`Span.name`) by the group they fall in."""


class GroupScore(NamedTuple):
    group: str
    system: str
    task: str
    metric: str
    estimate: Estimate


def by_hours(results: Iterable[WindowResult]) -> Groups:
    names = list(HOUR_KEYS)
    groups: dict[str, list[str]] = {name: [] for name in names}
    for window in results:
        groups[names[bisect_right(HOUR_EDGES, window.hour) - 1]].append(window.span.name)
    return {name: windows for name, windows in groups.items() if windows}


def by_disease(results: Iterable[WindowResult]) -> Groups:
    """The group with most stays first; empty if the benchmark names no group at all."""
    groups: dict[str | None, list[Span]] = defaultdict(list)
    for window in results:
        groups[window.disease_group].append(window.span)
    if not any(groups):
        return {}
    in_order = sorted(groups, key=lambda group: -len({span.stay for span in groups[group]}))
    return {group or "Unknown": [span.name for span in groups[group]] for group in in_order}


def break_down(measures: Mapping[str, Sequence[Measure]], groups: Groups) -> list[GroupScore]:
    """The paper's seven metrics for every group and system."""
    return [
        GroupScore(group, system, scored.task, scored.metric, estimate(scored.only(windows)))
        for group, windows in groups.items()
        for system, of_system in measures.items()
        for scored in of_system
        if (scored.task, scored.metric) in PAPER_METRICS
    ]
