"""Every disagreement between two label sets, by kind, as in the paper's section 5.5."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from icubench.realicu.agreement.overlap import (
    MISSED,
    SCORED_LISTS,
    Overlap,
    SharedList,
    recorded_actions,
)
from icubench.realicu.answers import GradedAction, Status, WindowLabel
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.names import Task

Kind = Literal[
    "stable_improving",  # one side says each
    "stable_deteriorating",
    "opposite_directions",
    "insufficient_data",  # on one side
    "granularity",  # one side is broad where the other is specific, or splits what it joins
    "graded_differently",  # both grade an action, and differ beyond best practice or acceptable
    "only_first",
    "only_second",
]

# Words that describe a whole organ system, as in the paper's example "hemodynamic instability".
_BROAD = re.compile(
    r"\b(instabilit|unstable|dysfunction|derangement|disturbance|imbalance|abnormalit|compromise"
    r"|deterioration|decompensation|complications|multi-?organ)",
    re.IGNORECASE,
)


class Disagreement(NamedTuple):
    span: Span
    task: Task
    kind: Kind
    first: str | None  # what the first set says; None if it has no such item
    second: str | None


def disagreements(overlap: Overlap) -> list[Disagreement]:
    """In order of stay and hour. The kinds are a guide for a reader; no score depends on them."""
    found = []
    for span, (ours, theirs) in overlap.windows.items():
        if ours.status and theirs.status and ours.status != theirs.status:
            kind = _status_kind({ours.status, theirs.status})
            found.append(Disagreement(span, "patient_status", kind, ours.status, theirs.status))
        for listed in SCORED_LISTS:
            if shared := overlap.lists.get((span, listed)):
                differences = [
                    *(_event_differences(ours, theirs) if listed == MISSED else ()),
                    *_text_differences(listed.task, shared, ours, theirs),
                ]
                found += [Disagreement(span, listed.task, *about) for about in differences]
    return found


def _status_kind(both: set[Status]) -> Kind:
    if "insufficient_data" in both:
        return "insufficient_data"
    if "stable" not in both:
        return "opposite_directions"
    return "stable_improving" if "improving" in both else "stable_deteriorating"


def _event_differences(
    ours: WindowLabel, theirs: WindowLabel
) -> Iterator[tuple[Kind, str | None, str | None]]:
    by_us, by_them = recorded_actions(ours), recorded_actions(theirs)
    for event_id in sorted(by_us.keys() | by_them.keys()):
        first, second = by_us.get(event_id), by_them.get(event_id)
        if first and second:
            if first.grade != second.grade and not (first.recommended and second.recommended):
                yield "graded_differently", _with_grade(first), _with_grade(second)
        elif first:
            yield "only_first", _with_grade(first), None
        elif second:
            yield "only_second", None, _with_grade(second)


def _with_grade(action: GradedAction) -> str:
    return action.name if action.recommended else f"{action.name} ({action.grade})"


def _text_differences(
    task: Task, shared: SharedList, ours: WindowLabel, theirs: WindowLabel
) -> Iterator[tuple[Kind, str | None, str | None]]:
    agreed = shared.partners.values()
    left_over = [name for name in shared.second if name not in agreed]
    for name, verdict in shared.first.items():
        if verdict.matched:
            continue
        if task == "recommendation" and (grade := _other_grade(name, theirs)):
            yield "graded_differently", name, grade
        elif verdict.surplus:
            yield "granularity", name, verdict.reference
        elif task == "active_risks" and (other := _other_grain(name, verdict.reference, left_over)):
            left_over.remove(other)
            yield "granularity", name, other
        else:
            yield "only_first", name, None
    for name in left_over:
        if task == "recommendation" and (grade := _other_grade(name, ours)):
            yield "graded_differently", grade, name
        elif (back := shared.second[name]).matched or back.surplus:
            yield "granularity", back.reference, name
        else:
            yield "only_second", None, name


def _other_grade(name: str, label: WindowLabel) -> str | None:
    for action in label.actions or ():
        is_free_text = action.event_id is None
        if is_free_text and not action.recommended and action.name.lower() == name.lower():
            return _with_grade(action)
    return None


def _other_grain(name: str, nearest: str | None, left_over: list[str]) -> str | None:
    """The nearest item, if it too is unmatched and exactly one of the two is a broad term."""
    if (
        nearest
        and nearest in left_over
        and bool(_BROAD.search(name)) != bool(_BROAD.search(nearest))
    ):
        return nearest
    return None
