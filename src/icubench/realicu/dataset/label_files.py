"""One stay's labels, to and from a JSON file in the RealICU authors' format."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from icubench.core.errors import InputError
from icubench.core.json_checks import PlacedError, mistakes_located
from icubench.core.user_files import MIB, read_text
from icubench.core.user_json import parse_json
from icubench.realicu.answers import Finding, GradedAction, WindowLabel
from icubench.realicu.dataset.authors_json import LabelFile, LabelledWindow
from icubench.realicu.windows import WINDOW


class Span(NamedTuple):
    """A window of a stay, in hours since ICU entry. Labels and predictions join on it."""

    stay: str
    start_hour: float
    end_hour: float

    @classmethod
    @lru_cache(maxsize=2**16, typed=True)  # every answer of every system asks, several times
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
    text = read_text(path, 64 * MIB)
    with mistakes_located(text, path):
        return _read_stay(LabelFile.model_validate(parse_json(text, path)), path.stem)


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


def named(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Without the blank ones, which the authors' tools drop too."""
    return tuple(finding for finding in findings if finding.name)


def finding_json(finding: Finding, name_key: str, reason_key: str = "rationale") -> dict[str, Any]:
    evidence = [str(event_id) for event_id in finding.evidence]
    return {name_key: finding.name, reason_key: finding.reason, "key_evidence": evidence}


def _read_stay(file: LabelFile, file_stem: str) -> StayLabels:
    stay, times = file.stay_id, file.trajectory_metadata
    if stay != file_stem:
        raise PlacedError(["stay_id"], f"is {stay}, so the file must be named {stay}.json.")
    if stay != f"{file.subject_id}_{file.icu_stay_id}":
        raise PlacedError(["stay_id"], "must be <subject_id>_<icu_stay_id>. Make the three agree.")
    _check_zones(times, times.enter_time, ["trajectory_metadata"])
    bounds = StayLabels(stay, times.enter_time, times.leave_time, ())

    windows: dict[Span, WindowLabel] = {}
    sample_ids: dict[str, Span] = {}
    for number, item in enumerate(file.window_outputs):
        place: list[str | int] = ["window_outputs", number]
        window = _read_window(item, bounds, place)
        span = bounds.span(window)
        if item.sample_id.split("/")[1:-1] != [stay]:
            raise PlacedError([*place, "sample_id"], f"must have the form <set>/{stay}/<key>.")
        if span in windows or item.sample_id in sample_ids:
            raise PlacedError(place, "repeats an earlier window's times or sample_id. Delete one.")
        windows[span], sample_ids[item.sample_id] = window, span
    if not windows:
        raise PlacedError(["window_outputs"], "is empty. Add a window, or delete the file.")
    in_order = tuple(windows[span] for span in sorted(windows))
    return StayLabels(stay, bounds.enter, bounds.leave, in_order, sample_ids)


def _check_zones(
    times: Iterable[tuple[str, datetime]], enter: datetime, place: list[str | int]
) -> None:
    for key, time in times:
        if (time.tzinfo is None) != (enter.tzinfo is None):
            cause = "and enter_time differ in having a time zone. Write all without one."
            raise PlacedError([*place, key], cause)


def _read_window(item: LabelledWindow, stay: StayLabels, place: list[str | int]) -> WindowLabel:
    times, overall, flags = item.window_metadata, item.patient_status, item.red_flags
    _check_zones(times, stay.enter, [*place, "window_metadata"])
    start, end = times.window_start_time, times.window_end_time
    if not stay.enter <= start < end <= stay.leave:
        cause = "must start before it ends, between enter_time and leave_time."
        raise PlacedError([*place, "window_metadata"], cause)
    red_flags = tuple(flag.finding(flag.contraindicated_action) for flag in flags or ())
    organ_systems = overall.organ_systems if overall else []
    return WindowLabel(
        index=(start - stay.enter) // WINDOW,  # the authors' window_index skips empty windows
        start=start,
        end=end,
        status=overall.label if overall else None,
        problems=None if item.active_risks is None else named(item.active_risks),
        actions=None if item.recommended_action is None else _read_actions(item, place),
        red_flags=None if flags is None else red_flags,
        status_reason=overall.rationale if overall else "",
        status_evidence=overall.key_evidence if overall else (),
        domains=tuple((system.name, system.label) for system in organ_systems),
    )


def _read_actions(window: LabelledWindow, place: list[str | int]) -> tuple[GradedAction, ...]:
    actions = []
    for number, item in enumerate(window.recommended_action or ()):
        reason = item.rationale or item.reason
        action = GradedAction(item.action_name, item.label, reason, item.action_id)
        if action.name:
            actions.append(action)
        elif action.recommended:
            where = [*place, "reference_labels", "action_review", "evaluations", number]
            raise PlacedError([*where, "action_name"], "is missing or blank. Name the action.")
    return tuple(actions)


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
