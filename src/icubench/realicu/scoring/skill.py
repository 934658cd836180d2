"""Skill on RealICU: each window is scored again with the answers that other patients got.

The donors of those answers are at the very same hour of their stay. A near hour would not do: a
system that goes by the clock alone answers it differently, and would seem to read the patient.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from random import Random

import numpy as np

from icubench.core.skill import as_skill
from icubench.core.stats import Measure
from icubench.realicu.answers import Prediction
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.prediction_files import span_of
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.names import patient_of
from icubench.realicu.scoring.metrics import Metric, by_patient, metrics_of
from icubench.realicu.scoring.pairing import Comparison, ListResult, count_found
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.results import Repeat, WindowResult, comparisons_of, score_windows
from icubench.realicu.scoring.trivial import unpaid

SKILL_METRICS = ("acc", "f1", "hit", "recall")

# Each donor costs as much matching as the window itself. The more windows there are, the fewer
# donors each needs, since the luck of their draw averages out over a stay.
_SWAPS_IN_ALL = 24_000
_FEWEST_DONORS, _MOST_DONORS = 2, 20

Donors = Mapping[Span, Sequence[Span]]
_Swaps = Sequence[tuple[WindowResult, Sequence[WindowResult]]]
"""Each real result, and the same label with each donor's answers. Their `span` is the donor's."""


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
    swaps = [swap for repeat in repeats for swap in _swapped(*repeat, donors, protocol, matcher)]
    metrics = (metric for metric in metrics_of(protocol) if metric.name in SKILL_METRICS)
    return [_skill(metric, swaps, protocol) for metric in metrics]


def _swapped(
    results: Sequence[WindowResult],
    predictions: Sequence[Prediction],
    donors: Donors,
    protocol: ScoringRules,
    matcher: Matcher | None,
) -> _Swaps:
    if matcher and (free := unpaid(matcher)) is not matcher:  # score and floor need one matcher
        labels, matcher = {window.span: window.label for window in results}, free
        results = score_windows(labels, predictions, protocol, matcher)
    said = {(span_of(prediction), prediction.task): prediction for prediction in predictions}

    def answers(span: Span) -> tuple[Prediction | None, Prediction | None]:
        return said.get((span, "patient_status")), said.get((span, "recommendation"))

    lists: dict[tuple[Span, Span], Sequence[Comparison | None]] = {}
    for window in results:
        for donor in donors.get(window.span, ()):
            problems, actions, _, flags = comparisons_of(window.label, *answers(donor), protocol)
            lists[window.span, donor] = problems, actions, flags
    wanted = (c for c in chain.from_iterable(lists.values()) if c and c.references)
    found = count_found(wanted, matcher) if matcher else {}

    def with_answers_of(donor: Span, window: WindowResult) -> WindowResult:
        problems, actions, flags = (
            ListResult((), c.references, found[c]) if c and c in found else None
            for c in lists[window.span, donor]
        )
        results = problems, actions, None, flags
        return WindowResult(donor, window.repeat, window.label, *answers(donor), *results, None)

    return [
        (window, [with_answers_of(donor, window) for donor in donors[window.span]])
        for window in results
        if window.span in donors
    ]


def _skill(metric: Metric, swaps: _Swaps, protocol: ScoringRules) -> Measure:
    """A row for each window and donor. A window weighs 1, however many donors it has."""
    items, stays, donors, rows, shares = [], [], [], [], []
    for window, swapped in swaps:
        if (real := metric.counts_under(protocol, window)) is None:
            continue
        lent = [(w.span, counts) for w in swapped if (counts := metric.counts_under(protocol, w))]
        name = window.span.name
        for donor, counts in lent:
            items.append(name)
            stays.append(window.span.stay)
            donors.append(patient_of(donor.stay))
            rows.append((*real, *counts))
            shares.append([1 / len(lent)])
    weighed = np.array(rows, np.float64) * np.array(shares)
    both = by_patient(Measure(metric.task, metric.name, metric.formula, items, stays, weighed))
    return as_skill(replace(both, donors=donors))
