"""Appendix B.3: what the stated probabilities are worth, and what moving the threshold does.

Probabilities are read to two decimals. An item without one is wrong at every threshold: it takes
the level below 0 if the patient is sick, and the level above 1 if not.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from icubench.core.stats import Floats, Measure, measure, ratio
from icubench.supmimic.dataset import TASKS, Item
from icubench.supmimic.scoring.metrics import OVERALL, ItemResult, in_task, recalls
from icubench.supmimic.systems import Prediction

_STEPS = 100
_DEFAULT = _STEPS // 2


@dataclass(frozen=True)
class Curves:
    """ROC and PR, as the effect of saying yes from each threshold up. It falls from 1.01 to 0."""

    thresholds: Floats
    sick_recall: Floats
    healthy_recall: Floats
    precision: Floats  # NaN while nobody is called sick
    equal_error_threshold: float  # fitted on all items; the scores use cross-fitted ones


def curves(results: Sequence[ItemResult]) -> Curves | None:
    """None where there is one class."""
    counts = _histogram(results)
    if (level := _equal_error_level(counts)) is None:
        return None
    called = _called_sick(counts)[:, ::-1]
    false_alarms, hits = called / counts.sum(axis=1, keepdims=True)
    thresholds = np.arange(_STEPS + 2)[::-1] / _STEPS
    precision = ratio(called[1], called.sum(axis=0))
    return Curves(thresholds, hits, 1 - false_alarms, precision, level / _STEPS)


def confidence_measures(results: Sequence[ItemResult]) -> list[Measure]:
    measures = []
    for task in (OVERALL, *TASKS):
        by_level = _count_levels(in_task(results, task))
        measures += [
            Measure(task, "roc_auc", roc_auc, *by_level),
            Measure(task, "average_precision", _average_precision, *by_level),
        ]
    at_half = [(result.item, is_right_at(result)) for result in results]
    return [
        *measures,
        *recalls(OVERALL, at_half, "_at_half"),
        *recalls(OVERALL, _at_equal_error(results), "_at_eer"),
        _confidence_gap(results),
    ]


def level_of(prediction: Prediction, is_sick: bool) -> int:
    if prediction.probability is None:
        return -1 if is_sick else _STEPS + 1
    return round(prediction.probability * _STEPS)


def _level(result: ItemResult) -> int:
    return level_of(result.prediction, result.item.label)


def is_right_at(result: ItemResult, threshold: int = _DEFAULT) -> bool:
    return (_level(result) >= threshold) == result.item.label


def _histogram(results: Sequence[ItemResult]) -> Floats:
    """Counts by label (healthy, sick) and level (-1 to 101)."""
    counts = np.zeros((2, _STEPS + 3))
    for result in results:
        counts[int(result.item.label), _level(result) + 1] += 1
    return counts


def _called_sick(counts: Floats) -> Floats:
    """For each label, the items at or above each threshold from level 0 to 101."""
    return counts[:, ::-1].cumsum(axis=1)[:, ::-1][:, 1:]


def _equal_error_level(counts: Floats) -> int | None:
    """The threshold at which the two recalls are closest; among equals, the nearest to 0.5."""
    if not counts.sum(axis=1).all():
        return None
    false_alarms, hits = _called_sick(counts) / counts.sum(axis=1, keepdims=True)
    gaps = abs(hits - (1 - false_alarms)).round(12)
    best = np.flatnonzero(gaps == gaps.min())
    return int(best[abs(best - _DEFAULT).argmin()])


def _at_equal_error(results: Sequence[ItemResult]) -> list[tuple[Item, bool]]:
    """Judge each diagnosis at the threshold that was fitted on all the others."""
    by_diagnosis: defaultdict[str, list[ItemResult]] = defaultdict(list)
    for result in results:
        by_diagnosis[result.item.diagnosis].append(result)
    everything, marks = _histogram(results), []
    for held_out in by_diagnosis.values():
        if (level := _equal_error_level(everything - _histogram(held_out))) is None:
            return []
        marks += [(result.item, is_right_at(result, level)) for result in held_out]
    return marks


def _count_levels(results: Sequence[ItemResult]) -> tuple[list[str], list[str], Floats]:
    """Each item's answers by level, highest first: the healthy's columns, then the sick's."""
    row_of = {item: row for row, item in enumerate(dict.fromkeys(r.item for r in results))}
    levels = [_level(result) for result in results]
    column_of = {level: column for column, level in enumerate(sorted(set(levels), reverse=True))}
    counts = np.zeros((len(row_of), 2 * len(column_of)))
    for (item, _), level in zip(results, levels, strict=True):
        counts[row_of[item], item.label * len(column_of) + column_of[level]] += 1
    return [item.id for item in row_of], [item.diagnosis for item in row_of], counts


def roc_auc(totals: Floats, weights: Floats) -> Floats:
    healthy, sick = np.hsplit(weights @ totals, 2)
    outranked = healthy * (sick.cumsum(axis=1) - sick / 2)
    return ratio(outranked.sum(axis=1), healthy.sum(axis=1) * sick.sum(axis=1))


def _average_precision(totals: Floats, weights: Floats) -> Floats:
    healthy, sick = np.hsplit(weights @ totals, 2)
    precision = ratio(sick.cumsum(axis=1), (sick + healthy).cumsum(axis=1))
    return ratio(np.nansum(sick * precision, axis=1), sick.sum(axis=1) * healthy.any(axis=1))


def _confidence_gap(results: Sequence[ItemResult]) -> Measure:
    """Mean confidence in the verdict when it is no, minus that when it is yes."""

    def counts(prediction: Prediction) -> tuple[float, ...]:
        if (probability := prediction.probability) is None:
            return 0, 0, 0, 0
        return (0, 0, probability, 1) if prediction.verdict else (1 - probability, 1, 0, 0)

    def gap(totals: Floats, weights: Floats) -> Floats:
        in_no, noes, in_yes, yeses = (weights @ totals).T
        return ratio(in_no, noes) - ratio(in_yes, yeses)

    rows = ((item.id, item.diagnosis, counts(prediction)) for item, prediction in results)
    return measure(OVERALL, "confidence_gap", gap, rows, higher_is_better=False, bounds=(-1, 1))
