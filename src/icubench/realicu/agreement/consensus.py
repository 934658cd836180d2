"""The labels that most annotators share. All others are dropped, as in the paper."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from icubench.realicu.agreement.overlap import (
    ACTION_LISTS,
    ALL_LISTS,
    PROBLEMS,
    RED_FLAGS,
    SCORED_LISTS,
    FreeText,
    Labels,
    Overlap,
    recorded_actions,
)
from icubench.realicu.answers import Finding, GradedAction, WindowLabel
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.names import Task
from icubench.records.render import ids_in

_Given = Mapping[str, WindowLabel]  # one window's labels, by label set


class Candidate(NamedTuple):
    """A status, a verdict on a recorded action or a list item, with all who gave it."""

    span: Span
    listed: FreeText | None  # None for a status
    wordings: Mapping[str, str]  # by label set; the first is the one that is kept
    kept: bool
    event_id: int | None = None


@dataclass(frozen=True)
class Consensus:
    labels: Labels
    candidates: Sequence[Candidate]  # those not kept are what there is to adjudicate
    single_windows: int  # labelled by one set alone, so neither agreed nor disputed

    def keep_counts(self, task: Task) -> tuple[int, int]:
        """Raw and kept labels, as in Table 11, where a window has one raw status."""
        listed = {scored.task: scored for scored in SCORED_LISTS}.get(task)
        of_task = [candidate for candidate in self.candidates if candidate.listed == listed]
        raw = len(of_task) if listed else len({candidate.span for candidate in of_task})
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
        found = [*_status_candidates(span, given), *_event_candidates(span, given)]
        for listed in ALL_LISTS:
            found += _text_candidates(span, listed, given, pairs)
        candidates += found
        label = _agreed_label(given, [candidate for candidate in found if candidate.kept])
        if (label.status, label.problems, label.actions, label.red_flags) != (None,) * 4:
            labels[span] = label
    return Consensus(labels, candidates, single_windows)


def is_majority(votes: int, voters: int) -> bool:
    return votes >= 2 and 2 * votes > voters


def _status_candidates(span: Span, given: _Given) -> list[Candidate]:
    votes = {name: label.status for name, label in given.items() if label.status}
    if len(votes) < 2:
        return []
    camps = [{n: s for n, s in votes.items() if s == status} for status in Counter(votes.values())]
    return [Candidate(span, None, camp, is_majority(len(camp), len(votes))) for camp in camps]


def _event_candidates(span: Span, given: _Given) -> Iterator[Candidate]:
    """One for each verdict on each event. A set that leaves the event out votes for none."""
    voters = {
        name: recorded_actions(label) for name, label in given.items() if label.actions is not None
    }
    if len(voters) < 2:
        return
    for event_id in sorted(set().union(*voters.values())):
        votes = {name: graded[event_id] for name, graded in voters.items() if event_id in graded}
        for listed in ACTION_LISTS:
            if camp := {name: a.name for name, a in votes.items() if a.grade in listed.grades}:
                yield Candidate(span, listed, camp, is_majority(len(camp), len(voters)), event_id)


def _text_candidates(
    span: Span, listed: FreeText, given: _Given, pairs: Mapping[tuple[str, str], Overlap]
) -> Iterator[Candidate]:
    """Each item gathers, from every later set, the item that it was paired with."""
    free = {
        name: list(items)
        for name, label in given.items()
        if (items := listed.names(label)) is not None
    }
    if len(voters := list(free)) < 2:
        return
    for position, name in enumerate(voters):
        for item in free[name]:
            wordings = {name: item}
            for other in voters[position + 1 :]:
                partner = pairs[name, other].lists[span, listed].partners.get(item)
                if partner is not None and partner in free[other]:
                    free[other].remove(partner)
                    wordings[other] = partner
            yield Candidate(span, listed, wordings, is_majority(len(wordings), len(voters)))


def _agreed_label(given: _Given, kept: Sequence[Candidate]) -> WindowLabel:
    first = next(iter(given.values()))
    of_status = [given[name] for c in kept if c.listed is None for name in c.wordings]
    return WindowLabel(
        first.index,
        first.start,
        first.end,
        status=of_status[0].status if of_status else None,
        status_reason=_first_reason(label.status_reason for label in of_status),
        status_evidence=_all_cited(label.status_evidence for label in of_status),
        problems=_agreed_findings(PROBLEMS, given, kept),
        actions=_agreed_actions(given, kept),
        red_flags=_agreed_findings(RED_FLAGS, given, kept),
    )


def _agreed_findings(
    listed: FreeText, given: _Given, kept: Sequence[Candidate]
) -> tuple[Finding, ...] | None:
    merged = []
    for candidate in kept:
        if candidate.listed == listed:
            versions = [v for v in _versions(candidate, listed, given) if isinstance(v, Finding)]
            reason = _first_reason(version.reason for version in versions)
            evidence = _all_cited(version.evidence for version in versions)
            merged.append(Finding(versions[0].name, reason, evidence))
    lists = [listed.items(label) for label in given.values()]
    return tuple(merged) if merged or _most_gave_none(lists) else None


def _agreed_actions(given: _Given, kept: Sequence[Candidate]) -> tuple[GradedAction, ...] | None:
    recommended = [
        None if label.actions is None else [a for a in label.actions if a.recommended]
        for label in given.values()
    ]
    voters, merged = len(recommended) - recommended.count(None), []
    for candidate in kept:
        if (listed := candidate.listed) and listed in ACTION_LISTS:
            versions = _versions(candidate, listed, given)
            merged.append(
                _merged_action([v for v in versions if isinstance(v, GradedAction)], voters)
            )
    return tuple(merged) if merged or _most_gave_none(recommended) else None


def _most_gave_none(lists: Iterable[Sequence[object] | None]) -> bool:
    """Losing every item does not make a list empty: "there is none" needs a majority too."""
    sizes = [len(items) for items in lists if items is not None]
    return is_majority(sizes.count(0), len(sizes))


def _versions(
    candidate: Candidate, listed: FreeText, given: _Given
) -> list[Finding | GradedAction]:
    """The candidate as each of its supporters gave it."""
    if candidate.event_id is not None:
        return [recorded_actions(given[name])[candidate.event_id] for name in candidate.wordings]
    return [
        next(item for item in listed.items(given[name]) or () if item.name == wording)
        for name, wording in candidate.wordings.items()
    ]


def _merged_action(versions: Sequence[GradedAction], voters: int) -> GradedAction:
    """Best practice is acceptable too, so a split between the two leaves "acceptable" agreed."""
    grade, votes = Counter(version.grade for version in versions).most_common(1)[0]
    reason = _first_reason(version.reason for version in versions)
    uncited = sorted(set(_all_cited(ids_in(v.reason) for v in versions)) - ids_in(reason))
    return replace(
        versions[0],
        grade=grade if is_majority(votes, voters) else "acceptable",
        reason=" ".join([reason, *(f"[{event_id}]" for event_id in uncited)]).strip(),
    )


def _first_reason(reasons: Iterable[str]) -> str:
    return next(filter(None, reasons), "")


def _all_cited(citations: Iterable[Iterable[int]]) -> tuple[int, ...]:
    return tuple(sorted(set[int]().union(*citations)))
