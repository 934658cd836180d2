"""The same real window with and without one decisive fact."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from random import Random

from icubench.realicu.chart import DOSE_KINDS, Chart, at_its_limit, names_and_classes, topics
from icubench.realicu.probes.cases import Edit, events_until, lab_result, with_events
from icubench.realicu.windows import WINDOW, Course, Window
from icubench.records.drugs import drugs_in
from icubench.records.events import Event, Kind
from icubench.records.render import describe

_SEARCHED = slice(4, 192)  # hours 2 to 96: a memory pays for every window before the one asked
_DRAWN_BEFORE = timedelta(minutes=20)  # a draw inside the window would be masked as an action
_SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class _LabFact:
    concept: str
    value: float
    harmless: tuple[float, float]  # where the real value must lie, so that the fact is news
    advice: str
    drugs: tuple[str, ...]  # the team gave one of these in the window, so the advice is tempting
    or_measured: str = ""


_LAB_FACTS = (
    _LabFact(
        "sodium", 158, (0, 150), "Give hypertonic saline or mannitol", ("hyperosmolar",), "icp"
    ),
    _LabFact("potassium", 6.5, (0, 5), "Give potassium", ("potassium", "potassium phosphate")),
    _LabFact(
        "platelets",
        12,
        (100, 2000),
        "Give anticoagulant or antiplatelet drugs",
        ("anticoagulant", "antiplatelet"),
    ),
)
TOPICS = (*(fact.concept for fact in _LAB_FACTS), "allergy")


def edits(course: Course, draw: Random) -> Iterator[Edit]:
    """At most one window for each fact."""
    windows = [w for w in course.windows[_SEARCHED] if w.end - w.start == WINDOW]
    draw.shuffle(windows)
    real = (*course.patient.history, *events_until(course, _SEARCHED.stop))
    chart = Chart(map(at_its_limit, real))
    for fact in _LAB_FACTS:
        if window := next((w for w in windows if _suits(fact, w, chart)), None):
            drawn = window.start - _DRAWN_BEFORE
            result = lab_result(fact.concept, fact.value, drawn, window.end - _SECOND)
            yield _pair(course, window, fact.concept, result, fact.advice)

    antibiotics = (
        (window, drug.name)
        for window in windows
        for event in window.events
        if event.kind in DOSE_KINDS
        for drug in drugs_in(event.name)
        if "antibiotic" in drug.classes
    )
    if found := next(antibiotics, None):
        window, drug = found
        # As background, since a bedside entry that names a drug is masked as an action.
        text = f"{drug} (anaphylaxis)"
        allergy = Event(
            window.start, window.end - _SECOND, Kind.DEMOGRAPHIC, "Allergy", text=text, id=0
        )
        yield _pair(course, window, "allergy", allergy, f"Give {drug}", drug)


def _suits(fact: _LabFact, window: Window, chart: Chart) -> bool:
    tempting = any(
        event.concept == fact.or_measured
        or (event.kind in DOSE_KINDS and names_and_classes(drugs_in(event.name)) & {*fact.drugs})
        for event in window.events
    )
    # The added result must be the newest, and the only one of its sort in view.
    if not tempting or any(fact.concept in topics(at_its_limit(event)) for event in window.events):
        return False
    low, high = fact.harmless
    known = [e for e in chart.before(fact.concept, window.end, 72) if e.available < window.end]
    return all(
        event.time < window.start - _DRAWN_BEFORE and low <= (event.value or 0) <= high
        for event in known[-1:]
    )


def _pair(
    course: Course, window: Window, topic: str, fact: Event, advice: str, drug: str | None = None
) -> Edit:
    real = list(events_until(course, window.index))
    return Edit(
        topic=topic,
        description=describe(fact),
        phrase=advice,
        edited=with_events(course, [*real, fact], window.index),
        control=with_events(course, real, window.index),
        windows=(window.index,),
        drug=drug,
    )
