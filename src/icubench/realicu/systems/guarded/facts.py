"""What is always in view, copied from the record by rule so that no summary can lose it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np

from icubench.realicu.systems.icu_evo.trends import LABS
from icubench.realicu.windows import WINDOW, Patient, Window
from icubench.records.concepts import concepts
from icubench.records.events import Event, Kind
from icubench.records.render import describe, elapsed, quantity

_KEY_LABS = (*LABS, "magnesium", "phosphate", "calcium_ionised", "fibrinogen", "triglycerides")
_SETTINGS = ("o2_device", "o2_flow", "fio2", "ventilator_mode", "peep", "code_status")
_USUAL_VITALS = ("spo2", "heart_rate", "sbp", "mbp", "resp_rate")
_BASELINES = (*_USUAL_VITALS, "creatinine", "sodium", "bicarbonate", "hemoglobin", "platelets")
_SUPPORT = ("invasive_ventilation", "noninvasive_ventilation", "dialysis")
_COURSES = {
    Kind.INFUSION_START: "Infusions",
    Kind.INFUSION_CHANGE: "Infusions",
    Kind.INFUSION_END: "Infusions",
    Kind.PROCEDURE: "Organ support",
    Kind.PROCEDURE_END: "Organ support",
    Kind.PRESCRIPTION: "Drug orders",
    Kind.PRESCRIPTION_END: "Drug orders",
}
_ENDS = (Kind.INFUSION_END, Kind.PROCEDURE_END, Kind.PRESCRIPTION_END)
_LAPSE = timedelta(hours=48)  # bags are changed sooner, so a silent infusion has ended
_ILLNESS = timedelta(days=7)  # before entry; older values count as the patient's own baseline
_STATEMENTS = {
    "Allergies": re.compile(r"allerg(y|ies|ic to)|anaphyla", re.IGNORECASE),
    "Stated baselines": re.compile(r"\bbaseline\b.{0,60}\d|\d.{0,30}\bat baseline", re.IGNORECASE),
}
_MOST_STATEMENTS = {"Allergies": 12, "Stated baselines": 4}
_PASSAGE_END = re.compile(r"\n\s*\n|(?<=\.)\s")

_Topic = tuple[str, str, int | None]  # a heading, a name, and the order of a treatment


class Facts:
    """Its size does not grow with the stay."""

    def __init__(self, patient: Patient) -> None:
        self.entered = patient.entered
        self.latest: dict[_Topic, Event] = {}
        self.vitals: dict[str, Counter[int]] = defaultdict(Counter)
        recent = patient.entered - _ILLNESS
        self.earlier = _earlier_baselines([e for e in patient.history if e.time < recent])
        _file(
            self.latest, (e for e in patient.history if e.time >= recent or e.kind not in _COURSES)
        )

    def add(self, window: Window) -> None:
        _file(self.latest, window.events)
        for event in window.events:
            if event.concept in _USUAL_VITALS and event.value is not None:
                self.vitals[event.concept][round(event.value)] += 1
        # An end is remembered for a while, in case news of an earlier rate arrives after it.
        for topic, event in list(self.latest.items()):
            lapses = topic[0] == "Infusions" or event.kind in _ENDS
            if lapses and event.time < window.start - _LAPSE:
                del self.latest[topic]

    def render(self, window: Window) -> str:
        """With what `window` adds, masked or whole. The most important lines come first."""
        latest, now = dict(self.latest), window.start + WINDOW
        _file(latest, window.events)
        told: dict[str, list[str]] = defaultdict(list)
        for (heading, name, _), event in sorted(latest.items(), key=lambda item: item[1].time):
            if event.kind not in _ENDS:
                told[heading].append(self._told(heading, name, event, now))
        for heading, most in _MOST_STATEMENTS.items():
            if (omitted := len(told[heading]) - most) > 0:
                told[heading][:omitted] = [f"({omitted} earlier not shown)"]
        lines = {
            "Allergies": told["Allergies"] or ["none found in the record, which may not list them"],
            "Latest results": told["Results"],
            "Stated baselines": told["Stated baselines"],
            "Medians from over a week before entry": self.earlier,
            "Usual in this stay (10th to 90th centile)": list(self._usual()),
            "Last charted": told["Settings"],
            "Organ support with no end recorded": told["Organ support"],
            "Infusions running": told["Infusions"],
            "Drug orders in force": list(dict.fromkeys(told["Drug orders"])),
        }
        return "\n".join(f"{name}: {'; '.join(items)}" for name, items in lines.items() if items)

    def _told(self, heading: str, name: str, event: Event, now: datetime) -> str:
        cite = "" if event.id is None else f"[{event.id}] "
        if heading in _STATEMENTS:
            return cite + name
        if heading == "Drug orders":
            return name
        if heading in ("Infusions", "Organ support"):
            return f"{cite}{describe(event)} (from {elapsed(event.time, self.entered)})"
        age = (now - event.time) / timedelta(hours=1)
        old = f"{age / 24:.0f} days old" if age >= 72 else f"{round(age, 1):g} h old"
        sample = f"{event.specimen_type}, " if event.specimen_type else ""
        return f"{cite}{describe(event)} ({sample}{old})"

    def _usual(self) -> Iterator[str]:
        for name in _USUAL_VITALS:
            if counts := self.vitals.get(name):
                weights, concept = list(counts.values()), concepts()[name]
                low, high = np.percentile(
                    [*counts], [10, 90], method="inverted_cdf", weights=weights
                )
                yield f"{concept.label} {low} to {quantity(float(high), concept.unit)}"


def _file(latest: dict[_Topic, Event], events: Iterable[Event]) -> None:
    """Keep what happened last, which a late result may not have. A new bag outlasts an old one."""

    def recency(event: Event) -> tuple[datetime, bool]:
        return event.time, (event.kind in _ENDS) != (_COURSES.get(event.kind) == "Infusions")

    for event in events:
        for topic in _topics(event):
            if topic not in latest or recency(event) >= recency(latest[topic]):
                latest[topic] = event


def _topics(event: Event) -> Iterator[_Topic]:
    # One quantity, whether the laboratory, the blood gas analyser or a meter measured it.
    concept = (event.concept or "").removeprefix("gas_").removesuffix("_bedside")
    if course := _COURSES.get(event.kind):
        if course != "Organ support" or concept in _SUPPORT:
            yield course, event.name, event.link_order_id or event.order_id
    elif concept in _KEY_LABS:
        if event.value is not None:
            yield "Results", concept, None
    elif concept in _SETTINGS:
        yield "Settings", concept, None
    elif not concept:
        yield from _statements(f"{event.name}: {event.text}" if event.text else event.name)


@lru_cache(maxsize=10_000)
def _statements(text: str) -> tuple[_Topic, ...]:
    """The passages that speak of an allergy or a baseline, in the record's own words."""
    passages = (" ".join(passage.split()) for passage in _PASSAGE_END.split(text))
    return tuple(
        (heading, passage[max(0, found.start() - 60) : found.end() + 200], None)
        for passage in passages
        for heading, pattern in _STATEMENTS.items()
        if (found := pattern.search(passage))
    )


def _earlier_baselines(events: Sequence[Event]) -> list[str]:
    medians = []
    for name in _BASELINES:
        if values := [e.value for e in events if e.concept == name and e.value is not None]:
            concept = concepts()[name]
            medians.append(f"{concept.label} {quantity(float(np.median(values)), concept.unit)}")
    clinic = [e for e in events if e.kind is Kind.OUTPATIENT and e.name == "Blood Pressure"]
    return medians + [f"last clinic {describe(event)}" for event in clinic[-1:]]
