"""What to distrust in a mined benchmark. Every score made on it repeats these warnings."""

from collections.abc import Iterator, Sequence
from typing import Any

from icubench.supmimic.building.balance import balance_warnings
from icubench.supmimic.building.cohort import Cohort
from icubench.supmimic.building.construction import Constructed
from icubench.supmimic.building.settings import Settings
from icubench.supmimic.dataset import TASKS, Task

_DETERMINING_AUC = 0.95
_MOST_NAMED = 3


def shortfalls(built: Sequence[Constructed], settings: Settings) -> dict[Task, dict[str, int]]:
    """By task and diagnosis, the BA items or pairs found where there are fewer than asked for."""
    short: dict[Task, dict[str, int]] = {}
    for task in TASKS:
        for part in built:
            found = len({item.number for item in part.items if item.task == task})
            if found < (settings.ba_items if task == "BA" else settings.pairs):
                short.setdefault(task, {})[part.diagnosis.diagnosis] = found
    return short


def determining_features(built: Sequence[Constructed]) -> dict[str, dict[str, Any]]:
    """By diagnosis, a feature that alone all but gives the answer."""
    return {
        part.diagnosis.diagnosis: {"feature": part.best_feature, "auc": round(part.best_auc, 3)}
        for part in built
        if part.best_auc >= _DETERMINING_AUC
    }


def warnings(built: Sequence[Constructed], cohort: Cohort, settings: Settings) -> Iterator[str]:
    title = {part.diagnosis.diagnosis: part.diagnosis.title for part in built}

    def some(names: Sequence[str]) -> str:
        more = "; the manifest lists all" if len(names) > _MOST_NAMED else ""
        return f"{len(names)} of {len(built)} diagnoses ({'; '.join(names[:_MOST_NAMED])}{more})"

    yield from balance_warnings(item for part in built for item in part.items)
    for task, short in shortfalls(built, settings).items():
        counts = [f"{title[name]}: {found}" for name, found in short.items()]
        what = "patients" if task == "BA" else "eligible pairs"
        yield f"{task} has too few {what} for {some(counts)}. Nothing was padded."
    if features := [
        f"{best['feature']} for {title[name]}, AUC {best['auc']}"
        for name, best in determining_features(built).items()
    ]:
        yield f"One feature all but determines the label of {some(features)}."
    hollow = list(_alike_by_imputation(built, cohort))
    if any(hollow):
        yield (
            f"In {sum(hollow):,} of {len(hollow):,} DDT pairs, fewer than half of the features "
            "compared were measured in both patients, who look alike partly by imputation."
        )


def forest_warnings(built: Sequence[Constructed]) -> Iterator[str]:
    if cross_fitted := sum(part.cross_fitted for part in built):
        yield (
            f"For {cross_fitted} of {len(built)} diagnoses, too few patients are left outside the "
            "items, so `forest` also learns from other items, though never the one it answers."
        )


def _alike_by_imputation(built: Sequence[Constructed], cohort: Cohort) -> Iterator[bool]:
    """Whether each DDT pair was compared mostly on gaps, which imputation fills alike."""
    row_of = {stay: row for row, stay in enumerate(cohort.features["stay_id"].to_pylist())}
    for part in built:
        columns = cohort.features.select(part.diagnosis.features).columns
        for pair in part.pairs:
            if pair.task == "DDT":
                a, b = row_of[pair.stay_a], row_of[pair.stay_b]
                measured = sum(column[a].is_valid and column[b].is_valid for column in columns)
                yield measured < len(columns) / 2
