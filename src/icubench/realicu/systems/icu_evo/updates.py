"""What the agents reply, and the rules by which a reply becomes an update of the memory."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel

from icubench.models.interface import short_list, short_text
from icubench.realicu.systems.icu_evo.memory import (
    CriticalEvent,
    Episode,
    Hypothesis,
    Insight,
    Support,
)
from icubench.realicu.systems.tools import EventId, Evidence, Tools
from icubench.realicu.windows import Window

MOST_CRITICAL_EVENTS = 6
MOST_NEW_HYPOTHESES = 2
_MOST_UPDATES = 10
_TrendsSay = Literal["support", "counter", "neither"]


class HistoryReply(BaseModel):
    summary: Annotated[str, short_text(1800)]


class CriticalEventReply(BaseModel):
    event_id: EventId
    reason: Annotated[str, short_text(120)]


class EpisodeReply(BaseModel):
    summary: Annotated[str, short_text(900)]
    evidence: Evidence
    critical_events: Annotated[list[CriticalEventReply], short_list(MOST_CRITICAL_EVENTS)]


class UpdateReply(BaseModel):
    number: int
    supporting: Evidence
    counter: Evidence
    trends: _TrendsSay


class ProposalReply(BaseModel):
    hypothesis: Annotated[str, short_text(300)]
    supporting: Evidence
    counter: Evidence
    trends: _TrendsSay


class InsightReply(BaseModel):
    updates: Annotated[list[UpdateReply], short_list(_MOST_UPDATES)]
    new: Annotated[list[ProposalReply], short_list(MOST_NEW_HYPOTHESES)]


def episode_from(reply: EpisodeReply | None, block: Sequence[Window], tools: Tools) -> Episode:
    """Equation 6. Only events of the block itself can be cited."""
    episode = Episode(block[0].index, block[-1].index)
    if reply is None:
        return episode
    shown = {event.id for window in block for event in window.events if event.id is not None}
    before = tools.tally.invented_citations
    reasons = {critical.event_id: critical.reason.strip() for critical in reply.critical_events}
    critical = tuple(CriticalEvent(cited, reasons[cited]) for cited in tools.cited(reasons, shown))
    return replace(
        episode,
        summary=" ".join(reply.summary.split()),
        evidence=tools.cited(reply.evidence, shown),
        critical_events=critical[:MOST_CRITICAL_EVENTS],  # not every server enforces the schema
        invented_citations=tools.tally.invented_citations - before,
    )


def insight_from(
    reply: InsightReply | None,
    bank: Mapping[int, Hypothesis],
    tools: Tools,
    *,
    now: int,
    shown: Container[int],
    trends_shown: bool,
) -> Insight:
    """Lines 10 to 13 of Algorithm 2. What cites nothing that was shown changes nothing."""
    if reply is None:
        return Insight()
    before = tools.tally.invented_citations
    changed: dict[int, Hypothesis] = {}

    def weigh(hypothesis: Hypothesis | None, given: UpdateReply | ProposalReply) -> bool:
        trend = {given.trends: (now,)} if trends_shown else {}
        supporting = Support(tools.cited(given.supporting, shown), trend.get("support", ()))
        counter = Support(tools.cited(given.counter, shown), trend.get("counter", ()))
        if hypothesis is None or not hypothesis.text or not (supporting or counter):
            return False
        changed[hypothesis.number] = _judged(hypothesis, supporting, counter, now)
        return True

    updated = sum(weigh(changed.get(u.number) or bank.get(u.number), u) for u in reply.updates)
    added = 0
    for proposal in reply.new:
        if added < MOST_NEW_HYPOTHESES:
            text = " ".join(proposal.hypothesis.split())
            added += weigh(Hypothesis(len(bank) + added + 1, text, now, now), proposal)
    return Insight(
        hypotheses=tuple(changed.values()),
        invented_citations=tools.tally.invented_citations - before,
        discarded=len(reply.updates) + len(reply.new) - updated - added,
    )


def _judged(hypothesis: Hypothesis, supporting: Support, counter: Support, now: int) -> Hypothesis:
    weighed = replace(
        hypothesis,
        updated_window=now,
        supporting=_joined(hypothesis.supporting, supporting),
        counter=_joined(hypothesis.counter, counter),
    )
    if weighed.margin > 0:
        return replace(weighed, state="accepted")
    return replace(weighed, state="rejected" if hypothesis.state == "rejected" else "retired")


def _joined(old: Support, new: Support) -> Support:
    events, trends = old.event_ids + new.event_ids, old.trend_windows + new.trend_windows
    return Support(tuple(dict.fromkeys(events)), tuple(dict.fromkeys(trends)))
