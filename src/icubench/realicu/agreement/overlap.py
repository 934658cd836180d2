"""Where two label sets labelled the same thing, and which of their items say the same."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, combinations
from typing import NamedTuple

from icubench.realicu.answers import Finding, WindowLabel
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.matching.interface import Matcher, Role
from icubench.realicu.matching.red_flags import forbidden_action
from icubench.realicu.names import Task
from icubench.realicu.scoring.pairing import Comparison, ItemVerdict, pair_lists
from icubench.realicu.scoring.protocols import distinct, recommended_actions

Labels = Mapping[Span, WindowLabel]

LIST_TASKS: Mapping[Task, Role] = {
    "active_risks": "problem",
    "recommendation": "action",
    "red_flags": "warning",
}


class SharedList(NamedTuple):
    """Two sets' items for one task at one window, paired one to one."""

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
    lists: Mapping[tuple[Span, Task], SharedList]  # where both labelled the task


def item_names(label: WindowLabel, task: Task) -> tuple[str, ...] | None:
    """The items that a list task is scored on; None if it is not labelled."""
    findings: tuple[Finding, ...] | None
    if task == "recommendation":
        findings = None if label.actions is None else tuple(recommended_actions(label))
    else:
        findings = label.problems if task == "active_risks" else label.red_flags
    return None if findings is None else distinct(finding.name for finding in findings)


def overlaps(sets: Mapping[str, Labels], matcher: Matcher) -> list[Overlap]:
    """Every two of the named sets, in the order given. `matcher` must be a strict one."""
    return [_overlap(a, b, sets[a], sets[b], matcher) for a, b in combinations(sets, 2)]


def _overlap(first: str, second: str, ours: Labels, theirs: Labels, matcher: Matcher) -> Overlap:
    windows = {span: (ours[span], theirs[span]) for span in sorted(ours.keys() & theirs.keys())}
    both_ways: dict[tuple[Span, Task], tuple[Comparison, Comparison]] = {}
    for span, both in windows.items():
        for task, role in LIST_TASKS.items():
            names, others = (item_names(label, task) for label in both)
            if names is not None and others is not None:
                both_ways[span, task] = _against(names, others, role), _against(others, names, role)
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
