"""Hand-made RealICU labels and predictions. Windows are named by the hour at which they start."""

import json
from datetime import datetime, timedelta

from icubench.realicu.answers import Finding, GradedAction, WindowLabel
from icubench.realicu.label_files import StayLabels, label_file_text

ENTER = datetime(2150, 3, 1, 8, 10)
STAY, OTHER_STAY = "1_11", "2_22"


def label(hour, status=None, *, problems=None, actions=None, flags=None, enter=ENTER):
    """List items are names, or whole `Finding`s and `GradedAction`s."""

    def items(given, make):
        return given if given is None else tuple(make(x) if type(x) is str else x for x in given)

    start = enter + timedelta(hours=hour)
    return WindowLabel(
        index=int(hour * 2),
        start=start,
        end=start + timedelta(minutes=30),
        status=status,
        problems=items(problems, Finding),
        actions=items(actions, lambda name: GradedAction(name, "acceptable")),
        red_flags=items(flags, Finding),
    )


def stay_labels(stay, windows):
    return StayLabels(stay, ENTER, ENTER + timedelta(days=40), tuple(windows))


def write_labels(folder, windows_by_stay):
    folder.mkdir(parents=True, exist_ok=True)
    for stay, windows in windows_by_stay.items():
        (folder / f"{stay}.json").write_text(label_file_text(stay_labels(stay, windows), "gold"))
    return folder


def assessed(hour, status="stable", problems=(), *, stay=STAY):
    """A predictions line as another tool would write it."""
    answer = {"patient_assessment": {"overall": {"label": status}, "active_risks": [*problems]}}
    return _line(stay, hour, "patient_status", answer)


def advised(hour, actions=(), flags=(), *, stay=STAY):
    answer = {
        "recommended_actions": [{"action_name": a} if type(a) is str else a for a in actions],
        "red_flags": [{"contraindicated_action": flag} for flag in flags],
    }
    return _line(stay, hour, "recommendation", answer)


def failed(hour, task, *, stay=STAY):
    return _line(stay, hour, task, None) | {"error": {"type": "TimeoutError", "message": "late"}}


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def _line(stay, hour, task, answer):
    sample_id = f"gold/{stay}/{hour:.6f}|{hour + 0.5:.6f}"
    return {"sample_id": sample_id, "task": task, "prediction": answer, "error": None}
