"""A patient's events filed by what they measure, so that a look-up costs the same on any day."""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from operator import attrgetter

from icubench.records.concepts import concepts
from icubench.records.drugs import Drug, drugs_in
from icubench.records.events import Event, Kind

INFUSION_KINDS = (Kind.INFUSION_END, Kind.INFUSION_START, Kind.INFUSION_CHANGE)
DOSE_KINDS = (Kind.INFUSION_START, Kind.BOLUS, Kind.ADMINISTRATION)

# One quantity, whether the laboratory, the blood gas analyser or the bedside meter measured it.
_SAME_AS = {
    "gas_sodium": "sodium",
    "gas_potassium": "potassium",
    "gas_hemoglobin": "hemoglobin",
    "gas_glucose": "glucose",
    "glucose_bedside": "glucose",
    "weight_admission": "weight",
}
_TIME = attrgetter("time")
_OFF_SCALE = re.compile(
    r"(?:(?P<below>[<≤]|less than)|[>≥]|greater than)=? *(?P<limit>\d*\.?\d+)(?![\d,])",
    re.IGNORECASE,
)
_JUST_BEYOND = 0.001  # so that "<50" meets a test for less than 50, and still prints as 50


class Chart:
    """Events are filed by the time they happened, and a chart knows only those it was given.

    The topics are concepts, `<drug or class> infusion`, `<drug or class> dose` and `culture`.
    """

    def __init__(
        self, events: Iterable[Event] = (), filing: Callable[[Event], Iterable[str]] | None = None
    ) -> None:
        self._topics = filing or topics
        self._by_topic: defaultdict[str, list[Event]] = defaultdict(list)
        self.add(events)

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            for topic in self._topics(event):
                insort(self._by_topic[topic], event, key=_TIME)

    def remove(self, events: Iterable[Event]) -> None:
        for event in events:
            for topic in self._topics(event):
                filed = self._by_topic[topic]
                del filed[filed.index(event, bisect_left(filed, event.time, key=_TIME))]

    def before(self, topic: str, time: datetime, hours: float | None = None) -> Sequence[Event]:
        """The events of the `hours` before `time`, oldest first; with no span, only the last."""
        if not (events := self._by_topic.get(topic)):
            return ()
        end = bisect_left(events, time, key=_TIME)
        if hours is None:
            return events[max(end - 1, 0) : end]
        return events[bisect_left(events, time - timedelta(hours=hours), key=_TIME) : end]


def topics(event: Event) -> Iterator[str]:
    if event.kind is Kind.CULTURE_SENT and "screen" not in event.name.lower():
        yield "culture"
    elif event.kind is Kind.PROCEDURE and "culture" in event.name.lower():
        yield "culture"  # as the nurse charts it
    elif event.kind in INFUSION_KINDS or event.kind in DOSE_KINDS:
        for name in names_and_classes(drugs_in(event.name)):
            if event.kind in INFUSION_KINDS:
                yield f"{name} infusion"
            if event.kind in DOSE_KINDS:
                yield f"{name} dose"
    elif event.concept and (event.value is not None or event.kind is not Kind.LAB):
        yield _SAME_AS.get(event.concept, event.concept)


def is_off_scale(event: Event) -> bool:
    """Whether it is a result such as platelets of "<5", which has words and no value."""
    return event.value is None and bool(_OFF_SCALE.match(event.text or ""))


def at_its_limit(event: Event) -> Event:
    """An off-scale result in its concept's unit, with a value just beyond the stated limit."""
    if event.value is not None or not (stated := _OFF_SCALE.match(event.text or "")):
        return event
    concept = concepts().get(event.concept or "")
    if concept is None or event.unit != concept.unit:
        return event
    beyond = -_JUST_BEYOND if stated["below"] else _JUST_BEYOND
    return event._replace(value=float(stated["limit"]) + beyond)


def names_and_classes(drugs: Iterable[Drug]) -> set[str]:
    return {name for drug in drugs for name in (drug.name, *drug.classes)}
