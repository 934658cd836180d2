"""The trivial baseline: one answer for every window, fitted to the labels being scored.

It looks at no patient, and so shows how much of a score needs no skill.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import fsum
from random import Random
from typing import TypeVar

from icubench.models.encoders import WORDS
from icubench.realicu.answers import Assessment, Finding, Prediction, Recommendation, WindowLabel
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.matching.choice import load_matcher
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.scoring.pairing import Comparison, pair_lists
from icubench.realicu.scoring.protocols import ScoringRules, distinct, recommended_actions
from icubench.realicu.systems.baselines import STOCK_ACTIONS, STOCK_PROBLEMS

TRIVIAL = "trivial"

_COMMONEST_TRIED = 15
_MOST_WINDOWS = 1000  # enough to choose five items; more would only slow scoring

_Name = TypeVar("_Name", bound=str)
_Labels = Mapping[Span, WindowLabel]


def trivial_predictions(
    labels: _Labels, protocol: ScoringRules, matcher: Matcher | None
) -> list[Prediction]:
    """The commonest status, and the lists that find most. Without a matcher they are empty."""
    matcher = matcher and unpaid(matcher)

    def best_list(
        items_of: Callable[[WindowLabel], Iterable[Finding] | None],
        compare: Callable[[Iterable[Finding], WindowLabel], Comparison | None],
        stock: Sequence[str] = (),
    ) -> tuple[Finding, ...]:
        names = {s: distinct(f.name for f in items_of(label) or ()) for s, label in labels.items()}
        spans = [span for span, labelled in names.items() if labelled]
        if matcher is None or not spans:
            return ()
        # A class such as "Give antibiotics" is in no label, yet finds more than any one drug.
        commonest = _commonest(names)[: max(_COMMONEST_TRIED, protocol.top_k)]
        candidates = tuple(map(Finding, distinct([*commonest, *stock])))
        drawn = Random(0).sample(spans, min(len(spans), _MOST_WINDOWS))
        lists = {span: pair for span in drawn if (pair := compare(candidates, labels[span]))}
        return tuple(candidates[n] for n in _finding_most(lists, matcher, protocol.top_k))

    uncut = replace(protocol, top_k=1000, most_red_flags=None)
    statuses = _commonest({span: [label.status] for span, label in labels.items() if label.status})
    assessment = Assessment(
        status=statuses[0] if statuses else "stable",
        problems=best_list(lambda label: label.problems, uncut.problems, STOCK_PROBLEMS),
    )
    recommendation = Recommendation(
        actions=best_list(recommended_actions, uncut.actions, STOCK_ACTIONS),
        red_flags=best_list(lambda label: label.red_flags, uncut.red_flags),
    )
    return [
        *(Prediction(*span, "patient_status", assessment) for span in labels),
        *(Prediction(*span, "recommendation", recommendation) for span in labels),
    ]


def unpaid(matcher: Matcher) -> Matcher:
    """For pairs that no system put together, each of which a judge would be paid for."""
    return matcher if matcher.fingerprint else load_matcher(WORDS, strict=True)


def _finding_most(lists: Mapping[Span, Comparison], matcher: Matcher, count: int) -> list[int]:
    """Positions of up to `count` candidates, each the one that adds most to Recall."""
    unpaired = {span: lists[span]._replace(pairing="each_prediction") for span in lists}
    paired = pair_lists(unpaired.values(), matcher)
    finds: dict[int, set[tuple[Span, str | None]]] = defaultdict(set)
    for span, compared in unpaired.items():
        for candidate, verdict in enumerate(paired[compared].verdicts):
            if verdict.matched:
                finds[candidate].add((span, verdict.reference))

    windows = Counter(span.stay for span in lists)
    worth = {span: 1 / windows[span.stay] / len(lists[span].references) for span in lists}
    chosen: list[int] = []
    found: set[tuple[Span, str | None]] = set()
    while finds and len(chosen) < count:
        gains = {n: fsum(worth[span] for span, _ in hits - found) for n, hits in finds.items()}
        chosen.append(max(sorted(gains), key=gains.__getitem__))
        found |= finds.pop(chosen[-1])
    return chosen


def _commonest(names: Mapping[Span, Sequence[_Name]]) -> list[_Name]:
    """Commonest first, with every stay weighing the same, as it does in the scores."""
    windows_of_stay = Counter(span.stay for span, labelled in names.items() if labelled)
    weights: dict[str, float] = defaultdict(float)
    spellings: dict[str, _Name] = {}
    for span, labelled in names.items():
        for name in labelled:
            weights[name.lower()] += 1 / windows_of_stay[span.stay]
            spellings.setdefault(name.lower(), name)
    return [spellings[name] for name in sorted(weights, key=lambda name: -weights[name])]
