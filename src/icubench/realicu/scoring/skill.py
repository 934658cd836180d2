"""Skill on RealICU: each window is scored again with the answers that other patients got.

The donors of those answers are at the very same hour of their stay. A near hour would not do: a
system that goes by the clock alone answers it differently, and would seem to read the patient.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from random import Random
from typing import NamedTuple

import numpy as np

from icubench.core.skill import as_skill
from icubench.core.stats import Floats, Measure
from icubench.realicu.answers import Assessment, Prediction
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.prediction_files import QUESTIONS, span_of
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
_LISTS: Mapping[Task, int] = {"active_risks": 0, "recommendation": 1, "red_flags": 3}
"""The place of each task's lists in `comparisons_of`."""


class _Swaps(NamedTuple):
    """A row for each window and donor. Most rows are alike, and are scored once for all."""

    windows: list[WindowResult]
    window: list[int]  # the row's place in `windows`
    donor: list[str]  # its patient
    kinds: Mapping[Task, list[int]]  # the row's place in `swapped`
    swapped: list[WindowResult]  # a label with a donor's answers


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
    swaps = _Swaps([], [], [], {task: [] for task in ("patient_status", *_LISTS)}, [])
    for repeat in repeats:
        _add_swaps(swaps, repeat, donors, protocol, matcher)
    metrics = (metric for metric in metrics_of(protocol) if metric.name in SKILL_METRICS)
    return [_skill(metric, swaps, protocol) for metric in metrics]


def _add_swaps(
    swaps: _Swaps, repeat: Repeat, donors: Donors, protocol: ScoringRules, matcher: Matcher | None
) -> None:
    results, predictions = repeat
    if matcher and (free := unpaid(matcher)) is not matcher:  # score and floor need one matcher
        labels, matcher = {window.span: window.label for window in results}, free
        results = score_windows(labels, predictions, protocol, matcher)
    said = {(span_of(prediction), prediction.task): prediction for prediction in predictions}
    takers = [window for window in results if window.span in donors]
    rows = [(window, donor) for window in takers for donor in donors[window.span]]
    answers = {
        donor: (said.get((donor, "patient_status")), said.get((donor, "recommendation")))
        for _, donor in rows
    }
    for window in takers:
        swaps.window.extend([len(swaps.windows)] * len(donors[window.span]))
        swaps.windows.append(window)
    swaps.donor.extend(patient_of(donor.stay) for _, donor in rows)

    lists = _swapped_lists(takers, donors, answers, protocol)
    found = count_found(filter(None, chain(*lists.values())), matcher) if matcher else {}
    statuses = {donor: _status(assessment) for donor, (assessment, _) in answers.items()}
    for task, kinds in swaps.kinds.items():
        known: dict[Hashable, int] = {}
        question = QUESTIONS.index(QUESTION_OF_TASK[task])
        for (window, donor), pair in zip(rows, lists.get(task) or [None] * len(rows), strict=True):
            count = found.get(pair) if pair else None
            # All that a skill metric reads of a window.
            if task == "patient_status":
                kind: Hashable = window.label.status, statuses[donor], not answers[donor][0]
            else:
                kind = count, pair and len(pair.references), not answers[donor][question]
            if kind not in known:
                known[kind] = len(swaps.swapped)
                result = (
                    ListResult((), pair.references, count) if pair and count is not None else None
                )
                scored = result, result, None, result
                swaps.swapped.append(
                    WindowResult(donor, window.repeat, window.label, *answers[donor], *scored, None)
                )
            kinds.append(known[kind])


def _status(assessment: Prediction | None) -> str | None:
    answer = assessment.answer if assessment else None
    return answer.status if isinstance(answer, Assessment) else None


def _swapped_lists(
    takers: Sequence[WindowResult],
    donors: Donors,
    answers: Mapping[Span, tuple[Prediction | None, Prediction | None]],
    protocol: ScoringRules,
) -> dict[Task, list[Comparison | None]]:
    """For each window and donor, the donor's list against the window's, if that has any item."""
    lists: dict[Task, list[Comparison | None]] = {task: [] for task in _LISTS}
    lent: dict[tuple[Task, Span], tuple[str, ...]] = {}  # an answer reads alike against any label
    for window in takers:
        unanswered = comparisons_of(window.label, None, None, protocol)
        for task, place in _LISTS.items():
            wanted = unanswered[place]
            for donor in donors[window.span]:
                if wanted is None or not wanted.references:
                    lists[task].append(None)
                    continue
                if (task, donor) not in lent:
                    compared = comparisons_of(window.label, *answers[donor], protocol)
                    lent |= {
                        (t, donor): c.predicted for t, n in _LISTS.items() if (c := compared[n])
                    }
                lists[task].append(Comparison(lent[task, donor], *wanted[1:]))
    return lists


def _skill(metric: Metric, swaps: _Swaps, protocol: ScoringRules) -> Measure:
    """A row for each window and donor. A window weighs 1, however many donors it has."""
    real, swapped = (
        [metric.counts_under(protocol, window) for window in windows]
        for windows in (swaps.windows, swaps.swapped)
    )
    width = max(map(len, filter(None, [*real, *swapped])), default=0)
    places = np.array(swaps.window, np.intp)
    halves = [_as_rows(real, width)[places], _as_rows(swapped, width)[swaps.kinds[metric.task]]]
    counts = np.hstack(halves)
    kept = np.flatnonzero(~np.isnan(counts).any(axis=1)) if width else places[:0]
    places = places[kept]
    weighed = counts[kept] * (1 / np.bincount(places)[places, np.newaxis])
    names = [window.span.name for window in swaps.windows]
    items = [names[place] for place in places.tolist()]
    stays = [swaps.windows[place].span.stay for place in places.tolist()]
    both = by_patient(Measure(metric.task, metric.name, metric.formula, items, stays, weighed))
    return as_skill(replace(both, donors=[swaps.donor[row] for row in kept.tolist()]))


def _as_rows(counts: Sequence[Sequence[float] | None], width: int) -> Floats:
    """With NaN where the metric does not apply."""
    absent = [np.nan] * width
    return np.array([row or absent for row in counts], np.float64).reshape(len(counts), width)
