"""Where two label sets labelled the same thing, and which of their items say the same.

A recorded action is an event, and is paired by its id. Only free text goes to the matcher.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from typing import NamedTuple

from icubench.realicu.answers import Finding, Grade, GradedAction, WindowLabel
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.matching.interface import Matcher, Role
from icubench.realicu.matching.red_flags import forbidden_action
from icubench.realicu.names import Task
from icubench.realicu.scoring.pairing import Comparison, ItemVerdict, pair_lists
from icubench.realicu.scoring.protocols import distinct

Labels = Mapping[Span, WindowLabel]


class FreeText(NamedTuple):
    """A list whose items have only their wording to be paired by."""

    task: Task
    role: Role
    grades: tuple[Grade, ...] = ()  # of actions: those that count as the same verdict

    def items(self, label: WindowLabel) -> Sequence[Finding | GradedAction] | None:
        """None if the task is not labelled."""
        if self.task != "recommendation":
            return label.problems if self.task == "active_risks" else label.red_flags
        if label.actions is None:
            return None
        return [a for a in label.actions if a.event_id is None and a.grade in self.grades]

    def names(self, label: WindowLabel) -> tuple[str, ...] | None:
        items = self.items(label)
        return None if items is None else distinct(item.name for item in items)


PROBLEMS = FreeText("active_risks", "problem")
MISSED = FreeText("recommendation", "action", ("best_practice", "acceptable"))
RED_FLAGS = FreeText("red_flags", "warning")
SCORED_LISTS = (PROBLEMS, MISSED, RED_FLAGS)
ACTION_LISTS = (
    MISSED,
    FreeText("recommendation", "action", ("potentially_harmful",)),
    FreeText("recommendation", "action", ("insufficient_data",)),
)
ALL_LISTS = (PROBLEMS, *ACTION_LISTS, RED_FLAGS)


class SharedList(NamedTuple):
    """Two sets' items of one list at one window, paired one to one."""

    first: Mapping[str, ItemVerdict]  # the first set's items, against the second's
    second: Mapping[str, ItemVerdict]  # the other way round: it only explains disagreements

    @property
    def partners(self) -> dict[str, str]:
        """The agreed items: the second's wording by the first's."""
        return {name: v.reference for name, v in self.first.items() if v.matched and v.reference}


@dataclass(frozen=True)
class Overlap:
    """Two label sets, side by side at the windows that both have."""

    first: str
    second: str
    windows: Mapping[Span, tuple[WindowLabel, WindowLabel]]
    lists: Mapping[tuple[Span, FreeText], SharedList]  # where both labelled the task

    def sizes(self, span: Span, listed: FreeText) -> tuple[int, int, int]:
        """How many items of a scored task both gave, the first gave, and the second gave."""
        shared = self.lists[span, listed]
        ours, theirs = (
            {event for event, action in recorded_actions(label).items() if action.recommended}
            if listed == MISSED
            else set()
            for label in self.windows[span]
        )
        return (
            len(shared.partners) + len(ours & theirs),
            len(shared.first) + len(ours),
            len(shared.second) + len(theirs),
        )


def recorded_actions(label: WindowLabel) -> dict[int, GradedAction]:
    """By event id. If a label grades an event twice, its first grade stands."""
    found: dict[int, GradedAction] = {}
    for action in label.actions or ():
        if action.event_id is not None:
            found.setdefault(action.event_id, action)
    return found


def overlaps(sets: Mapping[str, Labels], matcher: Matcher) -> list[Overlap]:
    """Every two of the named sets, in the order given. `matcher` must be a strict one."""
    return [_overlap(a, b, sets[a], sets[b], matcher) for a, b in combinations(sets, 2)]


def _overlap(first: str, second: str, ours: Labels, theirs: Labels, matcher: Matcher) -> Overlap:
    windows = {span: (ours[span], theirs[span]) for span in sorted(ours.keys() & theirs.keys())}
    both_ways: dict[tuple[Span, FreeText], tuple[Comparison, Comparison]] = {}
    for span, both in windows.items():
        for listed in ALL_LISTS:
            names, others = map(listed.names, both)
            if names is not None and others is not None:
                forth = _against(names, others, listed.role)
                both_ways[span, listed] = forth, _against(others, names, listed.role)
    paired = pair_lists(chain.from_iterable(both_ways.values()), matcher)
    lists = {
        key: SharedList(
            first=dict(zip(back.references, paired[forth].verdicts, strict=True)),
            second=dict(zip(forth.references, paired[back].verdicts, strict=True)),
        )
        for key, (forth, back) in both_ways.items()
    }
    return Overlap(first, second, windows, lists)


def _against(names: tuple[str, ...], references: tuple[str, ...], role: Role) -> Comparison:
    phrases = tuple(map(forbidden_action, names)) if role == "warning" else names
    return Comparison(phrases, references, role, "one_to_one")
