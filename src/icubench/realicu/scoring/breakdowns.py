"""Scores over parts of the windows: by hours since admission, disease, sex, age and hospital."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from icubench.core.stats import Estimate, Measure, estimate
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.layout import EVENTS
from icubench.realicu.dataset.parquet_rows import read_rows
from icubench.realicu.names import patient_of
from icubench.realicu.scoring.metrics import DETERIORATION_METRICS, PAPER_METRICS
from icubench.realicu.scoring.results import WindowResult
from icubench.report.hospitals import hospital_groups
from icubench.report.sharing import Sharing

HOUR_EDGES = (0, 12, 24, 48, 96, 168, 336, 672)
"""They widen, as stays that last for weeks are few."""
HOUR_KEYS = {
    **{f"{low}–{high} h": f"{low}-{high}" for low, high in pairwise(HOUR_EDGES)},
    f"from {HOUR_EDGES[-1]} h": f"{HOUR_EDGES[-1]}+",
}
"""Each band's name, and how `--json` spells it."""
TITLES = {
    "hours": "hours since admission",
    "disease_group": "disease group",
    "sex": "sex",
    "age": "age",
    "hospital": "hospital",
}
_AGE_EDGES = (45, 65, 80)
_AGE_BANDS = ("under 45", "45-64", "65-79", "80+")
_SEXES = {"F": "Female", "M": "Male"}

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


def by_sex(results: Iterable[WindowResult], benchmark: RealIcuDataset) -> Groups:
    return _by_trait(results, stated_sexes(benchmark), [*_SEXES.values(), "Sex not stated"])


def by_age(results: Iterable[WindowResult], benchmark: RealIcuDataset) -> Groups:
    ages = {stay.name: stay.age for stay in benchmark.stays if stay.age is not None}
    bands = {stay: _AGE_BANDS[bisect_right(_AGE_EDGES, age)] for stay, age in ages.items()}
    return _by_trait(results, bands, [*_AGE_BANDS, "Age not stated"])


def by_hospital(results: Iterable[WindowResult], benchmark: RealIcuDataset) -> Groups:
    hospitals = {stay.name: stay.hospital for stay in benchmark.stays}
    items = ((w.span.name, patient_of(w.span.stay), hospitals[w.span.stay]) for w in results)
    return hospital_groups(items, Sharing(benchmark.access, with_cases=False))


def stated_sexes(benchmark: RealIcuDataset) -> Mapping[str, str]:
    """By stay, for those whose record says."""
    return _sexes_in(benchmark.file(EVENTS), benchmark.fingerprint)


@lru_cache(maxsize=1)  # a report asks three times, and the file has millions of rows
def _sexes_in(events: Path, _fingerprint: str) -> Mapping[str, str]:
    columns = dict.fromkeys(("stay_id", "code", "code_specifics"), pa.string())
    rows = read_rows(events, columns, may_be_empty=columns, where=("code", ["META_GENDER"]))
    codes = {row["stay_id"]: row["code_specifics"] for row in rows}
    return {stay: _SEXES[code] for stay, code in codes.items() if code in _SEXES}


def _by_trait(
    results: Iterable[WindowResult], of_stay: Mapping[str, str], in_order: Sequence[str]
) -> Groups:
    """The last group takes the stays without the trait. Empty if that is all of them."""
    groups: dict[str, list[str]] = {name: [] for name in in_order}
    for window in results:
        groups[of_stay.get(window.span.stay, in_order[-1])].append(window.span.name)
    return {name: windows for name, windows in groups.items() if windows and of_stay}


def groupings(results: Sequence[WindowResult], benchmark: RealIcuDataset) -> dict[str, Groups]:
    """By the keys of `TITLES`, without those that the benchmark says nothing of."""
    found = {
        "hours": by_hours(results),
        "disease_group": by_disease(results),
        "sex": by_sex(results, benchmark),
        "age": by_age(results, benchmark),
        "hospital": by_hospital(results, benchmark),
    }
    return {by: groups for by, groups in found.items() if groups}


def break_down(measures: Mapping[str, Sequence[Measure]], groups: Groups) -> list[GroupScore]:
    """The paper's seven metrics, and the two of deterioration, for every group and system."""
    return [
        GroupScore(group, system, scored.task, scored.metric, estimate(scored.only(windows)))
        for group, windows in groups.items()
        for system, of_system in measures.items()
        for scored in of_system
        if (scored.task, scored.metric) in (*PAPER_METRICS, *DETERIORATION_METRICS)
    ]
