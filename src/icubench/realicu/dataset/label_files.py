"""One stay's labels, to and from a JSON file in the RealICU authors' format."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, get_args

from icubench.core.errors import InputError
from icubench.core.user_files import MIB, read_text
from icubench.realicu.answers import STATUSES, Finding, Grade, GradedAction, WindowLabel
from icubench.realicu.dataset.json_fields import Field, read_json
from icubench.realicu.windows import WINDOW

_GRADES: tuple[Grade, ...] = get_args(Grade)
_PROBLEM_KEYS = (
    *("problem", "problem_name", "name", "diagnosis", "risk_name"),
    *("label", "title", "description", "text"),
)


class Span(NamedTuple):
    """A window of a stay, in hours since ICU entry. Labels and predictions join on it."""

    stay: str
    start_hour: float
    end_hour: float

    @classmethod
    def of(cls, stay: str, start_hour: float, end_hour: float) -> "Span":
        return cls(stay, round(start_hour, 6), round(end_hour, 6))

    @property
    def name(self) -> str:
        return f"{self.stay}/{self.start_hour:.6f}|{self.end_hour:.6f}"

    def sample_id(self, set_name: str | None) -> str:
        """The authors' tools know only two sets, so any but `gold` goes by `scale`."""
        return f"{'gold' if set_name == 'gold' else 'scale'}/{self.name}"


@dataclass(frozen=True)
class StayLabels:
    stay: str  # <subject_id>_<stay_id>
    enter: datetime
    leave: datetime
    windows: tuple[WindowLabel, ...]
    sample_ids: Mapping[str, Span] = field(default_factory=dict, compare=False)  # as in its file

    def span(self, window: WindowLabel) -> Span:
        hour = timedelta(hours=1)
        return Span.of(
            self.stay, (window.start - self.enter) / hour, (window.end - self.enter) / hour
        )


def read_label_folder(folder: Path) -> tuple[StayLabels, ...]:
    """Every label file in `folder`. Hidden files, such as macOS leaves, are not labels."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    files = [p for p in paths if p.suffix.lower() == ".json" and not p.name.startswith(".")]
    if not files:
        raise InputError(
            f"{folder} holds no label files. Give a folder of <subject_id>_<stay_id>.json files."
        )
    return tuple(map(read_label_file, files))


def read_label_file(path: Path) -> StayLabels:
    return read_json(read_text(path, 64 * MIB), lambda root: _read_stay(root, path.stem), path)


def label_file_text(labels: StayLabels, set_name: str) -> str:
    subject_id, icu_stay_id = map(int, labels.stay.split("_"))
    content = {
        "stay_id": labels.stay,
        "subject_id": subject_id,
        "icu_stay_id": icu_stay_id,
        "trajectory_metadata": {
            "enter_time": labels.enter.isoformat(),
            "leave_time": labels.leave.isoformat(),
        },
        "window_outputs": [
            {"sample_id": labels.span(window).sample_id(set_name), **_window_json(window)}
            for window in labels.windows
        ],
    }
    return json.dumps(content, indent=1) + "\n"


def read_problems(risks: Field) -> tuple[Finding, ...]:
    """Problems as the authors read them, in labels and predictions alike: blanks are dropped."""
    problems = []
    for item in risks.items():
        if isinstance(item.value, dict):
            problems.append(read_finding(item, item.first_text(*_PROBLEM_KEYS)))
        elif isinstance(item.value, str):
            problems.append(Finding(item.value.strip()))
        elif item.value is not None:
            raise item.error("must be a text, or an object with a risk_name.")
    return tuple(problem for problem in problems if problem.name)


def read_finding(
    item: Field, name: str, reason_keys: Iterable[str] = ("rationale", "reason")
) -> Finding:
    return Finding(name, item.first_text(*reason_keys), read_evidence(item))


def read_evidence(item: Field) -> tuple[int, ...]:
    """The cited event ids. The authors' tools never read them, so other content is no mistake."""
    cited = item.value.get("key_evidence")
    if not cited or not isinstance(cited, list):
        return ()
    return tuple([event_id for entry in cited if (event_id := _as_id(entry)) is not None])


def finding_json(finding: Finding, name_key: str, reason_key: str = "rationale") -> dict[str, Any]:
    evidence = [str(event_id) for event_id in finding.evidence]
    return {name_key: finding.name, reason_key: finding.reason, "key_evidence": evidence}


def _as_id(entry: object) -> int | None:
    """An id written as 17, "17", "[17]" or, by pandas, 17.0."""
    digits = str(entry).strip(" []").removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None


