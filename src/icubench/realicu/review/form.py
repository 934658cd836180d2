"""The form that is filled in for a window, and its way to and from a label."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from icubench.core.errors import InputError
from icubench.realicu.answers import Finding, Grade, GradedAction, Status, WindowLabel
from icubench.realicu.review.windows import span_of
from icubench.realicu.windows import WINDOW
from icubench.records.render import ids_in
from icubench.review.database import Item
from icubench.review.study import Remark

_MOST_LETTERS, _MOST_EVENTS = 500, 200
_Wording = Annotated[str, Field(max_length=_MOST_LETTERS)]
_Evidence = Annotated[list[int], Field(max_length=_MOST_EVENTS)]


class Entry(BaseModel):
    """A problem, a missed action or a red flag."""

    name: _Wording
    evidence: _Evidence = []


class Graded(BaseModel):
    """The paper labels critical interventions only, so `routine` leaves an action out."""

    id: int
    name: _Wording  # left empty, the action keeps the wording that it came with
    grade: Grade | Literal["routine"] | None = None


_Entries = Annotated[list[Entry], Field(max_length=100)]


class Form(BaseModel):
    status: Status | None = None
    reason: Remark = ""
    evidence: _Evidence = []
    problems: _Entries = []
    actions: list[Graded] = []
    missed: _Entries = []
    red_flags: _Entries = []
    basis: _Wording = ""  # of an adjudication: a digest of the answers that it settled

    def check(self, item: Item, *, done: bool) -> None:
        if [a.id for a in self.actions] != [a["id"] for a in item.content["actions"]]:
            raise InputError("These are not the actions of this window. Reload the page.")
        if done and not (self.status and all(action.grade for action in self.actions)):
            raise InputError("Choose a status and grade every action before finishing.")

    @property
    def verdicts(self) -> object:
        """All that a coordinator rules on: no reason, citation or wording of a recorded action."""
        lists = (self.problems, self.missed, self.red_flags)
        names = [sorted({found.name for found in _findings(entries)}) for entries in lists]
        return [self.status, [action.grade for action in self.actions], names]

    def as_label(self, item: Item, entered: datetime) -> WindowLabel:
        start, end = (entered + timedelta(seconds=round(h * 3600)) for h in span_of(item)[1:])
        recorded = [
            GradedAction(action.name.strip() or came["name"], action.grade, event_id=action.id)
            for action, came in zip(self.actions, item.content["actions"], strict=True)
            if action.grade is not None and action.grade != "routine"
        ]
        # The label format has no place for an action's evidence but its rationale.
        missed = [
            GradedAction(found.name, "best_practice", " ".join(f"[{n}]" for n in found.evidence))
            for found in _findings(self.missed)
        ]
        return WindowLabel(
            index=(start - entered) // WINDOW,
            start=start,
            end=end,
            status=self.status,
            problems=_findings(self.problems),
            actions=(*recorded, *missed),
            red_flags=_findings(self.red_flags),
            status_reason=self.reason.strip(),
            status_evidence=tuple(self.evidence),
        )


def blank_form(item: Item) -> Form:
    return Form(actions=[Graded(id=a["id"], name=a["name"]) for a in item.content["actions"]])


def filled_form(item: Item, label: WindowLabel) -> Form:
    """Recorded actions that the label does not grade are left to be graded."""
    form = blank_form(item)
    given = {action.event_id: action for action in label.actions or ()}
    for action in form.actions:
        if known := given.get(action.id):
            action.name, action.grade = known.name[:_MOST_LETTERS], known.grade
    recorded = {action.id for action in form.actions}
    missed = [a for a in label.actions or () if a.recommended and a.event_id not in recorded]
    return Form(
        status=label.status,
        reason=label.status_reason,
        evidence=list(label.status_evidence[:_MOST_EVENTS]),
        problems=[_entry(found.name, found.evidence) for found in label.problems or ()],
        actions=form.actions,
        missed=[_entry(action.name, sorted(ids_in(action.reason))) for action in missed],
        red_flags=[_entry(found.name, found.evidence) for found in label.red_flags or ()],
    )


def prefilled_form(item: Item, label: WindowLabel) -> Form:
    """Without the model's reason: it would outlive a change of status, as the reviewer's words."""
    return filled_form(item, replace(label, status_reason="", status_evidence=()))


def _findings(entries: Iterable[Entry]) -> tuple[Finding, ...]:
    """A line that is typed twice is one finding, with the citations of both."""
    found: dict[str, Finding] = {}
    for entry in entries:
        if name := entry.name.strip():
            first = found.get(name.lower(), Finding(name))
            evidence = tuple(dict.fromkeys((*first.evidence, *entry.evidence)))
            found[name.lower()] = replace(first, evidence=evidence)
    return tuple(found.values())


def _entry(name: str, evidence: Sequence[int]) -> Entry:
    """Cut to fit, since a model may write more than the form takes."""
    return Entry(name=name[:_MOST_LETTERS], evidence=list(evidence[:_MOST_EVENTS]))
