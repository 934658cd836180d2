"""Skill on SUP-MIMIC: an item is scored again with other patients' answers about its diagnosis.

Their mean is worked out exactly, not drawn. They come from all three tasks, since a system is not
told the task. Intervals resample diagnoses, and so take those answers along.

Where there are several hospitals, answers are shuffled within each, so that recognising a hospital
earns nothing. A patient's own answer is then among them: a hospital may have just one patient in
the benchmark, or a positive and its control, whose answers would otherwise always be swapped.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from icubench.core.skill import as_skill
from icubench.core.stats import Floats, Formula, Measure, measure, pooled_ratio
from icubench.supmimic.dataset import TASKS, Item, StayId
from icubench.supmimic.scoring.confidence import level_of, roc_auc
from icubench.supmimic.scoring.metrics import OVERALL, ItemResult, adr, of_shares, srs
from icubench.supmimic.systems import Prediction

HEADLINE = {(OVERALL, "srs"): "SRS", (OVERALL, "adr"): "ADR", (OVERALL, "roc_auc"): "ROC AUC"}


class _Mark(NamedTuple):
    """An item or a pair in one repeat."""

    name: str
    diagnosis: str
    task: str
    right: bool
    chance: float  # that other patients' answers would be right


def skill_measures(results: Sequence[ItemResult], hospitals: Mapping[StayId, str]) -> list[Measure]:
    """`hospitals` may be empty."""
    hospitals = hospitals if len(set(hospitals.values())) > 1 else {}
    items: list[_Mark] = []
    units: list[_Mark] = []
    for asked in _by_diagnosis(results):
        verdicts: dict[str | None, Counter[bool | None]] = defaultdict(Counter)
        for item, prediction in _by_patient(asked):
            verdicts[hospitals.get(item.stay_id)][prediction.verdict] += 1
        by_unit: dict[str, list[ItemResult]] = defaultdict(list)
        for result in asked:
            by_unit[result.item.unit].append(result)
            items += _marked(result.item.id, [result], verdicts, hospitals)
        for name, unit in by_unit.items():
            units += _marked(name, unit, verdicts, hospitals)
    return [
        _skill(OVERALL, "srs", of_shares(srs), units, TASKS),
        _skill(OVERALL, "adr", of_shares(adr), units, TASKS),
        _roc_skill(results, hospitals),
        _skill(
            OVERALL, "accuracy", pooled_ratio, [m._replace(task=OVERALL) for m in items], [OVERALL]
        ),
        *(_skill(task, "accuracy", pooled_ratio, items, [task]) for task in TASKS),
        *(_skill(task, "pdra", pooled_ratio, units, [task]) for task in ("DDT", "DCT")),
    ]


def _by_diagnosis(results: Sequence[ItemResult]) -> list[list[ItemResult]]:
    """A list for each diagnosis in each repeat."""
    groups: dict[tuple[str, int], list[ItemResult]] = defaultdict(list)
    for result in results:
        groups[result.item.diagnosis, result.prediction.repeat].append(result)
    return list(groups.values())


def _by_patient(asked: Sequence[ItemResult]) -> list[ItemResult]:
    """A patient in two tasks was asked about once."""
    once: dict[StayId, ItemResult] = {result.item.stay_id: result for result in asked}
    return list(once.values())


def _marked(
    name: str,
    answered: Sequence[ItemResult],
    verdicts: Mapping[str | None, Counter[bool | None]],  # by hospital
    hospitals: Mapping[StayId, str],
) -> Iterator[_Mark]:
    """Nothing if there are too few other patients to answer in their place."""
    places = [hospitals.get(result.item.stay_id) for result in answered]
    to_lend = {place: verdicts[place].copy() for place in places}
    if not hospitals:
        to_lend[None] -= Counter(result.prediction.verdict for result in answered)
        if to_lend[None].total() < len(answered):
            return
    chances = []
    for result, place in zip(answered, places, strict=True):
        left = to_lend[place]
        chances.append(max(0, left[result.item.label]) / max(1, left.total()))
        left[result.item.label] -= 1  # a pair takes the answers of two different patients
    item, right = answered[0].item, all(result.correct for result in answered)
    yield _Mark(name, item.diagnosis, item.task, right, prod(chances))


def _skill(
    task: str, metric: str, formula: Formula, marks: Sequence[_Mark], used: Sequence[str]
) -> Measure:
    """The counts hold a numerator and a denominator for each task that is `used`."""

    def counts(mark: _Mark, value: float) -> list[float]:
        return [count for name in used for count in ((value, 1) if name == mark.task else (0, 0))]

    rows = (
        (mark.name, mark.diagnosis, counts(mark, mark.right) + counts(mark, mark.chance))
        for mark in marks
        if mark.task in used
    )
    return as_skill(measure(task, metric, formula, rows))


def _roc_skill(results: Sequence[ItemResult], hospitals: Mapping[StayId, str]) -> Measure:
    """The floor is not always 0.5: a fixed probability for each diagnosis can rank the diagnoses
    by how many of their items are sick."""
    stated = {level_of(r.prediction, label) for r in results for label in (False, True)}
    column_of = {level: column for column, level in enumerate(sorted(stated, reverse=True))}

    def counts(predictions: Sequence[Prediction], label: bool) -> Floats:
        """As `roc_auc` reads them: by level for the healthy, then by level for the sick."""
        columns = [label * len(stated) + column_of[level_of(p, label)] for p in predictions]
        return np.bincount(columns, minlength=2 * len(stated)).astype(np.float64)

    row_of: dict[Item, Floats] = {}
    for asked in _by_diagnosis(results):
        said: dict[str | None, list[Prediction]] = defaultdict(list)
        for item, prediction in _by_patient(asked):
            said[hospitals.get(item.stay_id)].append(prediction)
        everyone = {(p, label): counts(said[p], label) for p in said for label in (False, True)}
        for item, prediction in asked:
            real, place = counts([prediction], item.label), hospitals.get(item.stay_id)
            lent = everyone[place, item.label] - (0 if hospitals else real)
            if lent.any():
                row_of[item] = row_of.get(item, 0) + np.concatenate([real, lent / lent.sum()])
    names, diagnoses = [item.id for item in row_of], [item.diagnosis for item in row_of]
    rows = np.array(list(row_of.values()))
    return as_skill(Measure(OVERALL, "roc_auc", roc_auc, names, diagnoses, rows))