def _read_stay(root: Field, file_stem: str) -> StayLabels:
    stay = root["stay_id"].text()
    if stay != file_stem:
        raise root["stay_id"].error(f"is {stay}, so the file must be named {stay}.json.")
    if stay != f"{_as_id(root['subject_id'].value)}_{_as_id(root['icu_stay_id'].value)}":
        raise root["stay_id"].error("must be <subject_id>_<icu_stay_id>. Make the three agree.")
    times = root["trajectory_metadata"]
    enter = times["enter_time"].time()
    bounds = StayLabels(stay, enter, _time_like(times["leave_time"], enter), ())

    windows: dict[Span, WindowLabel] = {}
    sample_ids: dict[str, Span] = {}
    for item in root["window_outputs"].items():
        window, sample_id = _read_window(item, bounds), item["sample_id"].text()
        span = bounds.span(window)
        if sample_id.split("/")[1:-1] != [stay]:
            raise item["sample_id"].error(f"must have the form <set>/{stay}/<key>.")
        if span in windows or sample_id in sample_ids:
            raise item.error("repeats an earlier window's times or sample_id. Delete one of them.")
        windows[span], sample_ids[sample_id] = window, span
    if not windows:
        raise root["window_outputs"].error("is empty. Add a window, or delete the file.")
    in_order = tuple(windows[span] for span in sorted(windows))
    return StayLabels(stay, enter, bounds.leave, in_order, sample_ids)


def _time_like(written: Field, enter: datetime) -> datetime:
    time = written.time()
    if (time.tzinfo is None) != (enter.tzinfo is None):
        raise written.error("and enter_time differ in having a time zone. Write all without one.")
    return time


def _read_window(item: Field, stay: StayLabels) -> WindowLabel:
    times = item["window_metadata"]
    start = _time_like(times["window_start_time"], stay.enter)
    end = _time_like(times["window_end_time"], stay.enter)
    if not stay.enter <= start < end <= stay.leave:
        raise times.error("must start before it ends, between enter_time and leave_time.")

    # What lies under a false flag is never read: it may be null, or anything else.
    has_status, has_problems, has_actions, has_flags = (
        item["label_availability"][task].flag()
        for task in ("patient_status", "active_risks", "recommended_action", "red_flags")
    )
    assessment = item["reference_labels"]["patient_assessment"]
    review = item["reference_labels"]["action_review"]
    overall = assessment["overall"] if has_status else Field({})
    return WindowLabel(
        index=(start - stay.enter) // WINDOW,  # the authors' window_index skips empty windows
        start=start,
        end=end,
        status=overall["label"].choice(STATUSES) if has_status else None,
        problems=read_problems(assessment["active_risks"]) if has_problems else None,
        actions=_read_actions(review["evaluations"]) if has_actions else None,
        red_flags=tuple(map(_read_flag, review["red_flags"].items())) if has_flags else None,
        status_reason=overall.first_text("rationale"),
        status_evidence=read_evidence(overall),
        domains=tuple(
            (domain["name"].text(), domain["label"].choice(STATUSES))
            for domain in overall.get("organ_systems", []).items()
        ),
    )


def _read_actions(evaluations: Field) -> tuple[GradedAction, ...]:
    actions = []
    for item in evaluations.items():
        action = GradedAction(
            name=item.first_text("action_name"),
            grade=item["label"].choice(_GRADES),
            reason=item.first_text("rationale", "reason"),
            event_id=_as_id(item.get("action_id").value),
        )
        if action.name:
            actions.append(action)
        elif action.recommended:
            raise item.get("action_name").error("is missing or blank. Name the action.")
    return tuple(actions)


def _read_flag(item: Field) -> Finding:
    return read_finding(item, item["contraindicated_action"].text())


def _window_json(window: WindowLabel) -> dict[str, Any]:
    overall = {
        "label": window.status,
        "rationale": window.status_reason,
        "key_evidence": [str(event_id) for event_id in window.status_evidence],
        "organ_systems": [{"name": name, "label": status} for name, status in window.domains],
    }
    problems = [finding_json(problem, "risk_name") for problem in window.problems or ()]
    flags = [finding_json(flag, "contraindicated_action") for flag in window.red_flags or ()]
    evaluations = [
        {
            "action_id": "missed" if action.event_id is None else str(action.event_id),
            "action_name": action.name,
            "label": action.grade,
            "rationale": action.reason,
        }
        for action in window.actions or ()
    ]
    return {
        "window_index": window.index,
        "window_metadata": {
            "window_start_time": window.start.isoformat(),
            "window_end_time": window.end.isoformat(),
        },
        "label_availability": {
            "patient_status": window.status is not None,
            "active_risks": window.problems is not None,
            "recommended_action": window.actions is not None,
            "red_flags": window.red_flags is not None,
        },
        "reference_labels": {
            "patient_assessment": {"overall": overall, "active_risks": problems},
            "action_review": {"evaluations": evaluations, "red_flags": flags},
        },
    }
