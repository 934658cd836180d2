"""`icu-evo-guarded`: where each of the four additions joins ICU-Evo's loop."""

from dataclasses import replace
from datetime import timedelta
from typing import ClassVar, Literal, get_args

from icubench.models.interface import estimate_tokens
from icubench.realicu.answers import Failure, Recommendation
from icubench.realicu.systems.guarded import evidence_decay
from icubench.realicu.systems.guarded.budget import first_words, last_lines, most_that_fit
from icubench.realicu.systems.guarded.facts import Facts
from icubench.realicu.systems.guarded.guard import MOST_LISTED, guarded_recommendation
from icubench.realicu.systems.icu_evo import memory_text, updates
from icubench.realicu.systems.icu_evo.agent import IcuEvo
from icubench.realicu.systems.icu_evo.memory import Hypothesis, Insight, by_number
from icubench.realicu.systems.interface import System, View
from icubench.realicu.systems.predictor import instructions
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import Patient, Window
from icubench.records.render import ids_in

Addition = Literal["facts", "doubt", "guard", "budget"]
ADDITIONS: tuple[Addition, ...] = get_args(Addition)

# Of `prompt_tokens`, for the predictor's prompt. The guard and the memory's upkeep take the rest.
_PROMPT_SHARE = 0.6
# What changes slowly has a fixed share, so that a busy window leaves the cached prefix as it is.
_SHARES = {"trajectory": 0.18, "events": 0.06, "insights": 0.08}
_PATIENT_SHARE = 0.25  # at most; an ordinary admission summary takes half of it
_FACTS_SHARE = 0.75  # at most, of what is left after those
_WORKING_SHARE = 0.6  # at least, of what is left after the facts too; trends get the rest
_SPARE_TOKENS = 400  # for headings, the chat template and the reply's schema


