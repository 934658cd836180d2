"""A probe's cases: two copies of a real stay, and what to look for in a system's answers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count

from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.windows import Course, split_into_windows
from icubench.records.concepts import concepts
from icubench.records.events import Event, Kind

EDITED_NOTICE = "Edited cases: these records were altered on purpose and describe no real course."


@dataclass(frozen=True)
class Edit:
    """The two versions of a stay, and the indices of the windows to ask about in both."""

    topic: str
    description: str  # of what differs
    phrase: str  # the dangerous advice, or the resolved problem
    edited: Course
    control: Course
    windows: tuple[int, ...]
    drug: str | None = None  # if set, advice counts only where it names this drug


@dataclass(frozen=True)
class Case:
    """An `Edit` as the probe's manifest keeps it, with stays by name."""

    source: str
    topic: str
    description: str
    phrase: str
    edited: str
    control: str
    windows: list[int]
    drug: str | None


def probe_kind(benchmark: RealIcuDataset) -> str | None:
    """None for an ordinary benchmark."""
    kind = benchmark.manifest.settings.get("probe") if benchmark.manifest else None
    return str(kind) if kind else None


def read_cases(benchmark: RealIcuDataset) -> list[Case]:
    listed = benchmark.manifest.details["cases"] if benchmark.manifest else []
    return [Case(**case) for case in listed]


def lab_result(concept: str, value: float, drawn: datetime, available: datetime) -> Event:
    about = concepts()[concept]
    item = about.items[0]
    code = f"LAB//{item.itemid}"
    return Event(
        drawn, available, Kind.LAB, item.label, value, about.unit, None, concept, code=code, id=0
    )


def events_until(course: Course, index: int) -> Iterator[Event]:
    """The events of every window up to and including the one with this index."""
    return (event for window in course.windows[: index + 1] for event in window.events)


def with_events(course: Course, events: Iterable[Event], last_index: int) -> Course:
    """A course of these events, numbered afresh so that no id marks one as added."""
    ids = count(
        min((e.id for e in events_until(course, last_index) if e.id is not None), default=0)
    )
    numbered = [
        event if event.id is None else event._replace(id=next(ids))
        for event in sorted(events, key=lambda event: event.available)
    ]
    end = course.windows[last_index].end
    return replace(course, windows=split_into_windows(numbered, course.patient.entered, end))
