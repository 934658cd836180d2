"""Algorithm 2: the loop that keeps ICU-Evo's memory up, and what the predictor is shown of it."""

from dataclasses import asdict
from typing import ClassVar, Literal, get_args

from icubench.realicu.bedside.admission import admission_summary
from icubench.realicu.systems.history import history_text
from icubench.realicu.systems.icu_evo import memory_text, updates
from icubench.realicu.systems.icu_evo.memory import Episode, History, Insight, Memory, Update
from icubench.realicu.systems.interface import System, View
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import Patient, Window

Part = Literal["working", "trends", "events", "trajectory", "insights"]
PARTS: tuple[Part, ...] = get_args(Part)


class IcuEvo(System):
    hidden: ClassVar[Part | None] = None  # from the predictor, in an ablation

    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self.memory = Memory.of(patient)

    @classmethod
    def without(cls, part: Part) -> type[System]:
        """Table 3's ablation. Upkeep asks what the whole system asks, so it is paid for once."""
        return type(f"{cls.__name__}Without{part.title()}", (cls,), {"hidden": part})

    async def observe(self, window: Window) -> None:
        await self._know_history()
        self.memory.observe(window)
        if (window.index + 1) % self.tools.settings.assessment_every == 0:
            self.commit(await self.assessment_agent())
        if (window.index + 1) % self.tools.settings.insight_every == 0:
            self.commit(await self.insight_agent())

    async def show(self, window: Window) -> View:
        await self._know_history()
        parts = self.parts(window)
        if self.hidden:
            parts[self.hidden] = ""
        text = self.tools.templates.render("memory", now=self.span(window), **parts)
        return View(text, covered_windows=window.index + 1)

    def commit(self, update: Update) -> None:
        self.memory.apply(update)
        self.tools.save(**asdict(update))

    def static_context(self) -> str:
        if self.tools.settings.history:
            return self.prompt_opening
        history = self.memory.history and f"Before the ICU: {self.memory.history}"
        return "\n".join(filter(None, [self.introduction(), history]))

    def parts(self, window: Window) -> dict[str, str]:
        """The patient and the five memories as text, within the bounds of the settings."""
        memory, settings, entered = self.memory, self.tools.settings, self.patient.entered
        recent = memory.windows[max(0, window.index + 1 - settings.working_windows) : window.index]
        return {
            "patient": self.static_context(),
            "facts": "",  # the guarded agent's
            "working": self.render([*recent, window]),
            "trends": self.trends_text(window),
            "events": memory_text.critical_events_text(
                memory.critical_events, settings.shown_critical_events, memory, entered
            ),
            "trajectory": memory_text.episodes_text(memory.episodes, settings.shown_episodes),
            "insights": self._hypotheses(accepted=True),
        }

    def trends_text(self, window: Window) -> str:
        memory = self.memory
        scopes = {
            "The stay so far": memory.trends,
            "The current window": memory.trends_of([window]),
        }
        trends = {scope: trend.render(self.patient.entered) for scope, trend in scopes.items()}
        return "\n".join(f"{scope}\n{text}" for scope, text in trends.items() if text)

    async def assessment_agent(self) -> Episode:
        """Equation 6: summarise the last block of windows and pick its critical events."""
        block = self.memory.windows[-self.tools.settings.assessment_every :]
        question = self.tools.templates.render(
            "episode",
            patient=self.static_context(),
            previous=memory_text.episodes_text(self.memory.episodes[-1:], 1),
            windows=self.render(block),
            trends=self.memory.trends_of(block).render(self.patient.entered),
            most_critical_events=updates.MOST_CRITICAL_EVENTS,
        )
        answer = await self.tools.ask(question, updates.EpisodeReply, purpose="assessment")
        return updates.episode_from(answer.value, block, self.tools)

    async def insight_agent(self) -> Insight:
        """Equation 7: weigh hypotheses against what was recorded since the last such step."""
        memory, entered = self.memory, self.patient.entered
        period = memory.windows[-self.tools.settings.insight_every :]
        episodes = [e for e in memory.episodes[-len(period) :] if e.last_window >= period[0].index]
        critical = [event for episode in episodes for event in episode.critical_events]
        trends = memory.trends_of(period).render(entered)
        question = self.tools.templates.render(
            "insight",
            patient=self.static_context(),
            accepted=self._hypotheses(accepted=True),
            others=self._hypotheses(accepted=False),
            trajectory=memory_text.episodes_text(episodes, len(episodes)),
            events=memory_text.critical_events_text(critical, len(critical), memory, entered),
            trends=trends,
            most_new=updates.MOST_NEW_HYPOTHESES,
        )
        answer = await self.tools.ask(question, updates.InsightReply, purpose="insight")
        return updates.insight_from(
            answer.value,
            memory.hypotheses,
            self.tools,
            now=period[-1].index,
            shown={event.event_id for event in critical},
            trends_shown=bool(trends),
        )

    async def _know_history(self) -> None:
        """Without the shared summary ICU-Evo writes its own, as in the released code."""
        if self.memory.history is not None:
            return
        summary = ""
        if self.tools.settings.history:
            summary = admission_summary(self.patient)
        elif record := history_text(self.patient, self.tools.settings.history_tokens):
            question = self.tools.templates.render("history", record=record)
            answer = await self.tools.ask(question, updates.HistoryReply, purpose="history")
            summary = " ".join(answer.value.summary.split()) if answer.value else ""
        self.commit(History(summary))

    def _hypotheses(self, *, accepted: bool) -> str:
        bank, most = self.memory.hypotheses.values(), self.tools.settings.shown_hypotheses
        wanted = (entry for entry in bank if (entry.state == "accepted") == accepted)
        return memory_text.hypotheses_text(wanted, most, self.memory, self.patient.entered)
