"""The Oracle (section 3.3): a model labels each window, knowing how the stay went."""

import asyncio
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache
from random import Random
from typing import Annotated, Any

from pydantic import BaseModel, TypeAdapter, create_model

from icubench.core.templates import Templates
from icubench.models.interface import Model, Outcome, short_list, short_text
from icubench.realicu.answers import ORGAN_SYSTEMS, TOP_K, Grade, GradedAction, Status, WindowLabel
from icubench.realicu.labelling.oracle_prompt import StayRecord
from icubench.realicu.systems.predictor import FindingReply, findings
from icubench.realicu.systems.settings import Settings
from icubench.realicu.systems.tools import EventId, Evidence, Tools
from icubench.realicu.windows import Hindsight, Window
from icubench.records.render import ShownIds
from icubench.runs.job import Records

RECORDS = "oracle.jsonl"
LABEL = TypeAdapter(WindowLabel)

_MOST_HALVINGS = 4
_WINDOWS_AT_ONCE = 8  # each holds a prompt that may fill the context


class ActionReply(BaseModel):
    event_id: EventId
    name: Annotated[str, short_text(80)]
    critical: bool
    reason: Annotated[str, short_text(160)]
    grade: Grade


class OracleReply(BaseModel):
    hemodynamics: Status
    respiratory: Status
    renal_metabolic: Status
    neurology: Status
    reason: Annotated[str, short_text(400)]
    status: Status
    evidence: Evidence
    problems: Annotated[list[FindingReply], short_list(TOP_K)]
    recorded_actions: list[ActionReply]
    missed_actions: Annotated[list[FindingReply], short_list(3)]
    red_flags: Annotated[list[FindingReply], short_list(3)]


@dataclass(frozen=True)
class OracleJob:
    """Labels some windows of one stay, with prompts of up to `tokens` after the instructions."""

    known: Hindsight
    windows: Sequence[Window]
    templates: Templates
    tokens: int
    system: str = "oracle"

    @property
    def name(self) -> str:
        return self.known.course.stay

    async def run(self, model: Model, repeat: int) -> Records:
        record, turn = StayRecord(self.known, self.templates), asyncio.Semaphore(_WINDOWS_AT_ONCE)
        # The first window goes alone: it fills the server's cache and shows what size fits.
        first = await self._label(model, record, self.windows[0], self.tokens)
        tokens = first["room"] if first["outcome"] != Outcome.OVERFLOW else self.tokens

        async def in_turn(window: Window) -> dict[str, Any]:
            async with turn:
                return await self._label(model, record, window, tokens)

        return {RECORDS: [first, *await asyncio.gather(*map(in_turn, self.windows[1:]))]}

    async def _label(
        self, model: Model, record: StayRecord, window: Window, tokens: int
    ) -> dict[str, Any]:
        tools = Tools(model, self.templates, Settings(), Random(0))
        actions = {event.id for event in record.actions_in(window) if event.id is not None}
        # The context may be smaller than was assumed, or its tokenizer more costly.
        for halvings in range(_MOST_HALVINGS + 1):
            room = tokens >> halvings
            text, shared = record.prompt(window, room)
            answer = await tools.ask(text, _reply_type(len(actions)), purpose="oracle")
            if answer.outcome is not Outcome.OVERFLOW:
                break
        row: dict[str, Any] = {
            "stay": self.name,
            "start_hour": window.start_hour,
            "outcome": answer.outcome.value,
            "detail": answer.detail,
            "request_key": answer.key,
            "room": room,
            "refitted": room < self.tokens,
            "block_hours": shared.block_hours,
            "shortened": shared.shortened,
        }
        if reply := answer.value:
            label = _as_label(tools, reply, window, ShownIds(text), actions)
            graded = {action.event_id for action in reply.recorded_actions}
            row["label"] = LABEL.dump_python(label, mode="json")
            row["invented_citations"] = tools.tally.invented_citations
            row["ungraded_actions"] = len(actions - graded)
        return row


def _as_label(
    tools: Tools,
    reply: OracleReply,
    window: Window,
    shown: Container[int],
    gradable_ids: Container[int],
) -> WindowLabel:
    actions: dict[str, GradedAction] = {}
    for item in reply.recorded_actions:
        action = GradedAction(item.name.strip(), item.grade, item.reason.strip(), item.event_id)
        # Whatever is graded well becomes a reference action, so routine care stays out.
        wanted = action.name and (item.critical or not action.recommended)
        if tools.cited([item.event_id], gradable_ids) and wanted:
            actions.setdefault(action.name.lower(), action)
    for missed in findings(tools, reply.missed_actions, shown):
        action = GradedAction(missed.name, "best_practice", missed.reason)
        actions.setdefault(action.name.lower(), action)
    return WindowLabel(
        index=window.index,
        start=window.start,
        end=window.end,
        status=reply.status,
        problems=findings(tools, reply.problems, shown),
        actions=tuple(actions.values()),
        red_flags=findings(tools, reply.red_flags, shown),
        status_reason=reply.reason.strip(),
        status_evidence=tools.cited(reply.evidence, shown),
        domains=tuple((domain, getattr(reply, domain)) for domain in ORGAN_SYSTEMS),
    )


@cache
def _reply_type(actions: int) -> type[OracleReply]:
    """Room for a grade for every action, in few sizes since a provider caches by schema too."""
    most = next((size for size in (4, 16, 64) if size >= actions), actions)
    listed = Annotated[list[ActionReply], short_list(most)]
    return create_model("OracleReply", __base__=OracleReply, recorded_actions=listed)
