"""Section 4.1: accuracy, the two recalls, and Equations 6 to 9.

Counts are pooled over repeated runs, and a diagnosis is a cluster. An item without a verdict is
wrong.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from icubench.core.stats import Floats, Formula, Measure, measure, pooled_ratio, ratio
from icubench.supmimic.dataset import TASKS, Item, Task
from icubench.supmimic.systems import Prediction

OVERALL = "overall"


class ItemResult(NamedTuple):
    """One item in one of the repeated runs."""

    item: Item
    prediction: Prediction

    @property
    def correct(self) -> bool:
        return self.prediction.verdict == self.item.label


class Unit(NamedTuple):
    """A BA item or a pair, counted over all runs."""

    name: str
    diagnosis: str
    task: Task
    right: int  # answers
    answers: int
    wholly_right: int  # runs in which every answer was right
    runs: int


def adr(ba: Floats, ddt: Floats, dct: Floats) -> Floats:
    """Equation 6, given BA's accuracy and the two PDRAs."""
    return (ba + ddt + dct) / 3


def srs(ba: Floats, ddt: Floats, dct: Floats) -> Floats:
    """Equation 9, given BA's accuracy and the two PDRAs."""
    return ba * np.sqrt(ddt * dct)


def verdict_measures(results: Sequence[ItemResult]) -> list[Measure]:
    """Every score that depends on the verdicts alone."""
    units = count_units(results)

    def combined(task: str, metric: str, how: Callable[..., Floats], *, pairs: bool) -> Measure:
        used = TASKS if task == OVERALL else ("BA", task)
        rows = (
            (unit.name, unit.diagnosis, _under_its_task(unit, used, pairs))
            for unit in units
            if unit.task in used
        )
        is_score = task == OVERALL  # else it is a degradation
        bounds = (0 if is_score else -1, 1)
        return measure(task, metric, of_shares(how), rows, higher_is_better=is_score, bounds=bounds)

    measures = [
        combined(OVERALL, "srs", srs, pairs=True),
        combined(OVERALL, "adr", adr, pairs=True),
        # The paper's Table 1 puts the accuracies where its equations have the PDRAs.
        combined(OVERALL, "srs_from_accuracy", srs, pairs=False),
        combined(OVERALL, "adr_from_accuracy", adr, pairs=False),
    ]
    for task in (OVERALL, *TASKS):
        within = in_task(results, task)
        measures.append(share(task, "accuracy", ((r.item, r.correct) for r in within)))
        measures += recalls(task, [(r.item, r.correct) for r in within])
        if task in ("DDT", "DCT"):
            rows = (
                (u.name, u.diagnosis, (u.wholly_right, u.runs)) for u in units if u.task == task
            )
            measures.append(measure(task, "pdra", pooled_ratio, rows))  # Equations 7 and 8
            measures.append(combined(task, "degradation", np.subtract, pairs=False))
    return measures


def in_task(results: Sequence[ItemResult], task: str) -> list[ItemResult]:
    return [result for result in results if task in (OVERALL, result.item.task)]


def recalls(task: str, marks: Sequence[tuple[Item, bool]], suffix: str = "") -> list[Measure]:
    """Sick and healthy recall from (item, answered correctly), and overall the share missed."""
    sick = [mark for mark in marks if mark[0].label]
    healthy = [mark for mark in marks if not mark[0].label]
    measures = [
        share(task, f"sick_recall{suffix}", sick),
        share(task, f"healthy_recall{suffix}", healthy),
    ]
    if task == OVERALL:
        missed = ((item, not correct) for item, correct in sick)
        measures.append(share(task, f"missed_diagnosis_rate{suffix}", missed, good=False))
    return measures


def share(
    task: str, metric: str, marks: Iterable[tuple[Item, bool]], *, good: bool = True
) -> Measure:
    """The share of true marks. An item has one mark for each run."""
    rows = ((item.id, item.diagnosis, (mark, 1)) for item, mark in marks)
    return measure(task, metric, pooled_ratio, rows, higher_is_better=good)


def count_units(results: Iterable[ItemResult]) -> list[Unit]:
    runs: defaultdict[tuple[str, str, Task], defaultdict[int, list[bool]]]
    runs = defaultdict(lambda: defaultdict(list))
    for result in results:
        item = result.item
        runs[item.unit, item.diagnosis, item.task][result.prediction.repeat].append(result.correct)
    return [
        Unit(
            *unit,
            right=sum(map(sum, marks.values())),
            answers=sum(map(len, marks.values())),
            wholly_right=sum(map(all, marks.values())),
            runs=len(marks),
        )
        for unit, marks in runs.items()
    ]


def _under_its_task(unit: Unit, tasks: Sequence[str], pairs: bool) -> list[int]:
    """A numerator and a denominator for each task, zero for all but the unit's own."""
    counts = (unit.wholly_right, unit.runs) if pairs else (unit.right, unit.answers)
    return [count for task in tasks for count in (counts if task == unit.task else (0, 0))]


def of_shares(how: Callable[..., Floats]) -> Formula:
    def formula(totals: Floats, weights: Floats) -> Floats:
        pooled = weights @ totals
        return how(*ratio(pooled[:, 0::2], pooled[:, 1::2]).T)

    return formula
