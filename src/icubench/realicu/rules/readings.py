"""What a chart says at one moment: the numbers that the rule tables speak of.

A reading is a concept, a name in `DERIVED`, or one of these:

    given DRUG        hours since a drug or class was last given; 0 while it runs
    infusing DRUG     whether it runs
    coded NAME        whether the admission was coded with a diagnosis of `diagnoses.toml`
    principal NAME    whether that was its principal diagnosis

Only a labeller is told the codes. For the baseline, the last two are never known.
"""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime

from icubench.realicu.bedside.filing import is_total_peep
from icubench.realicu.chart import Chart, at_its_limit, topics
from icubench.realicu.rules.infection import INFECTION
from icubench.realicu.rules.moment import YES_NO, Afterwards, Derived, Moment, Reading, whether
from icubench.realicu.rules.organs import ORGANS
from icubench.records.concepts import concepts
from icubench.records.events import PARTIAL_RECORD, Event, Kind

# The return itself, or the totals of theatre and recovery room, which are entered on arrival.
_FROM_THEATRE = re.compile(r"(OR|PACU) (?!Sent)")
_ENTRY_FROM_THEATRE = re.compile(r"operating room|recovery room|pacu", re.IGNORECASE)
# The readings that are unknown, and not zero, while an infusion of this class has lapsed.
_PUMPED = {"vasopressors": "vasopressor", "on_vasopressor": "vasopressor", "inotrope": "inotrope"}
_AIRWAY = re.compile(r"sputum|bronch|\bbal\b|trache", re.IGNORECASE)
_HEART_PUMP = re.compile(r"iabp|impella", re.IGNORECASE)
_SCAN = re.compile(r"\b(ct|mri)\b|magnetic resonance|angiogra", re.IGNORECASE)

DERIVED: Mapping[str, Derived] = {
    **ORGANS,
    **INFECTION,
    "arrested": Derived(
        "cardiac arrest", YES_NO, lambda now: whether(now.chart.before("arrest", now.time, 24))
    ),
    "since_admission": Derived("In hospital for", "h", lambda now: now.hours_since("admission")),
    "since_theatre": Derived("Back from theatre for", "h", lambda now: now.hours_since("theatre")),
    "since_sputum": Derived("Airway cultured", "h ago", lambda now: now.hours_since("sputum")),
    "since_scan": Derived("Scanned", "h ago", lambda now: now.hours_since("scan")),
}


def filing(event: Event) -> Iterator[str]:
    """The topics of a chart that the rules read."""
    if not is_total_peep(event):
        yield from topics(at_its_limit(event))
    if event.kind is Kind.CULTURE_SENT and _AIRWAY.search(event.name):
        yield "sputum"
    elif event.kind is Kind.ADMISSION:
        yield "admission"
    elif event.code == PARTIAL_RECORD:
        yield "partial record"
    elif event.kind is Kind.ICU_ENTRY and _ENTRY_FROM_THEATRE.search(event.text or ""):
        yield "theatre"
    elif event.kind in (Kind.PROCEDURE, Kind.BOLUS, Kind.OUTPUT):
        if _FROM_THEATRE.match(event.name):
            yield "theatre"
        elif event.kind is Kind.PROCEDURE and _SCAN.search(event.name):
            yield "scan"
        elif event.kind is Kind.PROCEDURE and event.name.lower() == "cardiac arrest":
            yield "arrest"
    if event.kind in (Kind.PROCEDURE, Kind.PROCEDURE_END) and _HEART_PUMP.match(event.name):
        yield "heart pump"


class Readings(Moment):
    """`readings["mbp"]` is None if the chart does not say."""

    def __init__(self, chart: Chart, time: datetime, afterwards: Afterwards | None = None) -> None:
        super().__init__(chart, time, afterwards)
        self._known: dict[str, Reading | None] = {}

    def __getitem__(self, name: str) -> Reading | None:
        if name not in self._known:
            self._known[name] = self._read(name)
        return self._known[name]

    def _read(self, name: str) -> Reading | None:
        match name.split(" ", 1):
            case ["given", drug]:
                running = self.running(drug)
                return Reading(0, running) if running else self.hours_since(f"{drug} dose")
            case ["infusing", drug]:
                return whether(self.running(drug))
            case ["coded" | "principal", _]:
                code = self.afterwards.diagnoses.get(name) if self.afterwards else None
                return whether([code]) if code else None
        if name in _PUMPED and self.lapsed(_PUMPED[name]):
            return None
        return DERIVED[name].read(self) if name in DERIVED else self.measured(name)


def describe_reading(name: str, *values: float) -> str:
    """As in "Lactate 4.2 mmol/L", or for a change, "Lactate 4.2 to 2.1 mmol/L"."""
    match name.split(" ", 1):
        case ["given", drug]:
            return f"{drug} given {values[0]:.0f} h ago" if values[0] else f"{drug} infusion"
        case ["infusing", drug]:
            return f"{drug} infusion"
        case [("coded" | "principal") as how, diagnosis]:
            return f"{how} diagnosis of {diagnosis.replace('_', ' ')}"
    about = DERIVED.get(name) or concepts()[name]
    if about.unit == YES_NO:
        return " to ".join(about.label if value else f"no {about.label}" for value in values)
    numbers = " to ".join(f"{round(value, 2 if value < 10 else 1):g}" for value in values)
    return f"{about.label} {numbers} {about.unit or ''}".strip()
