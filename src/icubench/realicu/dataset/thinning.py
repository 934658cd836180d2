"""Thinning a monitor's stream to what a reader can use. Each choice looks at the past alone."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from icubench.records.events import Event, Kind

_MONITOR = "MONITOR//"
_STEP = timedelta(minutes=15)


def thinned(events: Iterable[Event], enter: datetime) -> Iterator[Event]:
    """A monitor's first value of each quarter hour, and no entry that copies one of those.

    `events` are in the order in which they became known.
    """
    quarters: dict[str, int] = {}
    shown: set[tuple[str | None, datetime, float | None]] = set()
    for event in events:
        reading = (event.concept or event.name, event.time, event.value)
        if event.code.startswith(_MONITOR):
            quarter = (event.time - enter) // _STEP
            if quarters.get(event.code) == quarter or reading in shown:
                continue
            quarters[event.code] = quarter
            shown.add(reading)
        elif event.kind is Kind.CHART and reading in shown:
            continue
        yield event
