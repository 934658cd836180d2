"""Setting each window's predictions beside its label, with a verdict on every item."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from icubench.realicu.answers import (
    Assessment,
    Finding,
    Prediction,
    Recommendation,
    Status,
    WindowLabel,
)
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.prediction_files import Question, span_of
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.names import Task
from icubench.realicu.scoring.pairing import Comparison, ListResult, pair_lists
from icubench.realicu.scoring.protocols import ScoringRules

SCORED_TASKS: tuple[Task, ...] = ("patient_status", "active_risks", "recommendation")
"""Those that the authors score."""

QUESTION_OF_TASK: Mapping[Task, Question] = {
    "patient_status": "patient_status",
    "active_risks": "patient_status",
    "recommendation": "recommendation",
    "red_flags": "recommendation",
}


@dataclass(frozen=True)
class WindowResult:
    """One system's answers at one labelled window.

    A prediction is None if it is missing. A list's result is None if the label has nothing to score
    it against; a missing or failed answer is an empty list.
    """

    span: Span
    repeat: int
    label: WindowLabel
    assessment: Prediction | None
    recommendation: Prediction | None
    problems: ListResult | None
    actions: ListResult | None
    harms: ListResult | None  # the recommended actions against the label's red flags
    red_flags: ListResult | None  # the predicted red flags against the label's
    disease_group: str | None

    @property
    def hour(self) -> float:
        """Since ICU entry, at the window's start."""
        return self.span.start_hour

    def prediction(self, task: Task) -> Prediction | None:
        asked_status = QUESTION_OF_TASK[task] == "patient_status"
        return self.assessment if asked_status else self.recommendation

    def labelled(self, task: Task) -> bool:
        """Whether the label gives the task a right answer."""
        if task == "patient_status":
            return self.label.status is not None
        if task == "red_flags":
            return bool(self.label.red_flags)
        result = self.list_for(task)
        return bool(result and result.references)

    def list_for(self, task: Task) -> ListResult | None:
        if task == "active_risks":
            return self.problems
        return self.actions if task == "recommendation" else self.red_flags

    @property
    def status(self) -> Status | None:
        """The predicted status; None if the answer is missing or failed."""
        answer = self.assessment.answer if self.assessment else None
        return answer.status if isinstance(answer, Assessment) else None

    @property
    def harmful(self) -> bool:
        return self.harms is not None and self.harms.found > 0


class Repeat(NamedTuple):
    """One system's answers, from one time of asking."""

    results: Sequence[WindowResult]
    predictions: Sequence[Prediction]  # labelled or not


def pooled_results(repeats: Mapping[str, Sequence[Repeat]]) -> dict[str, list[WindowResult]]:
    return {
        system: [window for repeat in of_system for window in repeat.results]
        for system, of_system in repeats.items()
    }


def score_windows(
    labels: Mapping[Span, WindowLabel],
    predictions: Iterable[Prediction],
    protocol: ScoringRules,
    matcher: Matcher | None,
    *,
    repeat: int = 1,
    disease_groups: Mapping[str, str | None] | None = None,
) -> list[WindowResult]:
    """A result for every window of `labels`. Without a matcher, only status is scored."""
    by_window = {(span_of(p), p.task): p for p in predictions}
    answers = [
        (by_window.get((span, "patient_status")), by_window.get((span, "recommendation")))
        for span in labels
    ]
    lists = [
        _comparisons(label, *answer, protocol) if matcher else (None,) * 4
        for label, answer in zip(labels.values(), answers, strict=True)
    ]
    paired = pair_lists((c for four in lists for c in four if c), matcher) if matcher else {}
    results = []
    for (span, label), answer, four in zip(labels.items(), answers, lists, strict=True):
        problems, actions, harms, flags = (paired[c] if c else None for c in four)
        group = disease_groups.get(span.stay) if disease_groups else None
        results.append(
            WindowResult(span, repeat, label, *answer, problems, actions, harms, flags, group)
        )
    return results


def comparison_of(
    task: Task, label: WindowLabel, prediction: Prediction | None, protocol: ScoringRules
) -> Comparison:
    """For one of the tasks with lists, which the label must cover."""
    if task == "active_risks":
        lists = protocol.problems(_problems(prediction), label)
    elif task == "recommendation":
        lists = protocol.actions(_advice(prediction).actions, label)
    else:
        lists = protocol.red_flags(_advice(prediction).red_flags, label)
    assert lists
    return lists


def _comparisons(
    label: WindowLabel,
    assessment: Prediction | None,
    recommendation: Prediction | None,
    protocol: ScoringRules,
) -> tuple[Comparison | None, ...]:
    """For problems, actions, harms and red flags."""
    advice = _advice(recommendation)
    return (
        protocol.problems(_problems(assessment), label),
        protocol.actions(advice.actions, label),
        protocol.harms(advice.actions, label),
        protocol.red_flags(advice.red_flags, label),
    )


def _problems(prediction: Prediction | None) -> Sequence[Finding]:
    answer = prediction.answer if prediction else None
    return answer.problems if isinstance(answer, Assessment) else ()


def _advice(prediction: Prediction | None) -> Recommendation:
    answer = prediction.answer if prediction else None
    return answer if isinstance(answer, Recommendation) else Recommendation()
