"""Skill on RealICU: each window is scored again with the answers that other patients got.

The donors of those answers are at the very same hour of their stay. A near hour would not do: a
system that goes by the clock alone answers it differently, and would seem to read the patient.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from random import Random
from typing import NamedTuple

import numpy as np

from icubench.core.skill import as_skill
from icubench.core.stats import Measure
from icubench.realicu.answers import Assessment, Failure, Prediction, Status, WindowLabel
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.prediction_files import span_of
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.names import Task, patient_of
from icubench.realicu.scoring.metrics import Metric, by_patient, metrics_of
from icubench.realicu.scoring.pairing import Comparison, ListResult, count_found
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.results import (
    QUESTION_OF_TASK,
    Repeat,
    WindowResult,
    comparisons_of,
    score_windows,
)
from icubench.realicu.scoring.trivial import unpaid

SKILL_METRICS = ("acc", "f1", "hit", "recall")

# Each donor costs as much matching as the window itself. The more windows there are, the fewer
# donors each needs, since the luck of their draw averages out over a stay.
_SWAPS_IN_ALL = 24_000
_FEWEST_DONORS, _MOST_DONORS = 2, 20

Donors = Mapping[Span, Sequence[Span]]
_Loan = tuple[WindowResult, Prediction]
"""A window, and the answer that a donor lends it."""


class _Swap(NamedTuple):
    real: WindowResult
    swapped: WindowResult  # swaps that score alike share one, so that it is counted once
    donor: str  # its stay
    weight: float  # a window's swaps weigh 1 together


def choose_donors(labelled: Collection[Span], asked: Iterable[Span]) -> Donors:
    """For each labelled window, other patients' windows at its hour. It is absent if it has none.

    Unlabelled windows give only where no labelled one can, so that two runs on the same labels
    get the same donors, whatever else they were asked.
    """
    count = min(max(_SWAPS_IN_ALL // max(1, len(labelled)), _FEWEST_DONORS), _MOST_DONORS)
    spare, donors = _by_hour({*asked} - {*labelled}), {}
    for hours, ring in _by_hour(labelled).items():
        # Each takes the next few in a shuffled ring, so that every answer is lent equally often.
        for place, span in enumerate(ring):
            following = (ring[(place + step) % len(ring)] for step in range(1, len(ring)))
            found = _of_others(span, following, count)
            if found := found or _of_others(span, spare.get(hours, ()), count):
                donors[span] = found
    return donors


def _by_hour(spans: Iterable[Span]) -> dict[tuple[float, float], list[Span]]:
    groups: dict[tuple[float, float], list[Span]] = defaultdict(list)
    for span in sorted(spans):
        groups[span.start_hour, span.end_hour].append(span)
    for hours, group in groups.items():
        Random(str(hours)).shuffle(group)
    return groups


def _of_others(span: Span, candidates: Iterable[Span], count: int) -> list[Span]:
    patient = patient_of(span.stay)
    return list(islice((other for other in candidates if patient_of(other.stay) != patient), count))


def skill_measures(
    repeats: Iterable[Repeat],
    donors: Donors,
    protocol: ScoringRules,
    matcher: Matcher | None,
) -> list[Measure]:
    """One system's skill. Answers are swapped within a repeat."""
    free = matcher and unpaid(matcher)
    swaps: dict[Task, list[_Swap]] = {task: [] for task in QUESTION_OF_TASK}
    for results, predictions in repeats:
        if free is not matcher:  # score and floor need one matcher
            labels = {window.span: window.label for window in results}
            repeat = Repeat(score_windows(labels, predictions, protocol, free), predictions)
        else:
            repeat = Repeat(results, predictions)
        for task, of_task in swaps.items():
            of_task += _swaps(task, repeat, donors, protocol, free)
    metrics = (metric for metric in metrics_of(protocol) if metric.name in SKILL_METRICS)
    return [_skill(metric, swaps[metric.task], protocol) for metric in metrics]


