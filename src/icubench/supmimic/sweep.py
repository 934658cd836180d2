"""Appendix B.1 and Table 2: how K, the number of features that pairs are mined on, matters."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, variance
from typing import NamedTuple

from icubench.core.errors import InputError
from icubench.core.result import Table
from icubench.core.stats import estimate
from icubench.supmimic.benchmark import Benchmark
from icubench.supmimic.building.settings import checked_settings
from icubench.supmimic.scoring import Scores
from icubench.supmimic.scoring.metrics import OVERALL


class SweepRow(NamedTuple):
    k: int
    system: str
    features_used: int  # among the top K of any diagnosis
    utilisation: float  # their share of all features
    accuracy: float | None  # over all items
    low: float | None
    high: float | None
    variance: float | None  # of accuracy between diagnoses
    sd: float | None


def build_for_each(benchmark: Benchmark, sizes: Sequence[int], out: Path) -> Iterator[Path]:
    """Build the benchmark again with each K, and yield the folder that holds it as `benchmark`."""
    from icubench.supmimic.building.build import build_benchmark  # a report needs only the table
    from icubench.supmimic.building.sources import open_source

    manifest = benchmark.manifest
    if "source" not in manifest.details:
        raise InputError(
            f"{benchmark.folder} was imported from case files, whose pairs cannot be mined again. "
            "Give a benchmark that was built from a store or a table."
        )
    asked = [{**manifest.settings, "seed": manifest.seed, "top_features": k} for k in sizes]
    variants = [checked_settings(**settings) for settings in asked]
    listing = manifest.details["diagnoses_file"]
    source = open_source(Path(manifest.details["source"]), listing and Path(listing), variants[0])
    if source.fingerprint != manifest.input_fingerprint:
        raise InputError(
            f"{source.folder} or the list of diagnoses has changed since {benchmark.folder} was "
            "built. Build the benchmark again, and sweep that."
        )
    for settings in variants:
        folder = out / f"k{settings.top_features:02}"
        build_benchmark(source, settings, folder / "benchmark")
        yield folder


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
                k=k,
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
