"""Figure 2: from a cohort to a benchmark folder."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from icubench.core.errors import InputError, as_flag
from icubench.core.progress import progress
from icubench.core.stage import build_stage
from icubench.supmimic.building import weaknesses
from icubench.supmimic.building.case_export import write_csv
from icubench.supmimic.building.case_files import import_cases
from icubench.supmimic.building.cohort import Candidate, Cohort, imputed
from icubench.supmimic.building.construction import Constructed, Constructor
from icubench.supmimic.building.mining import Hospitals
from icubench.supmimic.building.selection import Removal, select
from icubench.supmimic.building.sources import Cases, Patients
from icubench.supmimic.dataset import SupMimicDataset, write_benchmark

_MOST_THREADS = 8

_Spread = Callable[[Constructor, Sequence[Candidate]], list[Constructed]]


def build_benchmark(
    source: Patients | Cases, out: Path, *, ray: str | None = None, allow_remote: str | None = None
) -> SupMimicDataset:
    """With `ray`, diagnoses are spread over that cluster, which changes nothing in the result."""
    if isinstance(source, Cases):
        if ray:
            raise InputError("Case files are imported, and nothing is mined. Leave out --ray.")
        write = partial(import_cases, source.files, source.outcomes)
        return SupMimicDataset(out, build_stage(out, source.plan, write))

    spread: _Spread = _on_threads
    if ray:
        from icubench.models.policy import Policy
        from icubench.runs import cluster

        Policy(source.access, allow_remote).check(ray)  # before the features take their time
        spread = partial(
            cluster.spread, address=ray, access=source.access, allow_remote=allow_remote
        )
    manifest = build_stage(
        out, source.plan, lambda work: _mine(source, spread, work) | source.places(out)
    )
    return SupMimicDataset(out, manifest)


def _mine(source: Patients, spread: _Spread, work: Path) -> dict[str, Any]:
    """Write the tables, and return what was left out and what to distrust."""
    cohort, settings = source.cohort(), source.settings
    stays = cohort.features["stay_id"].to_pylist()
    selection = select(cohort.candidates, len(stays), settings, cohort.too_mixed)
    constructor = Constructor(imputed(cohort), cohort.columns, stays, settings, _hospitals(cohort))
    built = spread(constructor, selection.kept)
    write_benchmark(
        work,
        diagnoses=[part.diagnosis for part in built],
        items=[item for part in built for item in part.items],
        pairs=[pair for part in built for pair in part.pairs],
        columns=cohort.columns,
        features=cohort.features,
        describe=cohort.describe,
        hospitals=cohort.hospitals,
    )
    write_csv(work / "removed.csv", Removal._fields, selection.removed)
    adaptations = [
        f"Adapted to {len(stays):,} patients: {as_flag(name)} is {now:g}, "
        f"not {getattr(settings, name):g}."
        for name, now in selection.adapted.items()
    ]
    return {
        "labels": cohort.labels,
        "origins": cohort.origins,
        "counts": {**cohort.counts, **selection.counts},
        "adapted": selection.adapted,
        "shortfalls": weaknesses.shortfalls(built, settings),
        "determining_features": weaknesses.determining_features(built),
        "warnings": [*cohort.warnings, *adaptations, *weaknesses.warnings(built, cohort, settings)],
        "forest_warnings": list(weaknesses.forest_warnings(built)),
    }


def _hospitals(cohort: Cohort) -> Hospitals | None:
    """None unless there are several."""
    names = [cohort.hospitals.get(stay, "") for stay in cohort.features["stay_id"].to_pylist()]
    return np.unique(names, return_inverse=True)[1] if len(set(names)) > 1 else None


def _on_threads(constructor: Constructor, candidates: Sequence[Candidate]) -> list[Constructed]:
    """Threads share the one matrix; LightGBM, NumPy and SciPy work outside Python's lock."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    built = []
    try:
        with progress("Mining pairs", len(candidates)) as advance:
            for constructed in pool.map(constructor, candidates):
                built.append(constructed)
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return built
