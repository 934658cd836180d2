"""Appendix B.1 and Table 2: how K, the number of features that pairs are mined on, matters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, variance
from typing import NamedTuple

from icubench.core.result import Table
from icubench.core.stats import estimate
from icubench.supmimic.building.settings import MOST_TOP_FEATURES
from icubench.supmimic.dataset import SupMimicDataset
from icubench.supmimic.scoring import Scores
from icubench.supmimic.scoring.metrics import OVERALL


class SweepRow(NamedTuple):
    top_features: int  # K
    system: str
    features_used: int  # among the top K of any diagnosis
    utilisation: float  # their share of all features
    accuracy: float | None  # over all items
    low: float | None
    high: float | None
    variance: float | None  # of accuracy between diagnoses
    sd: float | None


def build_for_each(
    benchmark: SupMimicDataset, sizes: Iterable[int], out: Path
) -> Iterator[tuple[int, SupMimicDataset]]:
    """Build the benchmark again with each K. A K above the number of features means all."""
    from icubench.supmimic.building.build import build_benchmark  # a report needs only the table
    from icubench.supmimic.building.sources import source_of

    source = source_of(benchmark)
    for k in sorted({min(size, len(benchmark.columns), MOST_TOP_FEATURES) for size in sizes}):
        variant = replace(source, settings=source.settings.model_copy(update={"top_features": k}))
        yield k, build_benchmark(variant, out / f"k{k:02}" / "benchmark")


def sweep_rows(scores: Scores) -> list[SweepRow]:
    """A row for each system of one K's run."""
    benchmark = scores.benchmark
    used = {name for diagnosis in benchmark.diagnoses.values() for name in diagnosis.features}
    k = max(len(diagnosis.features) for diagnosis in benchmark.diagnoses.values())
    rows = []
    for system, measures in scores.measures.items():
        overall = estimate(next(m for m in measures if (m.task, m.metric) == (OVERALL, "accuracy")))
        marks: defaultdict[str, list[bool]] = defaultdict(list)
        for result in scores.results[system]:
            marks[result.item.diagnosis].append(result.correct)
        spread = variance(map(fmean, marks.values())) if len(marks) > 1 else None
        rows.append(
            SweepRow(
                top_features=k,
                system=system,
                features_used=len(used),
                utilisation=len(used) / len(benchmark.columns),
                accuracy=overall.value,
                low=overall.low,
                high=overall.high,
                variance=spread,
                sd=spread and spread**0.5,
            )
        )
    return rows


def sweep_table(rows: Sequence[SweepRow]) -> Table:
    return Table("Accuracy by the number of features K", SweepRow._fields, rows)
