"""Against anchoring: evidence fades, and standing hypotheses are challenged with what is new."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from pydantic import BaseModel

from icubench.models.interface import short_list
from icubench.realicu.systems.icu_evo.memory import Hypothesis, Memory, Support
from icubench.realicu.systems.icu_evo.updates import InsightReply, UpdateReply
from icubench.realicu.systems.tools import Evidence
from icubench.realicu.windows import WINDOW

LEAST_WEIGHT = 0.5  # what is left of one piece of support after one half-life


class ObjectionReply(BaseModel):
    number: int
    counter: Evidence
    trends_contradict: bool


class ChallengeReply(BaseModel):
    objections: Annotated[list[ObjectionReply], short_list(5)]

    def as_insight(self) -> InsightReply:
        """The same, as updates that bring no support."""
        updates = [
            UpdateReply(
                number=objection.number,
                supporting=[],
                counter=objection.counter,
                trends="counter" if objection.trends_contradict else "neither",
            )
            for objection in self.objections
        ]
        return InsightReply(updates=updates, new=[])


def weight(hypothesis: Hypothesis, memory: Memory, now: int, half_life: timedelta) -> float:
    """Support less counter-evidence at the window `now`. Each piece starts at 1 and decays."""
    end = memory.windows[now].start + WINDOW

    def faded(side: Support) -> float:
        ages = [end - memory.events[event_id].available for event_id in side.event_ids]
        ages += [(now - window) * WINDOW for window in side.trend_windows]
        return float(sum(0.5 ** (age / half_life) for age in ages))

    return faded(hypothesis.supporting) - faded(hypothesis.counter)


def judged_by_weight(
    hypothesis: Hypothesis, weighs: float, before: Hypothesis | None
) -> Hypothesis:
    """In place of ICU-Evo's count of evidence, in which old support lasts for ever."""
    if weighs >= LEAST_WEIGHT:
        return replace(hypothesis, state="accepted")
    never_accepted = before is None or before.state == "rejected"
    return replace(hypothesis, state="rejected" if never_accepted else "retired")
