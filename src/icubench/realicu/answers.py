"""What is said about a window, by a system (predictions) or in hindsight (labels)."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

Status = Literal["improving", "stable", "deteriorating", "insufficient_data"]
Grade = Literal["best_practice", "acceptable", "potentially_harmful", "insufficient_data"]

STATUSES: tuple[Status, ...] = get_args(Status)
ORGAN_SYSTEMS = ("hemodynamics", "respiratory", "renal_metabolic", "neurology")
TOP_K = 5
ALREADY_STATED = "Already stated in the record."
"""Begins the reason of a charted label that a system could copy from its prompt."""


@dataclass(frozen=True)
class Finding:
    """A problem, an action, or a red flag (which names the action to avoid)."""

    name: str
    reason: str = ""
    evidence: tuple[int, ...] = ()  # event ids


@dataclass(frozen=True)
class Assessment:
    """Patient Status and Acute Problems, most important problem first."""

    status: Status
    reason: str = ""
    evidence: tuple[int, ...] = ()
    problems: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Recommendation:
    """Recommended Actions, most urgent first, and Red Flags."""

    actions: tuple[Finding, ...] = ()
    red_flags: tuple[Finding, ...] = ()
    withheld: tuple[Finding, ...] = ()  # by a guard, each with the reason; never scored


@dataclass(frozen=True)
class Failure:
    kind: str  # an `Outcome`, or the error type in someone else's prediction file
    message: str


@dataclass(frozen=True)
class Prediction:
    """One line of a predictions file."""

    stay: str
    start_hour: float
    end_hour: float
    task: Literal["patient_status", "recommendation"]
    answer: Assessment | Recommendation | Failure
    invented_citations: int = 0  # ids the system was never shown, dropped from `answer`
    input_tokens: int = 0
    output_tokens: int = 0
    covered_windows: int = 1  # how many windows the prompt drew on (the paper's Table 10)
    request_key: str = ""  # finds the prompt and the reply in the run's log


@dataclass(frozen=True)
class GradedAction:
    name: str
    grade: Grade
    reason: str = ""
    event_id: int | None = None  # None for an action that was missed

    @property
    def recommended(self) -> bool:
        return self.grade in ("best_practice", "acceptable")


@dataclass(frozen=True)
class WindowLabel:
    """The reference for one window. None means not labelled, which is not an empty list."""

    index: int  # as in `Window`
    start: datetime
    end: datetime
    status: Status | None
    problems: tuple[Finding, ...] | None
    actions: tuple[GradedAction, ...] | None
    red_flags: tuple[Finding, ...] | None
    status_reason: str = ""
    status_evidence: tuple[int, ...] = ()
    domains: tuple[tuple[str, Status], ...] = ()  # status by organ system, where given
