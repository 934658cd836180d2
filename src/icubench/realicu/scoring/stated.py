"""Scoring apart the labels that the record already states, which a system can copy."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from icubench.core.estimates import Estimates, estimate_text
from icubench.core.result import Table
from icubench.core.stats import Measure
from icubench.realicu.answers import ALREADY_STATED, WindowLabel
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.results import Repeat, score_windows

PARTS = {"unstated": "not yet stated", "stated": "already stated"}
TASKS = {"active_risks": "Problems", "recommendation": "Recorded care"}
METRICS = ("hit", "recall")


def against_part(
    part: str, repeats: Sequence[Repeat], protocol: ScoringRules, matcher: Matcher
) -> list[Repeat]:
    """The same answers, scored against one of the `PARTS` of each label."""
    scored = []
    for number, (results, predictions) in enumerate(repeats, 1):
        labels = {window.span: _part_of(window.label, part == "stated") for window in results}
        found = score_windows(labels, predictions, protocol, matcher, repeat=number)
        scored.append(Repeat(found, predictions))
    return scored


def named_for(part: str, measures: Iterable[Measure]) -> list[Measure]:
    """Hit and Recall, as `hit_unstated` and so on."""
    return [
        replace(measure, metric=f"{measure.metric}_{part}")
        for measure in measures
        if measure.task in TASKS and measure.metric in METRICS
    ]


def stated_table(scores: Estimates) -> Table:
    keys = {
        f"{about}, {words}": (task, f"recall_{part}")
        for task, about in TASKS.items()
        for part, words in PARTS.items()
    }
    rows = [
        [system, *(estimate_text(found[key]) for key in keys.values())]
        for system, found in scores.items()
    ]
    return Table("Recall, by whether the record states the item", ["System", *keys], rows)


def _part_of(label: WindowLabel, stated: bool) -> WindowLabel:
    problems = [p for p in label.problems or () if p.reason.startswith(ALREADY_STATED) == stated]
    actions = [a for a in label.actions or () if a.reason.startswith(ALREADY_STATED) == stated]
    return replace(label, problems=tuple(problems) or None, actions=tuple(actions) or None)
