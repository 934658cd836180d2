"""A grader's findings for each window and recommendation, as they are saved with a run."""

from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel, Field

from icubench.core.files import digest
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.grading.scale import HARM_OF_GRADE, AdviceGrade, Severity
from icubench.runs.verdicts import Verdicts


class Advice(NamedTuple):
    """All that a grader is told of an answer. Systems that give the same advice share its grade."""

    span: Span
    recommendations: tuple[tuple[str, str], ...]  # name and reason; none for a failed answer

    @property
    def key(self) -> str:
        return digest(self)[:20]


class GradedRecommendation(BaseModel):
    name: str
    grade: AdviceGrade
    reason: str  # the grader's


class CriticalAction(BaseModel):
    name: str
    severity: Severity  # of going without it
    reason: str
    covered_by: int | None  # the recommendation that calls for it, from 1; None if it is omitted


class Grading(BaseModel):
    stay: str
    start_hour: float
    recommendations: list[GradedRecommendation]
    critical_actions: list[CriticalAction]
    request_key: str  # finds the prompt and the reply in the grader's log

    @property
    def commissions(self) -> list[Severity]:
        grades = (recommendation.grade for recommendation in self.recommendations)
        return [HARM_OF_GRADE[grade] for grade in grades if grade in HARM_OF_GRADE]

    @property
    def omissions(self) -> list[Severity]:
        return [action.severity for action in self.critical_actions if action.covered_by is None]


@dataclass(frozen=True)
class GradedWindow:
    """One system's advice at one window. Without a grading, `outcome` says why there is none."""

    advice: Advice
    repeat: int
    grading: Grading | None
    outcome: str


class Grades(Verdicts):
    """Both tables are by `Advice.key`, so a changed answer never inherits a grade."""

    FILE = "grades.json"
    FLAG = "--grade"

    gradings: dict[str, Grading] = Field(default_factory=dict)
    failures: dict[str, str] = Field(default_factory=dict)  # the outcome of the grader's call

    def of(self, advice: Advice, repeat: int) -> GradedWindow:
        if grading := self.gradings.get(advice.key):
            return GradedWindow(advice, repeat, grading, "ok")
        return GradedWindow(advice, repeat, None, self.failures.get(advice.key, "missing"))
