"""The doses given lately, and the orders in force."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache

from icubench.realicu.bedside.fluids import is_volume
from icubench.realicu.bedside.infusions import Infusions
from icubench.realicu.bedside.state import Entry
from icubench.realicu.windows import Course, Window
from icubench.records.drugs import drugs_in
from icubench.records.events import Event, Kind, Relevance

_ORDER_KINDS = (Kind.PRESCRIPTION_END, Kind.PRESCRIPTION)
_AUTHORS_ORDERS = {"DRUG_START": Kind.PRESCRIPTION, "DRUG_STOP": Kind.PRESCRIPTION_END}
_ORDER_LAPSE = timedelta(days=30)  # an order is renewed sooner, so its end has gone unrecorded
_LEAST_BOLUS = 250  # mL; less of a plain fluid is a flush, or carries a drug
_THEATRE_FLUID = re.compile(r"crystalloid|colloid|cell saver", re.IGNORECASE)
_ROUTINE_CLASSES = frozenset({"laxative", "vitamin", "statin"})
# Ordered for nearly every patient, to be given if needed. Only a dose is news.
_STANDING_CLASSES = frozenset({"electrolyte", "glucose", "antiemetic", "fluid"})
_ROUTINE_WORDS = re.compile(
    r"flush|vaccine|\bvac\b|chlorhexidine|oral rinse|artificial tear|ophth|cream|ointment"
    r"|lotion|miconazole|jelly|glucagon|glucose gel|multivitamin|milk of magnesia|for picc"
    r"|lozenge|spray",
    re.IGNORECASE,
)


class Orders:
    """Follows each drug order from its start to its end."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, int | None], Event] = {}

    def add(self, events: Iterable[Event]) -> None:
        """An order that starts and ends in the same minute was for a single dose."""
        orders = (event for event in events if event.kind in _ORDER_KINDS)
        for event in sorted(orders, key=_in_order):
            if event.kind is Kind.PRESCRIPTION:
                self._open[event.name, event.order_id] = event
            else:
                self._open.pop((event.name, event.order_id), None)

    def forget(self, now: datetime) -> None:
        self._open = {key: e for key, e in self._open.items() if e.time > now - _ORDER_LAPSE}

    @property
    def in_force(self) -> list[Event]:
        return list(self._open.values())


def _in_order(event: Event) -> tuple[datetime, bool]:
    """Without order ids, an end and a start in one minute can only be read as a renewal."""
    is_end = event.kind is Kind.PRESCRIPTION_END
    return event.time, is_end if event.order_id is not None else not is_end


def as_charted_here(event: Event) -> Event:
    """The authors' dataset starts and stops every drug alike, so theirs are read as orders."""
    kind = _AUTHORS_ORDERS.get(event.code)
    return event._replace(kind=kind) if kind else event


@lru_cache(maxsize=20_000)
def drug_of(name: str) -> str:
    """What two spellings of one drug share, as "PHENYLEPHrine" and "Phenylephrine (50/250)" do."""
    return " ".join(drug.name for drug in drugs_in(name)) or name.casefold()


def is_dose(event: Event) -> bool:
    """Whether the event gave a drug, a blood product or a fluid bolus worth a handover."""
    if event.kind not in (Kind.BOLUS, Kind.ADMINISTRATION, Kind.INFUSION_END):
        return False
    if event.rate_step:  # the end of a charted rate has no amount
        return False
    classes = _classes(event.name)
    if classes & _ROUTINE_CLASSES or _ROUTINE_WORDS.search(event.name):
        return False
    if "hypotonic fluid" in classes or ("crystalloid" in classes and event.kind is not Kind.BOLUS):
        return False  # in the fluid balance
    if "crystalloid" in classes or _THEATRE_FLUID.search(event.name):
        return is_volume(event) and (event.value or 0) >= _LEAST_BOLUS
    return bool(classes) or not (is_volume(event) or event.kind is Kind.INFUSION_END)


def last_of_each_drug(events: Iterable[Event], now: datetime) -> tuple[Entry, ...]:
    """Newest first. A drug's amount is preferred to the volume of the bag that it came in."""
    in_order = sorted(events, key=lambda event: (event.time, not is_volume(event)))
    last = {drug_of(event.name): event for event in in_order}
    return tuple(sorted((Entry.at(now, e) for e in last.values()), key=lambda e: e.hours_old))


def is_routine_order(order: Event) -> bool:
    routine = _classes(order.name) & (_ROUTINE_CLASSES | _STANDING_CLASSES)
    return bool(routine or _ROUTINE_WORDS.search(order.name) or "//BASE//" in order.code)


def _classes(name: str) -> set[str]:
    return {kind for drug in drugs_in(name) for kind in drug.classes}


def without_idle_order_ends(course: Course) -> Iterator[Window]:
    """The windows, with an order's end marked as routine if the drug goes on regardless.

    Pharmacy orders lapse and are rewritten while a pump runs, and their ends would read as stops.
    """
    infusions, orders = Infusions(), Orders()
    infusions.add(course.patient.history)
    orders.add(course.patient.history)
    for window in course.windows:
        infusions.add(window.events)
        orders.add(window.events)
        if any(event.kind is Kind.PRESCRIPTION_END for event in window.events):
            infusions.forget(window.start)
            orders.forget(window.start)
            going_on = {drug_of(event.name) for event in (*infusions.running, *orders.in_force)}
            events = (
                event._replace(relevance=Relevance.ROUTINE)
                if event.kind is Kind.PRESCRIPTION_END and drug_of(event.name) in going_on
                else event
                for event in window.events
            )
            yield replace(window, events=tuple(events))
        else:
            yield window
