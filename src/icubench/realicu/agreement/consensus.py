"""The labels that most annotators share. All others are dropped, as in the paper."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from icubench.realicu.agreement.overlap import LIST_TASKS, Labels, Overlap, item_names
from icubench.realicu.answers import Finding, GradedAction, WindowLabel
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.names import Task

_Item = TypeVar("_Item", Finding, GradedAction)


class Candidate(NamedTuple):
    """A status or a list item, with all who gave it."""

    span: Span
    task: Task
    wordings: Mapping[str, str]  # by label set; the first is the one that is kept
    kept: bool


@dataclass(frozen=True)
class Consensus:
    labels: Labels
    candidates: Sequence[Candidate]  # those not kept are what there is to adjudicate
    single_windows: int  # labelled by one set alone, so neither agreed nor disputed

    def keep_counts(self, task: Task) -> tuple[int, int]:
        """Raw and kept labels, as in Table 11, where a window has one raw status."""
        of_task = [candidate for candidate in self.candidates if candidate.task == task]
        raw = len({c.span for c in of_task}) if task == "patient_status" else len(of_task)
        return raw, sum(candidate.kept for candidate in of_task)


def consensus(sets: Mapping[str, Labels], overlaps: Iterable[Overlap]) -> Consensus:
    """Keep what more than half of those who labelled a task at a window gave, and at least two."""
    pairs = {(overlap.first, overlap.second): overlap for overlap in overlaps}
    labels, candidates, single_windows = {}, [], 0
    for span in sorted(set().union(*sets.values())):
        given = {name: windows[span] for name, windows in sets.items() if span in windows}
        if len(given) < 2:
            single_windows += 1
            continue
        found = _status_candidates(span, given)
        for task in LIST_TASKS:
            found += _item_candidates(span, task, given, pairs)
        candidates += found
        label = _agreed_label(given, [candidate for candidate in found if candidate.kept])
        if (label.status, label.problems, label.actions, label.red_flags) != (None,) * 4:
            labels[span] = label
    return Consensus(labels, candidates, single_windows)


def _is_majority(votes: int, voters: int) -> bool:
    return votes >= 2 and 2 * votes > voters


def _status_candidates(span: Span, given: Mapping[str, WindowLabel]) -> list[Candidate]:
    votes = {name: label.status for name, label in given.items() if label.status}
    if len(votes) < 2:
        return []
    camps = [{n: s for n, s in votes.items() if s == status} for status in Counter(votes.values())]
    return [Candidate(span, "patient_status", c, _is_majority(len(c), len(votes))) for c in camps]


def _item_candidates(
    span: Span,
    task: Task,
    given: Mapping[str, WindowLabel],
    pairs: Mapping[tuple[str, str], Overlap],
) -> list[Candidate]:
    """Each item gathers, from every later set, the item that it was paired with."""
    free = {
        name: list(items)
        for name, label in given.items()
        if (items := item_names(label, task)) is not None
    }
    voters, found = list(free), []
    if len(voters) < 2:
        return []
    for position, name in enumerate(voters):
        for item in free[name]:
            wordings = {name: item}
            for other in voters[position + 1 :]:
                partner = pairs[name, other].lists[span, task].partners.get(item)
                if partner is not None and partner in free[other]:
                    free[other].remove(partner)
                    wordings[other] = partner
            found.append(Candidate(span, task, wordings, _is_majority(len(wordings), len(voters))))
    return found


def _agreed_label(given: Mapping[str, WindowLabel], kept: Sequence[Candidate]) -> WindowLabel:
    def agreed(task: Task, lists: Mapping[str, Sequence[_Item] | None]) -> list[list[_Item]] | None:
        """Each kept item, in all its supporters' versions. Losing every item does not make a list
        empty: "there is none" needs a majority like any other label."""
        versions = [
            [
                next(item for item in lists[name] or () if item.name == wording)
                for name, wording in candidate.wordings.items()
            ]
            for candidate in kept
            if candidate.task == task
        ]
        sizes = [len(items) for items in lists.values() if items is not None]
        return versions if versions or _is_majority(sizes.count(0), len(sizes)) else None

    problems = agreed("active_risks", {name: label.problems for name, label in given.items()})
    flags = agreed("red_flags", {name: label.red_flags for name, label in given.items()})
    actions = agreed("recommendation", {name: _positives(label) for name, label in given.items()})
    supporters = [name for c in kept if c.task == "patient_status" for name in c.wordings]
    first = next(iter(given.values()))
    unlabelled = WindowLabel(first.index, first.start, first.end, None, None, None, None)
    return replace(
        given[supporters[0]] if supporters else unlabelled,
        domains=(),  # they were not compared
        problems=None if problems is None else tuple(map(_merged_finding, problems)),
        actions=None if actions is None else (*map(_merged_action, actions), *_harmful(given)),
        red_flags=None if flags is None else tuple(map(_merged_finding, flags)),
    )


def _positives(label: WindowLabel) -> list[GradedAction] | None:
    return None if label.actions is None else [a for a in label.actions if a.recommended]


def _merged_finding(versions: Sequence[Finding]) -> Finding:
    evidence = {event_id for version in versions for event_id in version.evidence}
    return replace(versions[0], evidence=tuple(sorted(evidence)))


def _merged_action(versions: Sequence[GradedAction]) -> GradedAction:
    best = sum(version.grade == "best_practice" for version in versions)
    return replace(
        versions[0], grade="best_practice" if _is_majority(best, len(versions)) else "acceptable"
    )


def _harmful(given: Mapping[str, WindowLabel]) -> list[GradedAction]:
    """Recorded actions that most graded harmful. They have ids, so they need no matcher."""
    graded = [
        {a.event_id: a for a in label.actions if a.grade == "potentially_harmful"}
        for label in given.values()
        if label.actions is not None
    ]
    votes = Counter(event_id for harmful in graded for event_id in harmful if event_id is not None)
    return [
        next(harmful[event_id] for harmful in graded if event_id in harmful)
        for event_id, count in votes.items()
        if _is_majority(count, len(graded))
    ]
