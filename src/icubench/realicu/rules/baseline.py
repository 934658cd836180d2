"""The `rules` baseline: bedside rules applied to the past alone."""

from icubench.realicu.answers import TOP_K, Assessment, Finding, Recommendation
from icubench.realicu.chart import Chart
from icubench.realicu.rules.criteria import conditions, contraindications, problems
from icubench.realicu.rules.readings import Readings, filing
from icubench.realicu.rules.status import direction, recent_course_begins
from icubench.realicu.systems.interface import System
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import Patient, Window


class BedsideRules(System):
    """It shares its tables with the rule-derived labels, so it has a head start on those."""

    needs_model = False

    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self._chart = Chart(patient.history, filing)

    async def observe(self, window: Window) -> None:
        self._chart.add(window.events)

    async def assess(self, window: Window) -> Assessment:
        earlier = recent_course_begins(self._chart, self.patient.entered, window.end)
        now = Readings(self._chart, window.end)
        moved = direction(Readings(self._chart, min(earlier, window.end)), now)
        present = tuple(problem.finding for problem in problems(conditions(now))[:TOP_K])
        return Assessment(moved.status or "stable", moved.reason, moved.evidence, present)

    async def recommend(self, masked_window: Window) -> Recommendation:
        self._chart.add(masked_window.events)
        now = Readings(self._chart, masked_window.end)
        found = conditions(now)
        flags = contraindications(now, found)
        self._chart.remove(masked_window.events)  # `observe` is about to bring them again

        actions: dict[str, Finding] = {}
        for problem in problems(found):
            for action in problem.rule.response:
                actions.setdefault(action, Finding(action, "", problem.finding.evidence))
        return Recommendation(
            tuple(actions.values())[:TOP_K], tuple(flag.finding for flag in flags)
        )
