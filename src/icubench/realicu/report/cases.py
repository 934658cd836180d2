"""RealICU's cases: each system's answers at each labelled window, and why they counted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from icubench.realicu.answers import Assessment, Failure, Finding, Prediction, WindowLabel
from icubench.realicu.dataset.hindsight import read_hindsight
from icubench.realicu.report.record import TIMELINE, stay_record
from icubench.realicu.scoring import Scores
from icubench.realicu.scoring.breakdowns import groupings
from icubench.realicu.scoring.pairing import ListResult
from icubench.realicu.scoring.results import WindowResult
from icubench.report.cases import Case, Cases, Json, exchanges
from icubench.report.entrants import Entrant

HARMFUL = "harmful"
WRONG_STATUS = "wrong status"
MISSED_PROBLEM = "missed problem"
MISSED_ACTION = "missed action"
FAILED = "no answer"

_Answer = tuple[Entrant[Scores], WindowResult]


def window_cases(entrants: Sequence[Entrant[Scores]]) -> Cases:
    by_stay: dict[str, list[_Answer]] = defaultdict(list)
    for entrant in entrants:
        for window in entrant.scores.results[entrant.system]:
            by_stay[window.span.stay].append((entrant, window))
    return Cases(
        view="window",
        assets=TIMELINE,
        subjects=list(by_stay),
        index=lambda: [case for answers in by_stay.values() for case in _index(answers)],
        chunks={
            "answers": lambda stay: _answers(by_stay[stay]),
            "record": lambda stay: stay_record(read_hindsight(entrants[0].scores.benchmark, stay)),
            "prompts": lambda stay: exchanges(
                {
                    prediction.request_key: entrant.run
                    for entrant, window in by_stay[stay]
                    for prediction in (window.assessment, window.recommendation)
                    if prediction
                }
            ),
        },
    )


def _index(answers: Sequence[_Answer]) -> Iterable[Case]:
    scored = list({window.span: window for _, window in answers}.values())
    groups_of: dict[str, list[str]] = defaultdict(list)
    for grouping in groupings(scored, answers[0][0].scores.benchmark).values() if answers else ():
        for group, items in grouping.items():
            for item in items:
                groups_of[item].append(group)
    for entrant, window in answers:
        span = window.span
        title = f"Stay {span.stay.rpartition('_')[2]}, hour {span.start_hour:g}–{span.end_hour:g}"
        groups = groups_of[span.name]
        yield Case(
            entrant.name, span.stay, _item(window), window.repeat, title, _flags(window), groups
        )


def _item(window: WindowResult) -> str:
    return f"{window.span.start_hour:g}"


def _flags(window: WindowResult) -> list[str]:
    def missed(result: ListResult | None) -> bool:
        return result is not None and result.found < len(result.references)

    made = (window.assessment, window.recommendation)
    flags = {
        HARMFUL: window.harmful,
        WRONG_STATUS: window.label.status not in (None, window.status),
        MISSED_PROBLEM: missed(window.problems),
        MISSED_ACTION: missed(window.actions),
        FAILED: any(reply is None or isinstance(reply.answer, Failure) for reply in made)
        or (window.harms is not None and not window.harms.verdicts),
    }
    return [flag for flag, raised in flags.items() if raised]


def _answers(answers: Sequence[_Answer]) -> Json:
    labels = {_item(window): window for _, window in answers}
    return {
        "labels": {
            item: {"hours": window.span[1:], **_label(window.label)}
            for item, window in labels.items()
        },
        "answers": [
            {
                "who": entrant.name,
                "item": _item(window),
                "repeat": window.repeat,
                "assessment": _assessment(window),
                "recommendation": _recommendation(window),
            }
            for entrant, window in answers
        ],
    }


def _label(label: WindowLabel) -> Json:
    """A list is null where the label does not cover the task."""
    actions = [
        {"name": a.name, "reason": a.reason, "grade": a.grade, "evidence": cited}
        for a in label.actions or ()
        for cited in [[] if a.event_id is None else [a.event_id]]
    ]
    return {
        "status": label.status,
        "reason": label.status_reason,
        "evidence": label.status_evidence,
        "problems": None if label.problems is None else findings_json(label.problems),
        "actions": None if label.actions is None else actions,
        "red_flags": None if label.red_flags is None else findings_json(label.red_flags),
    }


def _assessment(window: WindowResult) -> Json:
    answer = window.assessment.answer if window.assessment else None
    if not isinstance(answer, Assessment):
        return failure_json(window.assessment)
    return {
        **source_json(window.assessment),
        "status": answer.status,
        "reason": answer.reason,
        "evidence": answer.evidence,
        "problems": findings_json(answer.problems, hit=window.problems),
    }


def _recommendation(window: WindowResult) -> Json:
    answer = window.recommendation.answer if window.recommendation else None
    if answer is None or isinstance(answer, Assessment | Failure):
        return failure_json(window.recommendation)
    return {
        **source_json(window.recommendation),
        "actions": findings_json(answer.actions, hit=window.actions, harm=window.harms),
        "red_flags": findings_json(answer.red_flags, hit=window.red_flags),
        "withheld": findings_json(answer.withheld),
    }


def failure_json(prediction: Prediction | None) -> Json:
    answer = prediction.answer if prediction else None
    why = f"{answer.kind}: {answer.message}" if isinstance(answer, Failure) else "missing"
    return {**source_json(prediction), "failure": why}


def source_json(prediction: Prediction | None) -> Json:
    return {"key": prediction.request_key} if prediction and prediction.request_key else {}


def findings_json(findings: Sequence[Finding], **results: ListResult | None) -> list[Json]:
    """Each finding, with its verdict in each result as [counted, reference, why]."""
    found: list[Json] = [
        {"name": finding.name, "reason": finding.reason, "evidence": finding.evidence}
        for finding in findings
    ]
    for role, result in results.items():
        waiting = list(result.verdicts if result else ())
        names = [finding.name.lower() for finding in findings]
        for place, name in enumerate(names):
            # A protocol that drops a repeated item gives it no verdict.
            if waiting and (name not in names[:place] or name in waiting[0].predicted.lower()):
                verdict = waiting.pop(0)
                why = "another item took that match" if verdict.surplus else verdict.why
                found[place][role] = (verdict.matched, verdict.reference, why)
    return found
