"""Hand-made RealICU labels and predictions. Windows are named by the hour at which they start."""

import json
from dataclasses import replace
from datetime import timedelta

from icubench.realicu.answers import Finding, GradedAction, WindowLabel
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_files import StayLabels, label_file_text
from icubench.realicu.dataset.label_sets import Maker, write_label_set
from support.raw_tables import ENTRY, RawTables
from support.systems import build

STAY, OTHER_STAY = "1_301", "2_302"
TEST_LABELS = Maker(kind="test")


def label(hour, status=None, *, problems=None, actions=None, flags=None):
    """List items are names, or whole `Finding`s and `GradedAction`s."""

    def items(given, make):
        return given if given is None else tuple(make(x) if type(x) is str else x for x in given)

    start = ENTRY + timedelta(hours=hour)
    return WindowLabel(
        index=int(hour * 2),
        start=start,
        end=start + timedelta(minutes=30),
        status=status,
        problems=items(problems, Finding),
        actions=items(actions, lambda name: GradedAction(name, "acceptable")),
        red_flags=items(flags, Finding),
    )


def stay_labels(stay, windows, enter=ENTRY):
    shift = enter - ENTRY
    moved = (replace(w, start=w.start + shift, end=w.end + shift) for w in windows)
    return StayLabels(stay, enter, enter + timedelta(days=40), tuple(moved))


def write_labels(folder, windows_by_stay):
    folder.mkdir(parents=True, exist_ok=True)
    for stay, windows in windows_by_stay.items():
        (folder / f"{stay}.json").write_text(label_file_text(stay_labels(stay, windows), "gold"))
    return folder


def two_stay_benchmark(folder, **options):
    """`STAY` has sepsis and `OTHER_STAY` heart failure. Both last 16 hours."""
    raw = RawTables()
    for subject, code in ((1, "A419"), (2, "I509")):
        raw.stay(subject, hours=16).diagnosis(code)
        for hour in range(32):
            raw.chart(220045, hour / 2 + 0.1, 60 + 20 * subject + hour)
    return build(raw, folder, **options)


def add_label_set(bench, name, windows_by_stay, maker=TEST_LABELS, enter=ENTRY):
    stays = [stay_labels(stay, windows, enter) for stay, windows in windows_by_stay.items()]
    return write_label_set(open_benchmark(bench), name, maker, stays)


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
