"""The admission summary: what was known at ICU entry, copied by rule, the same for every system."""

import re
from collections.abc import Sequence
from statistics import median
from textwrap import shorten

from icubench.realicu.bedside import text
from icubench.realicu.bedside.state import Entry
from icubench.realicu.bedside.tracker import ILLNESS, Bedside
from icubench.realicu.windows import WINDOW, Patient, Window
from icubench.records.concepts import concepts
from icubench.records.events import PARTIAL_RECORD, Event, Kind
from icubench.records.render import describe, quantity

_BASELINES = ("spo2", "sbp", "creatinine", "sodium", "bicarbonate", "hemoglobin", "platelets")
_EXTERNAL_CAUSE = re.compile(r"DIAGNOSIS//ICD//(9//E|10//[V-Y])")
_CODING_WORDS = re.compile(
    r"^(other and )?unspecified "
    r"|, (unspecified( \w+)?|not elsewhere classified)$|,? without mention.*",
    re.IGNORECASE,
)
_LETTER_SECTION = re.compile(r"(past medical history|discharge diagnos[ie]s) ?:", re.IGNORECASE)
_VITALS_HOURS = 12
_LETTER_CHARACTERS = 300  # of each section
_CONDITION_CHARACTERS = 60
_MOST_CONDITIONS, _MOST_PROCEDURES, _MOST_MEDICINES = 12, 2, 15


def admission_summary(patient: Patient) -> str:
    """Blank if nothing is recorded before entry. Its length is bounded."""
    history, entered = patient.history, patient.entered
    state = Bedside(patient).state(Window(-1, entered - WINDOW, entered, ()))
    moves = [e for e in history if e.kind is Kind.TRANSFER and e.time > entered - ILLNESS]
    arrival = [*state.admission, *(Entry.at(entered, move) for move in moves[-2:])]
    given = (*state.doses, *state.stopped, *(infusion.rate for infusion in state.infusions))
    grown = [entry for entry in state.cultures if entry.event.kind is Kind.CULTURE_RESULT]
    at_entry = text.state_lines(state)
    return text.as_lines(
        {
            "Record": "".join(e.text or "" for e in history if e.code == PARTIAL_RECORD),
            "Arrival": text.admission_text(arrival, "before"),
            "Allergies": at_entry["Allergies"],
            "Coded in earlier admissions": _coded(history, Kind.DIAGNOSIS, _MOST_CONDITIONS),
            "Earlier procedures": _coded(history, Kind.BILLED_PROCEDURE, _MOST_PROCEDURES),
            "Last discharge summary": _letter(history),
            "Home medicines": _first(_names(history, Kind.HOME_MEDICATION), _MOST_MEDICINES),
            "Stated baselines": at_entry["Stated baselines"],
            "Medians from over a week before entry": _baselines(patient),
            "Last vital signs": _values(
                [entry for entry in state.vitals if entry.hours_old <= _VITALS_HOURS]
            ),
            "Last results": _values(state.labs),
            "Findings": text.by_age([*grown[-3:], *state.reports[-3:]], text.finding, "before"),
            "Treated with": _first([entry.event.name for entry in given], _MOST_MEDICINES),
        }
    )


def _first(items: Sequence[str], most: int) -> str:
    distinct = list(dict.fromkeys(items))
    more = [f"({len(distinct) - most} more)"] if len(distinct) > most else []
    return "; ".join(distinct[:most] + more)


def _names(history: Sequence[Event], kind: Kind) -> list[str]:
    return [event.name for event in reversed(history) if event.kind is kind]


def _coded(history: Sequence[Event], kind: Kind, most: int) -> str:
    """The latest admission's codes first, by their billing rank."""
    codes = [e for e in history if e.kind is kind and not _EXTERNAL_CAUSE.match(e.code)]
    codes.sort(key=lambda event: (event.available, -(event.value or 0)), reverse=True)
    names = (re.sub(_CODING_WORDS, "", e.name) for e in codes)
    short = (shorten(name, _CONDITION_CHARACTERS, placeholder="...") for name in names)
    return _first([name[:1].upper() + name[1:] for name in short], most)


def _letter(history: Sequence[Event]) -> str:
    letters = [event.text for event in history if event.kind is Kind.DISCHARGE_SUMMARY]
    letter = " ".join((letters[-1] or "").split()) if letters else ""
    starts = [found.start() for found in _LETTER_SECTION.finditer(letter)][:2] or [0]
    parts = (letter[start : start + 2 * _LETTER_CHARACTERS] for start in starts)
    return " ".join(shorten(part, _LETTER_CHARACTERS, placeholder=" ...") for part in parts)


def _baselines(patient: Patient) -> str:
    old = [event for event in patient.history if event.time < patient.entered - ILLNESS]
    medians = []
    for name in _BASELINES:
        if values := [e.value for e in old if e.concept == name and e.value is not None]:
            medians.append(
                f"{concepts()[name].label} {quantity(median(values), concepts()[name].unit)}"
            )
    clinic = [e for e in old if e.kind is Kind.OUTPATIENT and e.name == "Blood Pressure"]
    return "; ".join(medians + [f"last clinic {describe(event)}" for event in clinic[-1:]])


def _values(entries: Sequence[Entry]) -> str:
    return text.by_age(
        entries, lambda entry: text.result(Entry(entry.event, entry.hours_old)), "before"
    )
