"""Figure 2: from a cohort to a benchmark folder, saying what was left out and what to distrust."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from icubench.core.manifest import Manifest, Plan
from icubench.core.progress import progress
from icubench.core.stage import build_stage
from icubench.supmimic.benchmark import TASKS, StayId, write_benchmark
from icubench.supmimic.building.case_files import import_cases, write_csv
from icubench.supmimic.building.cohort import Candidate, Cohort, imputed
from icubench.supmimic.building.construction import Constructed, Constructor
from icubench.supmimic.building.selection import Removal, select
from icubench.supmimic.building.settings import Settings
from icubench.supmimic.building.sources import Source

REMOVED = "removed.csv"

_DETERMINING_AUC = 0.95
_MOST_THREADS = 8
_MOST_NAMED = 5

_Spread = Callable[[Constructor, Sequence[Candidate]], list[Constructed]]


def build_benchmark(
    source: Source,
    settings: Settings,
    out: Path,
    *,
    ray: str | None = None,
    allow_remote: str | None = None,
) -> Manifest:
    """With `ray`, diagnoses are spread over that cluster, which changes nothing in the result."""
    spread: _Spread = _on_threads
    if ray:
        from icubench.models.policy import Policy
        from icubench.runs import cluster

        Policy(source.access, allow_remote).check(ray)  # before the features take their time
        spread = partial(
            cluster.spread, address=ray, access=source.access, allow_remote=allow_remote
        )

    def write(work: Path) -> dict[str, Any]:
        if not callable(source.cohort):
            return import_cases(source.cohort, work)
        # A sweep over K builds from the same places again.
        places = {"source": source.folder, "diagnoses_file": source.diagnoses}
        details = _mine(source.cohort(), settings, spread, work)
        return details | {name: path and str(path.resolve()) for name, path in places.items()}

    mined = callable(source.cohort)
    plan = Plan(
        kind="supmimic",
        access=source.access,
        input_fingerprint=source.fingerprint,
        settings=settings.model_dump(exclude={"seed"}) if mined else {},
        seed=settings.seed if mined else None,
    )
    return build_stage(out, plan, write)


def _mine(cohort: Cohort, settings: Settings, spread: _Spread, work: Path) -> dict[str, Any]:
    stays = cohort.features["stay_id"].to_pylist()
    selection = select(cohort.candidates, len(stays), settings)
    built = spread(Constructor(imputed(cohort), cohort.columns, stays, settings), selection.kept)
    write_benchmark(
        work,
        diagnoses=[each.diagnosis for each in built],
        items=[item for each in built for item in each.items],
        pairs=[pair for each in built for pair in each.pairs],
        columns=cohort.columns,
        features=cohort.features,
        describe=cohort.describe,
    )
    write_csv(work / REMOVED, Removal._fields, selection.removed)
    reasons = Counter(removal.reason for removal in selection.removed)
    shortfalls = _shortfalls(built, settings)
    determining = {
        each.diagnosis.title: {"feature": each.best_feature, "auc": round(each.best_auc, 3)}
        for each in built
        if each.best_auc >= _DETERMINING_AUC
    }
    return {
        "labels": cohort.labels,
        "counts": {**cohort.counts, **{f"diagnoses {why}": n for why, n in reasons.items()}},
        "adapted": selection.adapted,
        "shortfalls": shortfalls,
        "determining_features": determining,
        "warnings": [
            *cohort.warnings,
            *selection.adapted,
            *_warnings(built, shortfalls, determining),
            *_alike_by_imputation(built, cohort, stays),
        ],
    }


def _on_threads(constructor: Constructor, candidates: Sequence[Candidate]) -> list[Constructed]:
    """Threads share the one matrix; LightGBM, NumPy and SciPy work outside Python's lock."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    built = []
    try:
        with progress("Mining pairs", len(candidates)) as advance:
            for each in pool.map(constructor, candidates):
                built.append(each)
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return built


def _shortfalls(built: Sequence[Constructed], settings: Settings) -> dict[str, dict[str, int]]:
    """By task and diagnosis, the BA items or pairs found where there are fewer than asked for."""
    shortfalls: dict[str, dict[str, int]] = {}
    for task in TASKS:
        for each in built:
            found = len({item.number for item in each.items if item.task == task})
            if found < (settings.ba_items if task == "BA" else settings.pairs):
                shortfalls.setdefault(task, {})[each.diagnosis.diagnosis] = found
    return shortfalls


def _warnings(
    built: Sequence[Constructed],
    shortfalls: dict[str, dict[str, int]],
    determining: dict[str, dict[str, Any]],
) -> Iterator[str]:
    def some(names: Sequence[str]) -> str:
        more = "; the manifest lists all" if len(names) > _MOST_NAMED else ""
        return f"{len(names)} of {len(built)} diagnoses ({'; '.join(names[:_MOST_NAMED])}{more})"

    for task, short in shortfalls.items():
        counts = [f"{diagnosis} has {found}" for diagnosis, found in short.items()]
        what = "patients" if task == "BA" else "eligible pairs"
        yield f"{task} has too few {what} for {some(counts)}. Nothing was padded."
    if determining:
        features = [f"{it['feature']} for {t}, AUC {it['auc']}" for t, it in determining.items()]
        yield f"One feature all but determines the label of {some(features)}."
    if cross_fitted := sum(each.cross_fitted for each in built):
        yield (
            f"For {cross_fitted} of {len(built)} diagnoses, too few patients are left outside the "
            "items, so `forest` also learns from other items, though never the one it answers."
        )


def _alike_by_imputation(
    built: Sequence[Constructed], cohort: Cohort, stays: Sequence[StayId]
) -> Iterator[str]:
    """Two patients who both lack a value get the same one, and so look alike."""
    row_of = {stay: row for row, stay in enumerate(stays)}
    hollow = []
    for each in built:
        columns = cohort.features.select(each.diagnosis.features).columns
        for pair in each.pairs:
            if pair.task == "DDT":
                a, b = row_of[pair.stay_a], row_of[pair.stay_b]
                measured = sum(column[a].is_valid and column[b].is_valid for column in columns)
                hollow.append(measured < len(columns) / 2)
    if any(hollow):
        yield (
            f"In {sum(hollow):,} of {len(hollow):,} DDT pairs, fewer than half of the features "
            "compared were measured in both patients, who look alike partly by imputation."
        )
