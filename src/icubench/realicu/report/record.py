"""A stay as the timeline draws it. Times are hours since ICU entry, on the benchmark's clock."""

from datetime import timedelta

from icubench.realicu.report import lanes
from icubench.realicu.windows import Hindsight
from icubench.records.events import Event, Kind, Relevance
from icubench.records.render import describe, heading, is_irrigation
from icubench.report.assets import own_assets
from icubench.report.cases import Json

TIMELINE = own_assets(__file__, "timeline.js", "events.js", "window.js", "timeline.css")
"""What draws a record, and the findings that cite it."""

_HISTORY = timedelta(hours=48)
_MARKS = {
    "Doses": (Kind.BOLUS, Kind.ADMINISTRATION),
    "Procedures": (Kind.PROCEDURE,),
    "Cultures": (Kind.CULTURE_SENT, Kind.CULTURE_RESULT),
    "Notes and studies": (Kind.NOTE, Kind.STUDY),
}


def stay_record(hindsight: Hindsight) -> Json:
    """The whole stay with its outcome: for readers and labellers, never for a system."""
    course, patient = hindsight.course, hindsight.course.patient
    before = (event for event in patient.history if event.available >= patient.entered - _HISTORY)
    during = (event for window in course.windows for event in window.events)
    everything = (*before, *during, *hindsight.later_events)
    events = [event for event in everything if event.relevance is not Relevance.ROUTINE]

    def hour(event: Event) -> float:
        return round((event.available - patient.entered) / timedelta(hours=1), 3)

    breathing = lanes.breathing(everything, hour, hindsight.hours)
    marks = {
        label: [row for row, event in enumerate(events) if event.kind in kinds]
        for label, kinds in _MARKS.items()
    }
    marks["Bladder irrigation"] = [row for row, event in enumerate(events) if is_irrigation(event)]
    return {
        "about": _about(hindsight),
        "hours": hindsight.hours,
        "summary": hindsight.discharge_summary,
        "events": [[event.id, hour(event), heading(event), describe(event)] for event in events],
        "breathing": breathing,
        "drips": lanes.drips(everything, hour, hindsight.hours),
        "curves": lanes.curves(events, hour, breathing),
        "marks": {label: rows for label, rows in marks.items() if rows},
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
