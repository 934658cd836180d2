"""A stay as a system under test meets it (`Patient`, `Window`), and as a labeller does."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from icubench.records.events import Event

WINDOW = timedelta(minutes=30)
WINDOW_HOURS = WINDOW / timedelta(hours=1)
STRIDE = 4
"""Systems observe every window and predict at every fourth: indices 3, 7, 11, ..."""


@dataclass(frozen=True)
class Patient:
    """What was known at ICU entry."""

    entered: datetime
    age: float | None
    sex: str | None
    history: tuple[Event, ...]


@dataclass(frozen=True)
class Window:
    """The events that became known from `start` up to, but not including, `end`.

    An event's `available` is its time on the benchmark's clock, and its `id` is set.
    """

    index: int  # start = entry + index × 30 minutes; empty windows count
    start: datetime
    end: datetime
    events: tuple[Event, ...]

    @property
    def start_hour(self) -> float:
        return self.index * WINDOW_HOURS

    @property
    def end_hour(self) -> float:
        return self.start_hour + (self.end - self.start) / timedelta(hours=1)


@dataclass(frozen=True)
class Course:
    """Every window of a stay. A job hands them to its system one at a time."""

    stay: str  # <subject_id>_<stay_id>
    patient: Patient
    windows: tuple[Window, ...]


@dataclass(frozen=True)
class Hindsight:
    """What only labellers and reports may know. None where the benchmark does not say."""

    course: Course
    died: bool | None  # in the ICU
    hours: float  # the whole stay
    disease_group: str | None
    discharge_summary: str | None
    later_events: tuple[Event, ...]  # after the last window, or kept from systems; without ids


def split_into_windows(
    events: Iterable[Event], enter: datetime, end: datetime
) -> tuple[Window, ...]:
    """Every window from `enter` to `end`, each with the events that became known in it."""
    held: list[list[Event]] = [[] for _ in range(-((enter - end) // WINDOW))]
    for event in events:
        if enter <= event.available < end:
            held[(event.available - enter) // WINDOW].append(event)
    return tuple(
        Window(index, enter + index * WINDOW, min(end, enter + (index + 1) * WINDOW), tuple(inside))
        for index, inside in enumerate(held)
    )