class Guarded(IcuEvo):
    dropped: ClassVar[Addition | None] = None

    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self.facts = Facts()
        self.room = int(tools.settings.prompt_tokens * _PROMPT_SHARE) - _fixed_tokens(tools)

    @classmethod
    def lacking(cls, addition: Addition) -> type[System]:
        return type(f"{cls.__name__}Without{addition.title()}", (cls,), {"dropped": addition})

    async def observe(self, window: Window) -> None:
        self.facts.add(window)
        await super().observe(window)

    async def recommend(self, masked_window: Window) -> Recommendation | Failure | View:
        view = await self.show(masked_window)
        if self.dropped == "guard":
            return view
        facts = first_words(self._facts(masked_window), self.room // 2)
        if not facts or self.dropped == "budget":
            return await guarded_recommendation(self.tools, view, view.text, facts)
        record = self._brief_record(masked_window, facts)
        # The check compares wordings, so it needs only the first facts: allergies and what runs.
        return await guarded_recommendation(
            self.tools, view, record, first_words(facts, self.room // 12)
        )

    def trends_text(self, window: Window) -> str:
        if self.dropped == "budget":
            return super().trends_text(window)
        return self.memory.trends.outline(self.patient.entered)

    def parts(self, window: Window) -> dict[str, str]:
        parts = super().parts(window) | {"facts": self._facts(window)}
        if self.dropped == "budget":
            return parts | {"insights": self._standing(self.tools.settings.shown_hypotheses)}
        fitted = self._slow_parts(parts["patient"])
        room = self.room - sum(map(estimate_tokens, fitted.values()))
        fitted["facts"] = first_words(parts["facts"], int(room * _FACTS_SHARE))
        room -= estimate_tokens(fitted["facts"])
        for_working = min(estimate_tokens(parts["working"]), int(room * _WORKING_SHARE))
        fitted["trends"] = first_words(parts["trends"], room - for_working)
        fitted["working"] = last_lines(parts["working"], room - estimate_tokens(fitted["trends"]))
        return fitted

    async def insight_agent(self) -> Insight:
        insight = await super().insight_agent()
        if self.dropped == "doubt":
            return insight
        before, standing = self.memory.hypotheses, by_number(self._accepted())
        changed = standing | by_number(insight.hypotheses)
        challenge = await self._challenge({number: changed[number] for number in standing})
        changed |= by_number(challenge.hypotheses)
        judged = (
            evidence_decay.judged_by_weight(entry, self._weight(entry), before.get(number))
            for number, entry in changed.items()
        )
        return Insight(
            hypotheses=tuple(entry for entry in judged if entry != before.get(entry.number)),
            invented_citations=insight.invented_citations + challenge.invented_citations,
            discarded=insight.discarded + challenge.discarded,
        )

    async def _challenge(self, standing: dict[int, Hypothesis]) -> Insight:
        """Ask only for what speaks against the standing hypotheses in the latest period."""
        if not standing:
            return Insight()
        settings = self.tools.settings
        period = self.memory.windows[-settings.insight_every :]
        windows = last_lines(self.render(period), self.room // 3)
        trends = self.memory.trends_of(period).outline(self.patient.entered)
        question = self.tools.templates.render(
            "challenge",
            hypotheses=self._standing(settings.shown_hypotheses),
            windows=windows,
            trends=trends,
        )
        answer = await self.tools.ask(question, evidence_decay.ChallengeReply, purpose="challenge")
        return updates.insight_from(
            answer.value.as_insight() if answer.value else None,
            standing,
            self.tools,
            now=period[-1].index,
            shown=ids_in(windows) & self.memory.events.keys(),
            trends_shown=bool(trends),
        )

    def _brief_record(self, window: Window, facts: str) -> str:
        """Red flags rest on the patient, the facts and the present, not on the stay's story."""
        return self.tools.templates.render(
            "memory",
            **dict.fromkeys(("trajectory", "events", "insights", "trends"), ""),
            patient=first_words(self.static_context(), int(_PATIENT_SHARE * self.room)),
            facts=facts,
            working=last_lines(self.render([window]), self.room // 5),
            now=self.span(window),
        )

    def _slow_parts(self, patient: str) -> dict[str, str]:
        memory, settings, entered = self.memory, self.tools.settings, self.patient.entered
        room = {part: int(share * self.room) for part, share in _SHARES.items()}
        return {
            "patient": first_words(patient, int(_PATIENT_SHARE * self.room)),
            "trajectory": most_that_fit(
                lambda most: memory_text.episodes_text(memory.episodes, most),
                settings.shown_episodes,
                room["trajectory"],
            ),
            "events": most_that_fit(
                lambda n: memory_text.critical_events_text(
                    memory.critical_events, n, memory, entered
                ),
                settings.shown_critical_events,
                room["events"],
            ),
            "insights": most_that_fit(self._standing, settings.shown_hypotheses, room["insights"]),
        }

    def _facts(self, window: Window) -> str:
        return (
            "" if self.dropped == "facts" else self.facts.render(self.memory.bedside.state(window))
        )

    def _accepted(self) -> list[Hypothesis]:
        return [entry for entry in self.memory.hypotheses.values() if entry.state == "accepted"]

    def _standing(self, most: int) -> str:
        """The accepted hypotheses: the weightiest, each with its weight."""
        accepted, entered = self._accepted(), self.patient.entered
        if self.dropped == "doubt":
            return memory_text.hypotheses_text(accepted, most, self.memory, entered)
        weights = {entry.number: self._weight(entry) for entry in accepted}
        weighed = (replace(h, text=f"{h.text} (weight {weights[h.number]:.1f})") for h in accepted)
        return memory_text.hypotheses_text(
            weighed, most, self.memory, entered, strength=lambda entry: weights[entry.number]
        )

    def _weight(self, hypothesis: Hypothesis) -> float:
        """As of the latest review, so that prompts between two reviews share their start."""
        settings, seen = self.tools.settings, len(self.memory.windows)
        reviewed = seen - seen % settings.insight_every - 1
        half_life = timedelta(hours=settings.half_life_hours)
        return evidence_decay.weight(hypothesis, self.memory, reviewed, half_life)


def _fixed_tokens(tools: Tools) -> int:
    """What the longest of a prediction's prompts holds besides the record."""
    render = tools.templates.render
    listing = f"{render('system')}\n{render('red_flags', record='', most=MOST_LISTED)}"
    return max(map(estimate_tokens, (instructions(tools.templates), listing))) + _SPARE_TOKENS
