"""A chart at one moment, and the plain look-ups from which the readings are made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from icubench.realicu.bedside.breathing import breathing_support
from icubench.realicu.bedside.infusions import Infusions
from icubench.realicu.bedside.state import Breathing
from icubench.realicu.chart import Chart, at_its_limit
from icubench.records.concepts import concepts
from icubench.records.events import Event

HOUR = timedelta(hours=1)
YES_NO = "yes or no"  # the unit of a reading whose value is 1 or 0
GAS_HOURS = 12
_MONITORED_GROUPS = ("vital", "haemodynamics", "neurology", "respiratory")
_MONITOR_HOURS = 4  # temperature and the neurological checks are charted every four hours
_LAB_HOURS = 30  # a daily draw that came a little late
_LONGEST_BAG_HOURS = 7 * 24
_LAPSED_HOURS = 24


class Reading(NamedTuple):
    value: float
    events: Sequence[Event]  # what it rests on
    estimated: bool = False  # an estimate is never compared with a charted value


@dataclass(frozen=True)
class Afterwards:
    """What a labeller knows and a system does not."""

    record_ends: datetime  # the chart holds everything up to then
    diagnoses: Mapping[str, Event] = field(default_factory=dict)  # see `hindsight.coded`


class Moment:
    def __init__(self, chart: Chart, time: datetime, afterwards: Afterwards | None = None) -> None:
        self.chart, self.time, self.afterwards = chart, time, afterwards
        self._pumps: dict[str, Infusions] = {}

    def numbers(self, concept: str, hours: float) -> list[Event]:
        events = map(at_its_limit, self.chart.before(concept, self.time, hours))
        return [event for event in events if event.value is not None]

    def last(self, topic: str, hours: float | None = None) -> Event | None:
        events = self.chart.before(topic, self.time, hours)
        return events[-1] if events else None

    def hours_since(self, topic: str) -> Reading | None:
        event = self.last(topic)
        return Reading((self.time - event.time) / HOUR, [event]) if event else None

    def measured(self, concept: str) -> Reading | None:
        group = concepts()[concept].group
        if group in _MONITORED_GROUPS:
            # The middle of the last three values, so that one artefact decides nothing.
            events = sorted(self.numbers(concept, _MONITOR_HOURS)[-3:], key=value_of)
            if len(events) == 2:
                return Reading((value_of(events[0]) + value_of(events[1])) / 2, events)
            return reading_of(events[len(events) // 2]) if events else None
        events = self.numbers(concept, GAS_HOURS if group == "blood_gas" else _LAB_HOURS)
        return reading_of(events[-1]) if events else None

    def running(self, drug_or_class: str) -> list[Event]:
        """For each infusion that runs, the event that set its rate."""
        return self._infusions(drug_or_class).running

    def lapsed(self, drug_or_class: str) -> list[Event]:
        """The infusions whose rates have lately ceased to be charted: they may or may not run."""
        lapsed = self._infusions(drug_or_class).lapsed
        return [event for event in lapsed if self.time - event.time < _LAPSED_HOURS * HOUR]

    def _infusions(self, drug_or_class: str) -> Infusions:
        if drug_or_class not in self._pumps:
            pumps = self._pumps[drug_or_class] = Infusions()
            pumps.add(self.chart.before(f"{drug_or_class} infusion", self.time, _LONGEST_BAG_HOURS))
        return self._pumps[drug_or_class]

    def infusing(self, drug_or_class: str) -> list[Event]:
        """As `running`. The authors' dataset has no rates: there, a recent amount will do."""
        doses = self.chart.before(f"{drug_or_class} dose", self.time, 4)
        return self.running(drug_or_class) or [e for e in doses if e.code == "BODY_INPUT"][-1:]

    @cached_property
    def breathing(self) -> Breathing | None:
        return breathing_support(self.chart, self.time)

    def setting(self, concept: str) -> Event | None:
        """A setting of the breathing support in use, as opposed to that of an earlier device."""
        settings = self.breathing.settings if self.breathing else ()
        return next((entry.event for entry in settings if entry.event.concept == concept), None)


class Derived(NamedTuple):
    label: str
    unit: str
    read: Callable[[Moment], Reading | None]


def value_of(event: Event) -> float:
    return event.value or 0.0


def reading_of(event: Event) -> Reading:
    return Reading(value_of(event), [event])


def whether(events: Sequence[Event]) -> Reading:
    return Reading(bool(events), events)
