"""Skill on RealICU: each window is scored again with the answers that other patients got.

The donors of those answers are at the very same hour of their stay. A near hour would not do: a
system that goes by the clock alone answers it differently, and would seem to read the patient.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from random import Random
from typing import NamedTuple

import numpy as np

from icubench.core.skill import as_skill
from icubench.core.stats import Measure, mean_of_ratios
from icubench.realicu.answers import Assessment, Failure, Prediction, Status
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
_Loan = tuple[WindowResult, Sequence[Prediction]]
"""A window, and the answers that its donors lend it."""


class _Swap(NamedTuple):
    """A window, scored with its own answer and with each lent one."""

    real: WindowResult
    swapped: Sequence[WindowResult]  # those that score alike are one object, and are counted once
    donors: Sequence[str]  # the stay that each came from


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
    windows_of_stay = Counter[str]()
    for results, predictions in repeats:
        windows_of_stay.update(window.span.stay for window in results)
        if free is not matcher:  # score and floor need one matcher
            labels = {window.span: window.label for window in results}
            repeat = Repeat(score_windows(labels, predictions, protocol, free), predictions)
        else:
            repeat = Repeat(results, predictions)
        for task, of_task in swaps.items():
            of_task += _swaps(task, repeat, donors, protocol, free)
    metrics = (metric for metric in metrics_of(protocol) if metric.name in SKILL_METRICS)
    return [_skill(metric, swaps[metric.task], windows_of_stay, protocol) for metric in metrics]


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
    for window in repeat.results:
        if window.span not in donors or not window.labelled(task):
            continue
        lent = [answer for donor in donors[window.span] if (answer := answers.get(donor))]
        if lent and window.span in answers:
            loans.append((window, lent))
        else:
            yield _Swap(window, [window], [window.span.stay])
    if task == "patient_status":
        yield from _with_lent_statuses(loans)
    elif matcher and loans:
        yield from _with_lent_lists(task, loans, protocol, matcher)


def _with_lent_statuses(loans: Sequence[_Loan]) -> Iterator[_Swap]:
    alike: dict[tuple[Status | None, Status], WindowResult] = {}

    def swapped(window: WindowResult, lent: Prediction) -> WindowResult:
        assert isinstance(lent.answer, Assessment)
        if (statuses := (window.label.status, lent.answer.status)) not in alike:
            alike[statuses] = replace(window, assessment=lent)
        return alike[statuses]

    for window, lent in loans:
        yield _Swap(window, [swapped(window, answer) for answer in lent], [a.stay for a in lent])


def _with_lent_lists(
    task: Task, loans: Sequence[_Loan], protocol: ScoringRules, matcher: Matcher
) -> Iterator[_Swap]:
    def compared(window: WindowResult, answer: Prediction | None) -> Comparison:
        problems, actions, _, flags = comparisons_of(window.label, answer, answer, protocol)
        lists = {"active_risks": problems, "recommendation": actions, "red_flags": flags}[task]
        assert lists  # the window is labelled for the task
        return lists

    # An answer reads alike against any label, so each is read once.
    answers = {id(answer): (window, answer) for window, lent in loans for answer in lent}
    items = {key: compared(*pair).predicted for key, pair in answers.items()}
    comparisons = []
    for window, lent in loans:
        _, *labelled = compared(window, None)
        comparisons.append([Comparison._make((items[id(answer)], *labelled)) for answer in lent])
    found = count_found(chain.from_iterable(comparisons), matcher)
    alike: dict[tuple[int, int], WindowResult] = {}

    def swapped(window: WindowResult, lists: Comparison) -> WindowResult:
        if (share := (found[lists], len(lists.references))) not in alike:
            result = ListResult((), lists.references, found[lists])
            alike[share] = replace(window, problems=result, actions=result, red_flags=result)
        return alike[share]

    for (window, lent), of_window in zip(loans, comparisons, strict=True):
        yield _Swap(window, [swapped(window, lists) for lists in of_window], [a.stay for a in lent])


def _skill(
    metric: Metric, swaps: Sequence[_Swap], windows_of_stay: Counter[str], protocol: ScoringRules
) -> Measure:
    """A row for each window and lent answer: the window's counts, then those with that answer."""
    counted = [(s, counts) for s in swaps if (counts := metric.counts_under(protocol, s.real))]
    alike = {id(result): result for swap, _ in counted for result in swap.swapped}
    counts_of = {key: metric.counts_under(protocol, result) for key, result in alike.items()}
    items: list[str] = []
    stays: list[str] = []
    donors: list[str] = []
    real, swapped, weights = [], [], []
    for swap, counts in counted:
        items += [swap.real.span.name] * len(swap.donors)
        stays += [swap.real.span.stay] * len(swap.donors)
        donors += map(patient_of, swap.donors)
        real.append(counts)
        swapped += [counts_of[id(result)] for result in swap.swapped]
        weights += _weights(metric, swap.donors, windows_of_stay)
    repeated = np.repeat(real, [len(swap.donors) for swap, _ in counted], axis=0) if real else real
    weighed = np.hstack([repeated, np.array(swapped, np.float64)]) * np.c_[weights]
    both = by_patient(Measure(metric.task, metric.name, metric.formula, items, stays, weighed))
    return as_skill(replace(both, donors=donors))


def _weights(metric: Metric, donors: Sequence[str], windows_of_stay: Counter[str]) -> list[float]:
    """A window's lent answers weigh 1 together, and each as much as it does in the score.

    Where stays weigh the same, a short stay's answers count for more. If they did not in the floor
    too, keeping a good fixed answer for the short stays would be skill.
    """
    is_by_stay = metric.formula is mean_of_ratios
    weights = [1 / max(1, windows_of_stay[stay]) if is_by_stay else 1 for stay in donors]
    total = sum(weights)
    return [weight / total for weight in weights]
