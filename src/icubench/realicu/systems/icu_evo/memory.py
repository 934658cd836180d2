"""What ICU-Evo remembers (Equation 4). It changes only by a window or by an agent's update."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from icubench.realicu.bedside.tracker import Bedside
from icubench.realicu.systems.icu_evo.trends import Trends
from icubench.realicu.windows import Patient, Window
from icubench.records.events import Event


@dataclass(frozen=True)
class CriticalEvent:
    event_id: int
    reason: str


@dataclass(frozen=True)
class Support:
    """The evidence on one side of a hypothesis. Each event and each period's trend counts once."""

    event_ids: tuple[int, ...] = ()
    trend_windows: tuple[int, ...] = ()  # the last window of each period

    def __len__(self) -> int:
        return len(self.event_ids) + len(self.trend_windows)


@dataclass(frozen=True)
class Hypothesis:
    number: int  # from 1
    text: str
    proposed_window: int
    updated_window: int
    supporting: Support = Support()
    counter: Support = Support()
    state: Literal["accepted", "rejected", "retired"] = "rejected"  # retired was accepted once

    @property
    def margin(self) -> int:
        """The pieces of evidence for it, less those against."""
        return len(self.supporting) - len(self.counter)


@dataclass(frozen=True)
class History:
    """The pre-ICU record, summed up; blank if there is none or the model failed."""

    summary: str
    step: Literal["history"] = "history"


@dataclass(frozen=True)
class Episode:
    """The Assessment Agent's update. If the model failed, it has no summary and no events."""

    first_window: int
    last_window: int
    summary: str = ""
    evidence: tuple[int, ...] = ()
    critical_events: tuple[CriticalEvent, ...] = ()
    invented_citations: int = 0
    step: Literal["assessment"] = "assessment"


@dataclass(frozen=True)
class Insight:
    """The Insight Agent's update: the hypotheses that it added or changed."""

    hypotheses: tuple[Hypothesis, ...] = ()
    invented_citations: int = 0
    discarded: int = 0  # proposals and updates without a valid citation, or beyond the limit
    step: Literal["insight"] = "insight"


Update = History | Episode | Insight


@dataclass
class Memory:
    """Nothing is ever deleted from it. Settings bound only what a prompt shows."""

    trends: Trends
    bedside: Bedside  # for what windows alone do not tell: the doses that are running
    history: str | None = None  # None until it has been summed up
    vasopressors: dict[int, float] = field(default_factory=dict)  # by window, from the first dose
    windows: list[Window] = field(default_factory=list)  # the last few are the working memory
    events: dict[int, Event] = field(default_factory=dict)  # by id, to look evidence up
    episodes: list[Episode] = field(default_factory=list)
    critical_events: list[CriticalEvent] = field(default_factory=list)
    hypotheses: dict[int, Hypothesis] = field(default_factory=dict)  # the bank, by number

    @classmethod
    def of(cls, patient: Patient) -> "Memory":
        return cls(Trends(patient.entered), Bedside(patient))

    def observe(self, window: Window) -> None:
        """The Observation Agent (Equation 5). Values were put in standard units when read."""
        self.windows.append(window)
        self.events.update((event.id, event) for event in window.events if event.id is not None)
        self.bedside.observe(window)
        dose = self.bedside.vasopressor_dose()
        if dose or (dose is not None and self.vasopressors):
            self.vasopressors[window.index] = dose
        self.trends.add(window, self.vasopressors.get(window.index))

    def trends_of(self, windows: Sequence[Window]) -> Trends:
        return Trends.of(windows, self.vasopressors)

    def apply(self, update: Update) -> None:
        match update:
            case History():
                self.history = update.summary
            case Episode():
                self.episodes.append(update)
                self.critical_events += update.critical_events
            case Insight():
                self.hypotheses |= by_number(update.hypotheses)


def by_number(hypotheses: Iterable[Hypothesis]) -> dict[int, Hypothesis]:
    return {hypothesis.number: hypothesis for hypothesis in hypotheses}
