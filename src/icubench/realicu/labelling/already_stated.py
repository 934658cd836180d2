"""Whether the record already states an item of the staff's lists, so that naming it is copying.

It errs towards yes: a kind of the thing, its class or a shared word is enough.
"""

import re
from collections.abc import Iterable, Iterator

from icubench.realicu.answers import ALREADY_STATED
from icubench.realicu.masking import is_action
from icubench.realicu.matching.phrases import read
from icubench.realicu.matching.vocabulary import related
from icubench.realicu.windows import Course, Window
from icubench.records.drugs import drugs_in
from icubench.records.events import Event, Kind

_NAMING_ILLNESS = ("Admission diagnosis", "Past medical history")
_STEM = 6  # letters
_COMMON_WORDS = """
    chronic severe moderate failure disease disorder syndrome without within unknown requiring
    dependent treatment therapy administration pulmonary respiratory cardiac medication months
    hypertension hypertonic hypotension hypothyroidism infusion injection surgery sodium
"""  # these are in too many names to tell anything, or begin as other words do
_ALSO_MEANS = {"Sepsis, pulmonary": "pneumonia", "Emphysema/bronchitis": "COPD"}
# What the charting of a concept shows to be under way.
_SUPPORT = {
    "peep": "mechanical ventilation, PEEP",
    "ventilator_mode": "mechanical ventilation",
    "tidal_volume_set": "mechanical ventilation",
    "fio2": "oxygen",
    "o2_flow": "oxygen",
    "dialysis": "dialysis",
}
_DEVICES = {
    "Ventilator": "mechanical ventilation, intubation, endotracheal tube",
    "BiPAP": "non-invasive ventilation, CPAP",
    "Room air": "",
    "Not ventilated": "",
}


class _Said:
    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._terms: set[str] = set()
        self._stems: set[str] = set()

    def add(self, texts: Iterable[str]) -> None:
        for text in set(texts) - self._texts:
            self._texts.add(text)
            self._terms |= _terms(text)
            self._stems |= _stems(text)

    def covers(self, item: str) -> bool:
        is_named = any(related(a, b) for a in _terms(item) for b in self._terms)
        return is_named or not self._stems.isdisjoint(_stems(item))


class Statements:
    """What a stay's record has said in words of its illnesses, and shown of its treatments."""

    def __init__(self, course: Course) -> None:
        self._windows, self._windows_read = course.windows, 0
        self._illnesses, self._treatments = _Said(), _Said()
        self._read(course.patient.history)

    def read_up_to(self, window: Window) -> None:
        """The window's own treatments are masked, and so state nothing."""
        for earlier in self._windows[self._windows_read : window.index]:
            self._read(earlier.events)
        self._windows_read = window.index
        self._read([event for event in window.events if event.name in _NAMING_ILLNESS])

    def marked_problem(self, name: str, reason: str) -> str:
        is_stated = self._illnesses.covers(name)
        return f"{ALREADY_STATED} {reason}" if is_stated else reason

    def marked_action(self, name: str, reason: str) -> str:
        return f"{ALREADY_STATED} {reason}" if self._treatments.covers(name) else reason

    def _read(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.name in _NAMING_ILLNESS and event.text:
                self._illnesses.add([event.text, _ALSO_MEANS.get(event.text, "")])
            self._treatments.add(_treatments_shown(event))


def _treatments_shown(event: Event) -> Iterator[str]:
    if event.kind is Kind.CULTURE_SENT:
        yield "cultures"
    elif is_action(event) or event.kind is Kind.INTAKE:
        yield " and ".join(drug.name for drug in drugs_in(event.name)) or event.name
    elif event.name == "Admission diagnosis" and event.text:  # which may be an operation
        yield event.text
    elif event.concept == "o2_device" and event.text:
        shown = (words for device, words in _DEVICES.items() if event.text.startswith(device))
        yield next(shown, f"oxygen, {event.text}")
    elif event.concept in _SUPPORT:
        yield _SUPPORT[event.concept]


def _terms(text: str) -> set[str]:
    """Each part is also read alone, and backwards, as "Embolus, pulmonary" needs."""
    parts = text.split(",")
    readings = map(read, (text, *parts, " ".join(reversed(parts))))
    claimed = {claim.term for reading in readings for claim in reading.claims}
    return claimed | {drug.name for drug in drugs_in(text)}


def _stems(text: str) -> set[str]:
    stems = {word[:_STEM] for word in re.findall(r"[a-z]+", text.lower()) if len(word) >= _STEM}
    return stems - {word[:_STEM] for word in _COMMON_WORDS.split()}
