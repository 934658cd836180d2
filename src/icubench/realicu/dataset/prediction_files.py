"""Predictions, to and from JSON Lines in the RealICU authors' format.

What that format lacks goes under the key `icubench`, which the authors' tools ignore.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from icubench.core.errors import InputError
from icubench.core.user_files import read_lines
from icubench.realicu.answers import STATUSES, Assessment, Failure, Prediction, Recommendation
from icubench.realicu.dataset.json_fields import Field, read_json
from icubench.realicu.dataset.label_files import (
    Span,
    finding_json,
    read_evidence,
    read_finding,
    read_problems,
)

Question = Literal["patient_status", "recommendation"]
QUESTIONS: tuple[Question, ...] = ("patient_status", "recommendation")

_ACTION_REASON_KEYS = ("action_description", "reason", "rationale")


def prediction_file(system: str) -> str:
    """Where in a run one system's predictions go, both tasks together."""
    return f"predictions/{quote(system, safe='')}.jsonl"


def memory_file(system: str) -> str:
    """Where in a run the records go that a system saved."""
    return prediction_file(system).replace("predictions/", "memory/", 1)


def span_of(prediction: Prediction) -> Span:
    return Span.of(prediction.stay, prediction.start_hour, prediction.end_hour)


def prediction_record(prediction: Prediction, set_name: str | None = None) -> dict[str, Any]:
    """One line's JSON. `set_name` is the set of windows that was asked for, if any."""
    answer, span = prediction.answer, span_of(prediction)
    failed = isinstance(answer, Failure)
    actions_withheld = answer.withheld if isinstance(answer, Recommendation) else ()
    withheld = [finding_json(action, "name") for action in actions_withheld]
    return {
        "sample_id": span.sample_id(set_name),
        "task": prediction.task,
        "prediction": None if failed else _answer_json(answer),
        "error": _answer_json(answer) if failed else None,
        "usage": {
            "input_tokens": prediction.input_tokens,
            "output_tokens": prediction.output_tokens,
        },
        "icubench": {
            **span._asdict(),
            "invented_citations": prediction.invented_citations,
            "covered_windows": prediction.covered_windows,
            "request_key": prediction.request_key,
            **({"withheld": withheld} if withheld else {}),
        },
    }


def read_predictions(path: Path, sample_ids: Mapping[str, Span] | None = None) -> list[Prediction]:
    """A file's predictions. Other tools' lines are placed by the labels' `sample_ids`."""
    predictions, first_lines = [], dict[tuple[Span, Question], int]()
    for number, line in read_lines(path):
        if line.startswith("[") or line.strip() == "{":
            raise InputError(
                f"{path}, line {number}: this is not JSON Lines. "
                "Write one whole object on each line, with no list around them."
            )
        prediction = read_json(line, lambda root: _read_line(root, sample_ids or {}), path, number)
        first = first_lines.setdefault((span_of(prediction), prediction.task), number)
        if first != number:
            raise InputError(
                f"{path}, line {number}: this window's {prediction.task} was already predicted "
                f"on line {first}. Keep one line for each window and task."
            )
        predictions.append(prediction)
    return predictions


def _answer_json(answer: Assessment | Recommendation | Failure) -> dict[str, Any]:
    match answer:
        case Failure():
            return {"type": answer.kind, "message": answer.message or answer.kind}
        case Assessment():
            overall = {
                "label": answer.status,
                "rationale": answer.reason,
                "key_evidence": [str(event_id) for event_id in answer.evidence],
            }
            risks = [finding_json(problem, "risk_name") for problem in answer.problems]
            return {"patient_assessment": {"overall": overall, "active_risks": risks}}
        case Recommendation():
            return {
                "recommended_actions": [
                    finding_json(action, "action_name", "action_description")
                    for action in answer.actions
                    if action.name.strip()  # the format forbids a blank one
                ],
                "red_flags": [
                    finding_json(flag, "contraindicated_action", "reason")
                    for flag in answer.red_flags
                ],
            }


def _read_line(root: Field, sample_ids: Mapping[str, Span]) -> Prediction:
    task = root["task"].choice(QUESTIONS)
    extras, usage = root.get("icubench", {}), root.get("usage", {})
    span = sample_ids.get(root["sample_id"].text())
    if span is None:
        if not extras.value:
            raise root["sample_id"].error(
                f"{root['sample_id'].text()[:80]} is in no label file. "
                "Give the labels that these predictions were made for."
            )
        span = Span.of(
            extras["stay"].text(), extras["start_hour"].number(), extras["end_hour"].number()
        )
    return Prediction(
        *span,
        task=task,
        answer=_read_answer(root, task),
        invented_citations=int(extras.get("invented_citations", 0).number()),
        input_tokens=int(usage.get("input_tokens", 0).number()),
        output_tokens=int(usage.get("output_tokens", 0).number()),
        covered_windows=int(extras.get("covered_windows", 1).number()),
        request_key=extras.first_text("request_key"),
    )


def _read_answer(root: Field, task: Question) -> Assessment | Recommendation | Failure:
    answer, error = root.get("prediction"), root.get("error")
    if (answer.value is None) == (error.value is None):
        raise answer.error("and error: exactly one of the two must be null.")
    if answer.value is None:
        return Failure(error.first_text("type") or "error", error["message"].text())
    if task == "patient_status":
        assessment = answer["patient_assessment"]
        overall = assessment["overall"]
        return Assessment(
            status=overall["label"].choice(STATUSES),
            reason=overall.first_text("rationale"),
            evidence=read_evidence(overall),
            problems=read_problems(assessment["active_risks"]),
        )
    return Recommendation(
        actions=tuple(
            read_finding(item, item["action_name"].text(), _ACTION_REASON_KEYS)
            for item in answer["recommended_actions"].items()
        ),
        red_flags=tuple(
            read_finding(item, name)
            for item in answer["red_flags"].items()
            if (name := item.first_text("contraindicated_action"))
        ),
        withheld=tuple(
            read_finding(item, item["name"].text())
            for item in root.get("icubench", {}).get("withheld", []).items()
        ),
    )