def _swaps(
    task: Task, repeat: Repeat, donors: Donors, protocol: ScoringRules, matcher: Matcher | None
) -> Iterator[_Swap]:
    """Only answers are swapped. A window without one, or with none to borrow, is its own floor.

    If failures were lent, a fixed answer would gain skill by failing on the right patients.
    """
    answers = {
        span_of(prediction): prediction
        for prediction in repeat.predictions
        if prediction.task == QUESTION_OF_TASK[task] and not isinstance(prediction.answer, Failure)
    }
    loans: list[_Loan] = []
    weights: list[float] = []
    for window in repeat.results:
        if window.span not in donors or not window.labelled(task):
            continue
        lent = [answer for donor in donors[window.span] if (answer := answers.get(donor))]
        if lent and window.span in answers:
            loans += [(window, answer) for answer in lent]
            weights += [1 / len(lent)] * len(lent)
        else:
            yield _Swap(window, window, window.span.stay, 1)
    if task == "patient_status":
        swapped = _with_lent_status(loans)
    elif matcher:
        swapped = _with_lent_list(task, loans, protocol, matcher)
    else:
        return
    for (window, answer), result, weight in zip(loans, swapped, weights, strict=True):
        yield _Swap(window, result, answer.stay, weight)


def _with_lent_status(loans: Sequence[_Loan]) -> Iterator[WindowResult]:
    alike: dict[tuple[Status | None, Status], WindowResult] = {}
    for window, lent in loans:
        assert isinstance(lent.answer, Assessment)
        if (statuses := (window.label.status, lent.answer.status)) not in alike:
            alike[statuses] = replace(window, assessment=lent)
        yield alike[statuses]


def _with_lent_list(
    task: Task, loans: Sequence[_Loan], protocol: ScoringRules, matcher: Matcher
) -> Iterator[WindowResult]:
    def compared(label: WindowLabel, answer: Prediction) -> Comparison:
        problems, actions, _, flags = comparisons_of(label, answer, answer, protocol)
        lists = {"active_risks": problems, "recommendation": actions, "red_flags": flags}[task]
        assert lists  # the window is labelled for the task
        return lists

    # An answer reads alike against any label, and a label against any answer, so each is read once.
    by_answer = {id(lent): (window.label, lent) for window, lent in loans}
    by_window = {id(window): (window.label, lent) for window, lent in loans}
    read = {key: compared(*pair) for key, pair in (by_answer | by_window).items()}
    lists = [Comparison(read[id(lent)].predicted, *read[id(window)][1:]) for window, lent in loans]
    found = count_found(lists, matcher) if lists else {}

    alike: dict[tuple[int, int], WindowResult] = {}
    for (window, _), pair in zip(loans, lists, strict=True):
        if (share := (found[pair], len(pair.references))) not in alike:
            result = ListResult((), pair.references, found[pair])
            alike[share] = replace(window, problems=result, actions=result, red_flags=result)
        yield alike[share]


def _skill(metric: Metric, swaps: Sequence[_Swap], protocol: ScoringRules) -> Measure:
    """A row for each swap: the counts of the real answer, then those of the lent one."""
    results = {id(result): result for swap in swaps for result in (swap.real, swap.swapped)}
    counts = {
        key: counted
        for key, result in results.items()
        if (counted := metric.counts_under(protocol, result))
    }
    swaps = [swap for swap in swaps if id(swap.real) in counts]
    table, row_of = np.array([*counts.values()], np.float64), {k: n for n, k in enumerate(counts)}
    real = table[[row_of[id(swap.real)] for swap in swaps]]
    swapped = table[[row_of[id(swap.swapped)] for swap in swaps]]
    weighed = np.hstack([real, swapped]) * np.array([[swap.weight] for swap in swaps])
    name_of = {key: result.span.name for key, result in results.items()}
    items, stays = [name_of[id(s.real)] for s in swaps], [s.real.span.stay for s in swaps]
    both = by_patient(Measure(metric.task, metric.name, metric.formula, items, stays, weighed))
    return as_skill(replace(both, donors=[patient_of(swap.donor) for swap in swaps]))
