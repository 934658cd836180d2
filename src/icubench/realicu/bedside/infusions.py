"""What the pumps are running, and how much they have given."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from icubench.realicu.bedside.state import HOUR, Earlier, Entry, Infusion
from icubench.realicu.chart import INFUSION_KINDS
from icubench.records.drugs import drugs_in
from icubench.records.events import Event, Kind

# One bag can run for a week. After this long without news, its end has gone unrecorded.
_LAPSE = timedelta(days=14)
_REMEMBERED = timedelta(hours=24)  # finished stretches, for trends and the fluid balance
_TREND_HOURS = (2, 6)
_SHORTEST_DRIP = timedelta(minutes=30)  # a shorter infusion is a dose, not a drip that was stopped
_MILLILITRES_AN_HOUR = re.compile(r"(ml|cc) ?(/|per) ?(h|hr|hour)", re.IGNORECASE)

# Dose × factor = norepinephrine equivalent, with vasopressin in units/min and the rest, like the
# result, in mcg/kg/min.
_NOREPINEPHRINE_FACTOR = {
    "norepinephrine": 1,
    "epinephrine": 1,
    "phenylephrine": 0.1,
    "dopamine": 0.01,
    "vasopressin": 2.5,
}
_UNITS_A_MINUTE = {"units/min": 1, "units/hour": 1 / 60, "units/hr": 1 / 60, "units/h": 1 / 60}

_Line = tuple[str, int | None, int | None]  # a name, its chain of orders, and the order in force


class _Stretch(NamedTuple):
    """One rate, from the event that set it to the event that changed or stopped it."""

    rate: Event
    until: Event


class Infusions:
    """Follows each line from its start to its end. Its size does not grow with the stay."""

    def __init__(self) -> None:
        self._latest: dict[_Line, Event] = {}
        self._finished: list[_Stretch] = []
        self.is_charted = False  # whether there has been any infusion

    def add(self, events: Iterable[Event]) -> None:
        for event in _in_order([event for event in events if event.kind in INFUSION_KINDS]):
            line, self.is_charted = self._line_of(event), True
            before = self._latest.get(line)
            if before and before.time > event.time:  # late news of a rate that no longer holds
                continue
            self._latest.pop(line, None)
            self._latest[event.name, event.link_order_id, event.order_id] = event
            if before and before.kind is not Kind.INFUSION_END:
                self._finished.append(_Stretch(before, event))

    def _line_of(self, event: Event) -> _Line:
        """A start opens its order. Other news is of its order, or of the latest in its chain."""
        line = event.name, event.link_order_id, event.order_id
        if event.kind is Kind.INFUSION_START or line in self._latest:
            return line
        chain = [other for other in self._latest if other[:2] == line[:2]]
        running = [other for other in chain if self._latest[other].kind is not Kind.INFUSION_END]
        return (running or chain or [line])[-1]

    def forget(self, now: datetime) -> None:
        """An end is kept for a while, in case news of an earlier rate arrives after it."""
        self._finished = [old for old in self._finished if old.until.time > now - _REMEMBERED]
        self._latest = {
            line: event
            for line, event in self._latest.items()
            if event.time > now - (_REMEMBERED if event.kind is Kind.INFUSION_END else _LAPSE)
        }

    @property
    def running(self) -> list[Event]:
        """For each infusion that runs, the event that set its rate."""
        return [event for event in self._latest.values() if event.kind is not Kind.INFUSION_END]

    @property
    def lapsed(self) -> list[Event]:
        """The infusions whose rates have lately ceased to be charted, with no stop."""
        return [event for event in self._latest.values() if event.rate_step == "LAPSE"]

    def at(self, now: datetime) -> tuple[Infusion, ...]:
        """A record for each bag, led by its drug. Drugs come before fluids."""
        bags: dict[object, list[Event]] = defaultdict(list)
        for event in sorted(self.running, key=_drugs_first):
            bags[event.link_order_id or event.order_id or event.name].append(event)
        return tuple(
            Infusion(Entry.at(now, lead, *self._trend(lead, now)), has_dose(lead), tuple(others))
            for lead, *others in bags.values()
        )

    def stopped(self, now: datetime) -> tuple[Entry, ...]:
        """The drips that ended in the last day, each as its last rate at the time of its end."""
        running = {event.name for event in (*self.running, *self.lapsed)}
        last = {
            rate.name: Entry.at(now, end._replace(value=rate.value, unit=rate.unit))
            for rate, end in self._finished
            if end.time > now - _REMEMBERED and rate.name not in running and has_dose(rate)
            if rate.kind is Kind.INFUSION_CHANGE or end.time - rate.time >= _SHORTEST_DRIP
        }
        return tuple(last.values())

    def last_rates_of_lapsed(self, now: datetime) -> tuple[Entry, ...]:
        lapsed = self.lapsed
        return tuple(Entry.at(now, rate) for rate, end in self._finished if end in lapsed)

    def volume(self, start: datetime, now: datetime) -> float:
        """The millilitres pumped since `start`. A drug's volume is that of its carrier.

        Where rates are only charted now and then, the intake is charted apart.
        """
        return sum(
            rate.value * max(0, (until - max(start, rate.time)) / HOUR)
            for rate, until in self._stretches(now)
            if rate.value and is_volume_rate(rate) and not rate.rate_step
        )

    def _stretches(self, now: datetime) -> Iterator[tuple[Event, datetime]]:
        yield from ((rate, end.time) for rate, end in self._finished)
        yield from ((rate, now) for rate in self.running)

    def _trend(self, current: Event, now: datetime) -> Iterator[Earlier]:
        """A drug's rate 2 and 6 hours ago or, for a younger infusion, when it began."""
        if not (has_dose(current) or is_drug(current)):
            return
        stretches = [
            (rate.time, until, rate.value)
            for rate, until in self._stretches(now)
            if (rate.name, rate.unit) == (current.name, current.unit) and rate.value is not None
        ]
        for hours in _TREND_HOURS if stretches else ():
            then, (began, _, first_rate) = now - hours * HOUR, min(stretches)
            if began > then:
                if began < current.time:
                    yield Earlier((now - began) / HOUR, first_rate)
                return
            rates = [rate for since, to, rate in stretches if since <= then < to]
            # A rate that is charted now and then says nothing of a gap, or of the time since.
            if not current.rate_step or (rates and then < current.time):
                yield Earlier(hours, sum(rates))


