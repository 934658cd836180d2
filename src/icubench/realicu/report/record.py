"""A stay as the timeline draws it. Times are hours since ICU entry, on the benchmark's clock."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import timedelta

from icubench.realicu.windows import Hindsight
from icubench.records.concepts import concepts
from icubench.records.events import Event, Kind, Relevance
from icubench.records.render import describe, heading
from icubench.report.assets import own_assets
from icubench.report.cases import Json

TIMELINE = own_assets(__file__, "timeline.js", "events.js", "window.js", "timeline.css")
"""What draws a record, and the findings that cite it."""

_HISTORY = timedelta(hours=48)
_CURVES = {
    "Vital signs": ("heart_rate", "mbp", "spo2", "resp_rate", "temperature"),
    "Support and output": ("fio2", "peep", "urine", "rass", "icp"),
    "Labs": (
        "lactate",
        "creatinine",
        "sodium",
        "potassium",
        "ph",
        "hemoglobin",
        "platelets",
        "wbc",
    ),
}
_MARKS = {
    "Doses": (Kind.BOLUS, Kind.ADMINISTRATION),
    "Procedures": (Kind.PROCEDURE,),
    "Cultures": (Kind.CULTURE_SENT, Kind.CULTURE_RESULT),
    "Notes and studies": (Kind.NOTE, Kind.STUDY),
}

_Hour = Callable[[Event], float]


def stay_record(hindsight: Hindsight) -> Json:
    """The whole stay with its outcome: for readers and labellers, never for a system."""
    course, patient = hindsight.course, hindsight.course.patient
    before = (event for event in patient.history if event.available >= patient.entered - _HISTORY)
    during = (event for window in course.windows for event in window.events)
    events = [
        event
        for event in (*before, *during, *hindsight.later_events)
        if event.relevance is not Relevance.ROUTINE
    ]

    def hour(event: Event) -> float:
        return round((event.available - patient.entered) / timedelta(hours=1), 3)

    return {
        "about": _about(hindsight),
        "hours": hindsight.hours,
        "summary": hindsight.discharge_summary,
        "events": [[event.id, hour(event), heading(event), describe(event)] for event in events],
        "curves": _curves(events, hour),
        "drips": _drips(events, hour, hindsight.hours),
        "marks": {
            label: found
            for label, kinds in _MARKS.items()
            if (found := [row for row, event in enumerate(events) if event.kind in kinds])
        },
    }


def _about(hindsight: Hindsight) -> str:
    age, sex = hindsight.course.patient.age, hindsight.course.patient.sex
    parts = [
        age is not None and ("Age 90+" if age >= 90 else f"Age {age:.0f}"),
        {"F": "female", "M": "male"}.get(sex or ""),
        hindsight.disease_group,
        f"{hindsight.hours:,.0f} h in the ICU",
        {True: "died there", False: "left alive", None: None}[hindsight.died],
    ]
    return " · ".join(part for part in parts if part)


def _curves(events: Sequence[Event], hour: _Hour) -> list[Json]:
    points = defaultdict(list)
    for event in events:
        if event.concept and event.value is not None:
            points[event.concept].append((hour(event), round(event.value, 2)))
    return [
        {"group": group, "label": about.label, "unit": about.unit, "points": sorted(points[name])}
        for group, names in _CURVES.items()
        for name in names
        if points[name] and (about := concepts()[name])
    ]


def _drips(events: Sequence[Event], hour: _Hour, end: float) -> dict[str, list[list[float]]]:
    """When each infusion ran, as [start, end] hours."""
    spans: dict[str, list[list[float]]] = defaultdict(list)
    running: dict[tuple[str, int | None], list[float]] = {}
    for event in events:
        line = event.name, event.link_order_id
        if event.kind in (Kind.INFUSION_START, Kind.INFUSION_CHANGE) and line not in running:
            running[line] = [hour(event), end]
            spans[event.name].append(running[line])
        elif event.kind is Kind.INFUSION_END and line in running:
            running.pop(line)[1] = hour(event)
    return spans
