"""The `rules` baseline: bedside rules applied to the past alone."""

from datetime import timedelta

from icubench.realicu.answers import TOP_K, Assessment, Finding, Recommendation
from icubench.realicu.chart import Chart
from icubench.realicu.rules.criteria import contraindications, problems
from icubench.realicu.rules.readings import Readings
from icubench.realicu.rules.status import SETTLING, direction
from icubench.realicu.systems.interface import System
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import Patient, Window

_LOOK_BACK = timedelta(hours=4)


class BedsideRules(System):
    """It shares its tables with the rule-derived labels, so it has a head start on those."""

    needs_model = False

    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self._chart = Chart(patient.history)

    async def observe(self, window: Window) -> None:
        self._chart.add(window.events)

    async def assess(self, window: Window) -> Assessment:
        earlier = min(max(window.end - _LOOK_BACK, self.patient.entered + SETTLING), window.end)
        now = Readings(self._chart, window.end)
        moved = direction(Readings(self._chart, earlier), now)
        present = tuple(problem.finding for problem in problems(now)[:TOP_K])
        return Assessment(moved.status or "stable", moved.reason, moved.evidence, present)

    async def recommend(self, masked_window: Window) -> Recommendation:
        self._chart.add(masked_window.events)
        now = Readings(self._chart, masked_window.end)
        present = problems(now)
        flags = contraindications(now, present)
        self._chart.remove(masked_window.events)  # `observe` is about to bring them again

        actions: dict[str, Finding] = {}
        for problem in present:
            for action in problem.rule.response:
                actions.setdefault(action, Finding(action, "", problem.finding.evidence))
        return Recommendation(
            tuple(actions.values())[:TOP_K], tuple(flag.finding for flag in flags)
        )
