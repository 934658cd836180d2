"""The interface of a system under test, built in or a user's own."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from icubench.realicu.answers import Assessment, Failure, Recommendation
from icubench.realicu.bedside.admission import admission_summary
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import WINDOW, Patient, Window
from icubench.records.render import elapsed, render_events

_OLDEST_STATED_AGE = 90  # MIMIC hides ages from here on


@dataclass(frozen=True)
class View:
    """What the shared predictor is shown. It may cite the events whose `[id]` is in `text`."""

    text: str
    covered_windows: int = 1  # how many windows the text draws on (the paper's Table 10)


class System:
    """One instance follows one stay, and is handed its windows one at a time.

    At a window to be predicted it is asked to `recommend` on the window without its actions, then
    to `observe` the whole window, then to `assess` it. Other windows it only observes.

    A memory overrides `observe` and `show`. A system that answers for itself overrides `assess`
    and `recommend`.
    """

    needs_model: ClassVar[bool] = True
    needs_retriever: ClassVar[bool] = False

    def __init__(self, patient: Patient, tools: Tools) -> None:
        self.patient = patient
        self.tools = tools

    async def observe(self, window: Window) -> None:
        """Take in the next window."""

    async def show(self, window: Window) -> View:
        """What the predictor sees. `window` is either masked and not yet observed, or just seen."""
        return self.view(window)

    async def assess(self, window: Window) -> Assessment | Failure | View:
        """Status and problems, or a view from which the shared predictor is to give them."""
        return await self.show(window)

    async def recommend(self, masked_window: Window) -> Recommendation | Failure | View:
        """Actions and red flags, or a view from which the shared predictor is to give them."""
        return await self.show(masked_window)

    def view(self, window: Window, memory: str = "", covered_windows: int | None = None) -> View:
        """The opening, then `memory`, then the current window.

        A memory is taken to cover the stay so far, unless `covered_windows` says otherwise.
        """
        parts = [self.prompt_opening, memory, f"## Current window\n{self.render([window])}"]
        covered = covered_windows or (window.index + 1 if memory else 1)
        return View("\n\n".join(filter(None, parts)), covered)

    def render(self, windows: Iterable[Window]) -> str:
        """Windows as text, each under its span of time."""
        return "\n".join(
            f"Window {self.span(window)}\n"
            + (render_events(window.events, self.patient.entered) or "Nothing new.")
            for window in windows
        )

    def span(self, window: Window) -> str:
        """`1:30 to 2:00`. The end is the nominal one: an early end would tell of the stay's."""
        times = (window.start, window.start + WINDOW)
        return " to ".join(elapsed(time, self.patient.entered) for time in times)

    @cached_property
    def prompt_opening(self) -> str:
        """How every prompt on this patient begins: age and sex, then the admission summary."""
        summary = admission_summary(self.patient) if self.tools.settings.history else ""
        parts = [self.introduction(), summary and f"## Known at ICU entry\n{summary}"]
        return "\n\n".join(filter(None, parts))

    def introduction(self) -> str:
        """Age and sex, as far as they are known."""
        age, sex = self.patient.age, self.patient.sex
        facts = [{"F": "female", "M": "male"}.get(sex, sex)] if sex else []
        if age is not None:
            facts.append(f"aged {int(age) if age < _OLDEST_STATED_AGE else '90+'}")
        return f"Patient: {', '.join(facts)}." if facts and self.tools.settings.demographics else ""
