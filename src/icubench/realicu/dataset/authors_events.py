"""Between our events and the `code` and `code_specifics` of the authors' event table."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from icubench.records.concepts import Concept, Conversion, Item, concepts
from icubench.records.events import Event, Kind

# Each of their codes with the kinds written as it. It is read as the first.
_CODES = {
    "VITALS": (Kind.CHART, Kind.OUTPATIENT),
    "LAB_TEST": (Kind.LAB, Kind.CULTURE_RESULT),
    "BODY_OUTPUT": (Kind.OUTPUT,),
    "BODY_INPUT": (Kind.BOLUS, Kind.INFUSED, Kind.INTAKE),
    "DRUG_START": (Kind.INFUSION_START, Kind.INFUSION_CHANGE, Kind.ADMINISTRATION),
    "DRUG_STOP": (Kind.INFUSION_END, Kind.PRESCRIPTION_END),
    "DRUG_PRESCRIPTION": (Kind.PRESCRIPTION, Kind.HOME_MEDICATION),
    "PROCEDURE": (Kind.PROCEDURE, Kind.PROCEDURE_END, Kind.CULTURE_SENT, Kind.BILLED_PROCEDURE),
    "TRANSFER": (Kind.TRANSFER, Kind.SERVICE, Kind.ADMISSION, Kind.ICU_ENTRY),
    "DIAGNOSIS": (Kind.DIAGNOSIS,),
    "NOTE_RADIOLOGYREPORT": (Kind.NOTE,),
    "NOTE_DISCHARGESUMMARY": (Kind.DISCHARGE_SUMMARY,),
    "META_GENDER": (Kind.SEX,),
    "META_DEATH": (Kind.DEATH,),
    "LEAVE_ICU": (Kind.ICU_EXIT,),
    "LEAVE_HOSPITALIZATION": (Kind.DISCHARGE,),
}
_CODE_OF_KIND = {kind: code for code, kinds in _CODES.items() for kind in kinds}
# Their trend memory knows these vitals by exact spelling.
_SPELLINGS = {
    "heart_rate": "Heart Rate, bpm",
    "resp_rate": "Respiratory Rate, insp/min",
    "temperature": "Temperature Celsius, °C",
}
_FIRST_ICU_ITEM = 220_000  # MIMIC numbers laboratory items below this
_CONVERSIONS: Mapping[Conversion, Callable[[float], float]] = {
    "fahrenheit": lambda value: (value - 32) * 5 / 9,
    "pounds": lambda value: value * 0.45359237,
    "inches": lambda value: value * 2.54,
    "fio2": lambda value: value * 100 if value <= 1 else value,
    "negate": lambda value: -value,
    "per_microlitre": lambda value: value / 1000,
}


def authors_columns(event: Event) -> tuple[str, str | None]:
    """The event's `code` and `code_specifics`."""
    code = _CODE_OF_KIND.get(event.kind, "OTHER_EVENT")
    if event.kind is Kind.SEX:
        return code, event.text
    specifics = f"{event.name}, {event.unit}" if event.unit else event.name
    return code, _SPELLINGS.get(event.concept or "", specifics)


def from_authors_row(row: Mapping[str, Any]) -> Event:
    """An event of the authors' dataset, with its concept where the name is a known item's."""
    code, name, text = row["code"], row["code_specifics"] or "", row["text_value"]
    value = row["numeric_value"]
    if code in _CODES:
        kind = _CODES[code][0]
    else:
        kind = Kind.DEMOGRAPHIC if code.startswith("META_") else Kind.OTHER
        name = name if code == "OTHER_EVENT" else f"{code} {name}".strip()
    if kind is Kind.SEX:
        name, text = "Sex", name
    event = Event(row["time"], row["time"], kind, name, text=text, id=row["icu_event_index"])
    if value is not None and math.isfinite(value):
        event = event._replace(value=value, unit=text, text=None)  # beside a number, text is a unit
    return _with_concept(event._replace(code=code))


def _with_concept(event: Event) -> Event:
    is_lab, label = event.kind is Kind.LAB, event.name.lower()
    found = _items().get((is_lab, label)) or _items().get((is_lab, label.rpartition(",")[0]))
    if found is None:
        return event
    concept, item = found
    if event.value is None or concept.bounds is None:
        return event._replace(concept=concept.name)
    value = _CONVERSIONS[item.convert](event.value) if item.convert else event.value
    if not concept.bounds[0] <= value <= concept.bounds[1]:
        return event  # shown as it was charted, and kept out of trends
    unit = event.unit if event.unit and not item.convert else concept.unit
    return event._replace(concept=concept.name, value=value, unit=unit)


@cache
def _items() -> Mapping[tuple[bool, str], tuple[Concept, Item]]:
    """Items by whether they are laboratory tests and by label. The first of a label wins."""
    items: dict[tuple[bool, str], tuple[Concept, Item]] = {}
    for concept in concepts().values():
        for item in concept.items:
            items.setdefault((item.itemid < _FIRST_ICU_ITEM, item.label.lower()), (concept, item))
    return items
