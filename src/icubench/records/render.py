"""Events as compact text for prompts: a line for each minute and sort of event, ids in brackets.

    2:00 Bedside: [41] Heart rate 112/min; [42] Rhythm: AF (Atrial Fibrillation)
    2:15 Started: [43] Norepinephrine 0.05 mcg/kg/min

Times count from ICU entry, so no date is shown.
"""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal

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
_CITED = re.compile(r"\[(\d{1,9})\]")


def render_events(events: Iterable[Event], entered: datetime) -> str:
    """The events in the order they happened, without routine charting."""
    lines: dict[tuple[str, str], list[str]] = {}
    for event in sorted(events, key=lambda event: event.time):
        if event.relevance is not Relevance.ROUTINE:
            cite = "" if event.id is None else f"[{event.id}] "
            start = (elapsed(event.time, entered), heading(event))
            lines.setdefault(start, []).append(cite + describe(event))
    return "\n".join(f"{at} {what}: {'; '.join(parts)}" for (at, what), parts in lines.items())


def ids_in(text: str) -> set[int]:
    """The event ids that rendered text shows."""
    return set(map(int, _CITED.findall(text)))


def elapsed(time: datetime, entered: datetime) -> str:
    """Hours and minutes since ICU entry (`26:05`), or days for what lies long before it."""
    minutes = (time - entered) // timedelta(minutes=1)
    if minutes < -7 * 24 * 60:
        return f"{-minutes // (24 * 60)} days before"
    return f"{'-' if minutes < 0 else ''}{abs(minutes) // 60}:{abs(minutes) % 60:02}"


def heading(event: Event) -> str:
    """What sort of event this is, in a word or two."""
    sort = _HEADINGS.get(event.kind) or event.kind.replace("_", " ").capitalize()
    # The same pO2 or Gram stain means another thing in another specimen.
    if event.kind in (Kind.LAB, Kind.CULTURE_RESULT) and event.specimen_type:
        return f"{sort} ({event.specimen_type.lower()})"
    return sort


def describe(event: Event) -> str:
    """One event without its time, heading or id: `Lactate 3.8 mmol/L`."""
    name, text = _name(event), " ".join((event.text or "").split())
    if event.value is None or _number_is_a_code(event):
        return f"{name}: {text}" if name and text else name or text
    amount = quantity(event.value, event.unit)
    text = text.removeprefix(f"{amount} ")  # scales repeat their number: "0 Alert and calm"
    return f"{name} {amount} ({text})" if text else f"{name} {amount}"


def quantity(value: float, unit: str | None) -> str:
    """Four significant digits at most, without rounding a whole number or using an exponent."""
    rounded = f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    digits = f"{Decimal(rounded):f}" if value else "0"
    if not unit:
        return digits
    return digits + unit if unit[0] in "%/" else f"{digits} {unit}"


def _number_is_a_code(event: Event) -> bool:
    """A billing rank or a place in a pick list ("Ventilator mode 49") would read as a measure."""
    if event.kind in (Kind.DIAGNOSIS, Kind.BILLED_PROCEDURE):
        return True
    concept = concepts().get(event.concept or "")
    is_measure = event.unit or not event.text or (concept and concept.bounds)
    return event.kind in (Kind.CHART, Kind.STUDY) and not is_measure


def _name(event: Event) -> str:
    concept = concepts().get(event.concept or "")
    if concept is None or _KEEP_ITEM_NAME & {concept.group, concept.name}:
        return event.name
    # Cuff and arterial-line pressures differ, and a clinician needs to know which this is.
    if event.concept in ("sbp", "dbp", "mbp") and event.name.lower().startswith("art"):
        return f"{concept.label} (line)"
    return concept.label