def is_volume_rate(event: Event) -> bool:
    return bool(_MILLILITRES_AN_HOUR.fullmatch(event.unit or ""))


def has_dose(event: Event) -> bool:
    return event.value is not None and bool(event.unit) and not is_volume_rate(event)


def is_drug(event: Event) -> bool:
    """Whether it names a drug, as opposed to a fluid, a blood product or something unknown."""
    by_volume = {"fluid", "blood product", "glucose"}
    return any(not drug.classes & by_volume for drug in drugs_in(event.name))


def is_vasopressor(event: Event) -> bool:
    return any("vasopressor" in drug.classes for drug in drugs_in(event.name))


def norepinephrine_equivalent(event: Event, weight_kg: float | None) -> float | None:
    """A vasopressor's rate in mcg/kg/min of norepinephrine; None if it cannot be worked out."""
    drug = next((d.name for d in drugs_in(event.name) if d.name in _NOREPINEPHRINE_FACTOR), None)
    if drug is None or event.value is None:
        return None
    by_weight = {"mcg/kg/min": 1, "mcg/min": 1 / weight_kg if weight_kg else None}
    scale = (_UNITS_A_MINUTE if drug == "vasopressin" else by_weight).get(
        (event.unit or "").lower()
    )
    return None if scale is None else event.value * scale * _NOREPINEPHRINE_FACTOR[drug]


def total_norepinephrine(rates: Iterable[Event], weight_kg: float | None) -> float | None:
    """The sum of the equivalents; None if any of them cannot be worked out."""
    doses = [norepinephrine_equivalent(rate, weight_kg) for rate in rates]
    return None if None in doses else sum(filter(None, doses))


def _in_order(events: Sequence[Event]) -> list[Event]:
    """Within a minute the old bag ends before the new one starts, but no order before it starts."""
    begun = {(e.order_id, e.name, e.time) for e in events if e.kind is not Kind.INFUSION_END}

    def place(event: Event) -> tuple[datetime, int]:
        if event.kind is not Kind.INFUSION_END:
            return event.time, 1
        is_fleeting = (
            event.order_id is not None and (event.order_id, event.name, event.time) in begun
        )
        return event.time, 2 if is_fleeting else 0

    return sorted(events, key=place)


def _drugs_first(event: Event) -> tuple[bool, bool, bool, bool, str]:
    is_additive = not is_volume_rate(event)
    return (
        not is_vasopressor(event),
        not has_dose(event),
        not is_additive,
        not is_drug(event),
        event.name,
    )
