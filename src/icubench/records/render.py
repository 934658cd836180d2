"""Events as compact text for prompts: a line for each minute and sort of event, ids in brackets.

    2:00 Bedside: [41] Heart rate 112/min; [42] Rhythm: AF (Atrial Fibrillation)
    2:15 Started: [43] Norepinephrine 0.05 mcg/kg/min

Times count from ICU entry, so no date is shown.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from math import isclose

from icubench.records.concepts import concepts
from icubench.records.events import Event, Kind, Relevance

_HEADINGS = {
    Kind.DEMOGRAPHIC: "Background",
    Kind.TRANSFER: "Moved to",
    Kind.ICU_ENTRY: "ICU entry",
    Kind.CHART: "Bedside",
    Kind.INFUSION_START: "Started",
    Kind.INFUSION_CHANGE: "Rate changed to",
    Kind.INFUSION_END: "Stopped (amount at its last rate)",
    Kind.INFUSED: "Infused at the previous rate",
    Kind.BOLUS: "Given",
    Kind.PROCEDURE_END: "Ended, after",
    Kind.PRESCRIPTION: "Ordered",
    Kind.PRESCRIPTION_END: "Order ended",
    Kind.ADMINISTRATION: "Given",
    Kind.ICU_EXIT: "ICU exit",
}
# Here the item's own name says more than the concept's: which dialysis, set or total PEEP.
_KEEP_ITEM_NAME = {"vasoactive", "support", "peep"}
_RATE_HEADINGS = {
    "START": "Charted as running",
    "SAME": "Still running",
    "STOP": "Stopped",
    "LAPSE": "No rate charted for hours, and no stop",
}
_NEW_BAG = "New bag, runs on at"
# An end and a start of the same thing in the same minute: the treatment goes on.
_RENEWED_BY = {Kind.INFUSION_END: Kind.INFUSION_START, Kind.PRESCRIPTION_END: Kind.PRESCRIPTION}
_PUMP_PRECISION = 0.01  # a rate is worked out from a volume and a weight, so 0.09989 was set as 0.1
_CITED = re.compile(r"\[(\d{1,9})\]")


def render_events(events: Iterable[Event], entered: datetime) -> str:
    """The events that are news, in the order they happened."""
    return _rendered(tuple(events), entered)


@lru_cache(maxsize=4096)  # a window is shown by system after system, and again as a memory
def _rendered(events: tuple[Event, ...], entered: datetime) -> str:
    lines: dict[tuple[str, str], list[str]] = {}
    for sort, event in news_in(sorted(events, key=lambda event: event.time)):
        start = (elapsed(event.time, entered), sort)
        lines.setdefault(start, []).append(citation(event) + describe(event))
    return "\n".join(f"{at} {what}: {'; '.join(parts)}" for (at, what), parts in lines.items())


def news_in(events: Sequence[Event]) -> Iterator[tuple[str, Event]]:
    """Events with their headings, less routine charting and the bookkeeping of pumps and orders."""
    starts = {(e.kind, e.name, e.time) for e in events if e.kind in _RENEWED_BY.values()}
    stops = {(e.name, e.time) for e in events if e.kind is Kind.INFUSION_END}
    for event in events:
        if event.relevance is Relevance.ROUTINE or event.kind is Kind.INFUSED:
            continue
        if event.kind is Kind.INFUSION_START and (event.name, event.time) in stops:
            yield _NEW_BAG, event
        elif (_RENEWED_BY.get(event.kind), event.name, event.time) not in starts:
            yield heading(event), event


def citation(event: Event) -> str:
    """`[41] `, or nothing for an event from before entry, which has no id."""
    return "" if event.id is None else f"[{event.id}] "


def ids_in(text: str) -> set[int]:
    """The event ids that rendered text shows."""
    return set(map(int, _CITED.findall(text)))


@dataclass(frozen=True)
class ShownIds:
    """Tells whether `text` shows an id. For a few ids in a long text, quicker than `ids_in`."""

    text: str

    def __contains__(self, event_id: object) -> bool:
        cited = f"[{event_id}]"
        # From the end, since most citations are of recent events.
        return bool(_CITED.fullmatch(cited)) and self.text.rfind(cited) >= 0


@lru_cache(maxsize=4096)
def elapsed(time: datetime, entered: datetime) -> str:
    """Hours and minutes since ICU entry (`26:05`), or days for what lies long before it."""
    minutes = (time - entered) // timedelta(minutes=1)
    if minutes < -7 * 24 * 60:
        return f"{-minutes // (24 * 60)} days before"
    return f"{'-' if minutes < 0 else ''}{abs(minutes) // 60}:{abs(minutes) % 60:02}"


def heading(event: Event) -> str:
    """What sort of event this is, in a word or two."""
    if event.rate_step in _RATE_HEADINGS:
        return _RATE_HEADINGS[event.rate_step]
    sort = _HEADINGS.get(event.kind) or event.kind.replace("_", " ").capitalize()
    # The same pO2 or Gram stain means another thing in another specimen.
    if event.kind in (Kind.LAB, Kind.CULTURE_RESULT) and event.specimen_type:
        return f"{sort} ({event.specimen_type.lower()})"
    return sort


@lru_cache(maxsize=8192)  # an event is shown, searched by and cited
def describe(event: Event) -> str:
    """One event without its time, heading or id: `Lactate 3.8 mmol/L`."""
    name, text = _name(event), " ".join((event.text or "").split())
    if event.value is None or _number_is_no_measure(event):
        return f"{name}: {text}" if name and text else name or text
    amount = quantity(_shown_value(event, event.value), event.unit)
    text = text.removeprefix(f"{amount} ")  # scales repeat their number: "0 Alert and calm"
    return f"{name} {amount} ({text})" if text else f"{name} {amount}"


@lru_cache(maxsize=4096)
def quantity(value: float, unit: str | None) -> str:
    """Four significant digits at most, without rounding a whole number or using an exponent."""
    rounded = f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    digits = f"{Decimal(rounded):f}" if value else "0"
    if not unit:
        return digits
    return digits + unit if unit[0] in "%/" else f"{digits} {unit}"


@lru_cache(maxsize=4096)
def as_set_on_pump(rate: float) -> float:
    """A number of three digits stays. Any other gets the fewest that come within a hundredth."""
    *shorter, three_digits = (float(f"{rate:.{digits}g}") for digits in (1, 2, 3))
    if isclose(rate, three_digits, rel_tol=1e-6):
        return three_digits
    return next((n for n in shorter if isclose(rate, n, rel_tol=_PUMP_PRECISION)), three_digits)


def _shown_value(event: Event, value: float) -> float:
    if event.kind in (Kind.INFUSION_START, Kind.INFUSION_CHANGE):
        return as_set_on_pump(value)
    return abs(value) if is_irrigation(event) else value


def is_irrigation(event: Event) -> bool:
    """Bladder irrigant is stored as urine, negative as it goes in, so that urine can be summed."""
    return event.concept == "urine" and ((event.value or 0) < 0 or "irrig" in event.name.lower())


def _number_is_no_measure(event: Event) -> bool:
    """A billing rank, a place in a pick list ("Ventilator mode 49"), or a count of "1 dose"."""
    if event.kind in (Kind.DIAGNOSIS, Kind.BILLED_PROCEDURE) or event.unit == "dose":
        return True
    concept = concepts().get(event.concept or "")
    is_measure = event.unit or not event.text or (concept and concept.bounds)
    return event.kind in (Kind.CHART, Kind.STUDY) and not is_measure


def _name(event: Event) -> str:
    concept = concepts().get(event.concept or "")
    if concept is None or _KEEP_ITEM_NAME & {concept.group, concept.name}:
        return event.name
    if is_irrigation(event):
        return "Bladder irrigant in" if (event.value or 0) < 0 else "Irrigant and urine out"
    # Cuff and arterial-line pressures differ, and a clinician needs to know which this is.
    if event.concept in ("sbp", "dbp", "mbp") and event.name.lower().startswith("art"):
        return f"{concept.label} (line)"
    return concept.label
