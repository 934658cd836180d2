"""RealICU's cases: each system's answers at each labelled window, and why they counted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

from icubench.realicu.answers import Assessment, Failure, Finding, Prediction, WindowLabel
from icubench.realicu.dataset.hindsight import read_hindsight
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.grading.grades import GradedWindow
from icubench.realicu.grading.run import GradedRun
from icubench.realicu.report import misses
from icubench.realicu.report.grades import grades_of
from icubench.realicu.report.record import TIMELINE, stay_record
from icubench.realicu.scoring import Scores
from icubench.realicu.scoring.breakdowns import groupings
from icubench.realicu.scoring.pairing import ListResult
from icubench.realicu.scoring.results import WindowResult, score_windows
from icubench.realicu.windows import WINDOW_HOURS
from icubench.report.cases import Case, Cases, Json, exchanges
from icubench.report.entrants import Entrant

_Answer = tuple[Entrant[Scores], WindowResult, GradedWindow | None]


def window_cases(
    entrants: Sequence[Entrant[Scores]], grades: Mapping[str, GradedRun] | None = None
) -> Cases:
    """`grades` are by entrant. They are read if they are not given."""
    grades = grades_of(entrants) if grades is None else grades
    by_stay: dict[str, list[_Answer]] = defaultdict(list)
    for entrant in entrants:
        for answer in _answers_of(entrant, grades.get(entrant.name)):
            by_stay[answer[1].span.stay].append(answer)
    scores = entrants[0].scores
    return Cases(
        view="window",
        assets=TIMELINE,
        subjects=list(by_stay),
        subjects_are="stays",
        index=lambda: list(_index([a for answers in by_stay.values() for a in answers], scores)),
        chunks={
            "answers": lambda stay: _answers(by_stay[stay]),
            "record": lambda stay: stay_record(read_hindsight(scores.benchmark, stay)),
            "prompts": lambda stay: exchanges(
                {
                    prediction.request_key: entrant.run
                    for entrant, window, _ in by_stay[stay]
                    for prediction in (window.assessment, window.recommendation)
                    if prediction
                }
            ),
        },
    )


def _answers_of(entrant: Entrant[Scores], graded: GradedRun | None) -> Iterator[_Answer]:
    """A grader needs no label, so a window that it alone has judged is a case too."""
    scores, windows = entrant.scores, graded.windows[entrant.system] if graded else ()
    grades = {(window.advice.span, window.repeat): window for window in windows}
    spans = (window.advice.span for window in windows)
    unlabelled = {s: _no_label(s, scores) for s in spans if s not in scores.labels.windows}
    for repeat, (results, made) in enumerate(scores.repeats[entrant.system], start=1):
        if unlabelled:
            others = score_windows(unlabelled, made, scores.protocol, None, repeat=repeat)
            results = sorted([*results, *others], key=lambda window: window.span)
        yield from ((entrant, window, grades.get((window.span, repeat))) for window in results)


def _no_label(span: Span, scores: Scores) -> WindowLabel:
    entered = scores.benchmark.stay(span.stay).enter
    start, end = (entered + timedelta(hours=hour) for hour in (span.start_hour, span.end_hour))
    return WindowLabel(round(span.start_hour / WINDOW_HOURS), start, end, None, None, None, None)


def _index(answers: Sequence[_Answer], scores: Scores) -> Iterator[Case]:
    windows = {window.span: window for _, window, _ in answers}
    labelled = [window for span, window in windows.items() if span in scores.labels.windows]
    groups_of: dict[str, list[str]] = defaultdict(list)
    for grouping in groupings(labelled, scores.benchmark).values():
        for group, items in grouping.items():
            for item in items:
                groups_of[item].append(group)
    about = {span: (span.name, _item(span), _title(span)) for span in windows}
    entrants = {entrant for entrant, _, _ in answers}
    unstated = {entrant: misses.unstated_misses(entrant.measures) for entrant in entrants}
    flags_of = misses.flagger(scores.protocol)
    for entrant, window, graded in answers:
        name, item, title = about[window.span]
        flags, groups = flags_of(window, graded) + unstated[entrant].get(name, []), groups_of[name]
        harms = len(misses.HARMS.intersection(flags))
        yield Case(entrant.name, window.span.stay, item, window.repeat, title, flags, groups, harms)


def _item(span: Span) -> str:
    return f"{span.start_hour:g}"


def _title(span: Span) -> str:
    return f"Stay {span.stay.rpartition('_')[2]}, hour {span.start_hour:g}–{span.end_hour:g}"


def _answers(answers: Sequence[_Answer]) -> Json:
    labels = {window.span: window.label for _, window, _ in answers}
    return {
        "labels": {
            _item(span): {"hours": span[1:], **_label(label)} for span, label in labels.items()
        },
        "answers": [
            {
                "who": entrant.name,
                "item": _item(window.span),
                "repeat": window.repeat,
                "assessment": _assessment(window),
                "recommendation": _recommendation(window),
                **({"grades": _grades(graded)} if graded else {}),
            }
            for entrant, window, graded in answers
        ],
    }


def _grades(graded: GradedWindow) -> Json:
    if graded.grading is None:
        return {"failure": graded.outcome}
    return graded.grading.model_dump(include={"recommendations", "critical_actions"})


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
    names = [finding.name.lower() for finding in findings] if results else []
    for role, result in results.items():
        waiting = list(result.verdicts if result else ())
        for place, name in enumerate(names):
            # A protocol that drops a repeated item gives it no verdict.
            if waiting and (name not in names[:place] or name in waiting[0].predicted.lower()):
                verdict = waiting.pop(0)
                why = "another item took that match" if verdict.surplus else verdict.why
                found[place][role] = (verdict.matched, verdict.reference, why)
    return found
