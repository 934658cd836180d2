"""Thinning a monitor's stream to what a reader can use. Each choice looks at the past alone."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from icubench.records.events import Event, Kind

_MONITOR = "MONITOR//"
_STEP = timedelta(minutes=15)
_COPIED_WITHIN = timedelta(minutes=5)


def thinned(events: Iterable[Event], enter: datetime) -> Iterator[Event]:
    """A monitor's first value of each quarter hour. A value that a nurse copied is shown once.

    `events` are in the order in which they became known.
    """
    quarters: dict[str, int] = {}
    shown: dict[tuple[str, float | None], Event] = {}  # the last of each measure and value
    for event in events:
        if event.code.startswith(_MONITOR):
            quarter = (event.time - enter) // _STEP
            if quarters.get(event.code) == quarter:
                continue
            quarters[event.code] = quarter
        reading = (event.concept or event.name, event.value)
        if not (reading in shown and _is_copy(event, shown[reading])):
            shown[reading] = event
            yield event


def _is_copy(event: Event, earlier: Event) -> bool:
    is_close = abs(event.time - earlier.time) <= _COPIED_WITHIN
    return is_close and _is_from_a_device(event) != _is_from_a_device(earlier)


def _is_from_a_device(event: Event) -> bool:
    is_meter = event.kind is Kind.LAB and event.concept == "glucose_bedside"
    return is_meter or event.code.startswith(_MONITOR)
