"""Predictions, to and from JSON Lines in the RealICU authors' format.

What that format lacks goes under the key `icubench`, which the authors' tools ignore.
"""

from collections.abc import Mapping
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic_core import from_json

from icubench.core.errors import InputError
from icubench.core.json_checks import PlacedError, mistakes_located
from icubench.core.user_files import read_lines
from icubench.core.user_json import parse_json
from icubench.realicu.answers import (
    STATUSES,
    Assessment,
    Failure,
    Finding,
    Prediction,
    Recommendation,
)
from icubench.realicu.dataset.authors_json import Assessed, PredictionLine
from icubench.realicu.dataset.authors_json import Question as Question
from icubench.realicu.dataset.label_files import Span, finding_json, named

QUESTIONS: tuple[Question, ...] = ("patient_status", "recommendation")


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
        with mistakes_located(line, path, number):
            content = parse_json(line, f"{path}, line {number}")
            prediction = _read_line(content, sample_ids or {})
        first = first_lines.setdefault((span_of(prediction), prediction.task), number)
        if first != number:
            raise InputError(
                f"{path}, line {number}: this window's {prediction.task} was already predicted "
                f"on line {first}. Keep one line for each window and task."
            )
        predictions.append(prediction)
    return predictions


def read_run_predictions(path: Path) -> list[Prediction]:
    """The same for a file that a run wrote, in a third of the time.

    It takes only the very form of `prediction_record`, and leaves any other to `read_predictions`.
    """
    with (
        suppress(OSError, ValueError, OverflowError, LookupError, TypeError, AttributeError),
        path.open("rb") as file,
    ):
        predictions = [_as_written(from_json(line)) for line in file]
        if len({(span_of(p), p.task) for p in predictions}) == len(predictions):
            return predictions
    return read_predictions(path)


def _as_written(record: Any) -> Prediction:
    answer: Assessment | Recommendation | Failure
    task, said, extras = record["task"], record["prediction"], record["icubench"]
    if task not in QUESTIONS or (said is None) == (record["error"] is None):
        raise ValueError
    if said is None:
        answer = Failure(record["error"]["type"].strip(), record["error"]["message"].strip())
    elif task == "patient_status":
        overall, risks = itemgetter("overall", "active_risks")(said["patient_assessment"])
        status, cited = STATUSES[STATUSES.index(overall["label"])], overall["key_evidence"]
        problems = _findings(risks, "risk_name", "rationale")
        answer = Assessment(status, overall["rationale"].strip(), (*map(int, cited),), problems)
    else:
        answer = Recommendation(
            _findings(said["recommended_actions"], "action_name", "action_description"),
            _findings(said["red_flags"], "contraindicated_action", "reason"),
            _findings(extras.get("withheld", ()), "name", "rationale"),
        )
    return Prediction(
        *Span.of(extras["stay"].strip(), float(extras["start_hour"]), float(extras["end_hour"])),
        task,
        answer,
        int(extras["invented_citations"]),
        max(0, int(record["usage"]["input_tokens"])),
        max(0, int(record["usage"]["output_tokens"])),
        int(extras["covered_windows"]),
        extras["request_key"].strip(),
    )


def _findings(items: Any, name_key: str, reason_key: str) -> tuple[Finding, ...]:
    return tuple(
        [
            Finding(name, item[reason_key].strip(), (*map(int, item["key_evidence"]),))
            for item in items
            if (name := item[name_key].strip())
        ]
    )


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


def _read_line(content: Any, sample_ids: Mapping[str, Span]) -> Prediction:
    if isinstance(content, dict) and (content.get("prediction") is None) == (
        content.get("error") is None
    ):
        raise PlacedError(["prediction"], "and error: exactly one of the two must be null.")
    line = PredictionLine.model_validate(content)
    extras, span = line.icubench, sample_ids.get(line.sample_id)
    if span is None:
        if not extras.stay or extras.start_hour is None or extras.end_hour is None:
            raise PlacedError(
                ["sample_id"],
                f"{line.sample_id[:80]} is in no label file. "
                "Give the labels that these predictions were made for.",
            )
        span = Span.of(extras.stay, extras.start_hour, extras.end_hour)
    return Prediction(
        *span,
        task=line.task,
        answer=_read_answer(line),
        invented_citations=int(extras.invented_citations),
        input_tokens=int(line.usage.input_tokens),
        output_tokens=int(line.usage.output_tokens),
        covered_windows=int(extras.covered_windows),
        request_key=extras.request_key,
    )


def _read_answer(line: PredictionLine) -> Assessment | Recommendation | Failure:
    answer = line.prediction
    if answer is None:
        assert line.error
        return Failure(line.error.type or "error", line.error.message)
    if isinstance(answer, Assessed):
        overall, risks = answer.patient_assessment.overall, answer.patient_assessment.active_risks
        return Assessment(overall.label, overall.rationale, overall.key_evidence, named(risks))
    return Recommendation(
        actions=tuple(
            Finding(
                item.action_name,
                item.action_description or item.reason or item.rationale,
                item.key_evidence,
            )
            for item in answer.recommended_actions
        ),
        red_flags=named(flag.finding(flag.contraindicated_action) for flag in answer.red_flags),
        withheld=tuple(item.finding(item.name) for item in line.icubench.withheld),
    )
