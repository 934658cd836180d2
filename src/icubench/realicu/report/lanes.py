"""The timeline's lanes. Support and infusions are read as the bedside state reads them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import groupby, pairwise
from typing import NamedTuple

from icubench.realicu.bedside import filing
from icubench.realicu.bedside.breathing import breathing_support
from icubench.realicu.bedside.infusions import Infusions, has_dose, is_drug, is_vasopressor
from icubench.realicu.bedside.state import Breathing, BreathingKind
from icubench.realicu.chart import INFUSION_KINDS, Chart
from icubench.records.concepts import concepts
from icubench.records.drugs import drugs_in
from icubench.records.events import Event
from icubench.records.render import as_set_on_pump, is_irrigation
from icubench.report.cases import Json

_Hour = Callable[[Event], float]

_SETTINGS = "Support"
# By group: the hours for which a value says something of the present, and the concepts.
_CURVES = {
    _SETTINGS: (12, ("fio2", "peep")),
    "Vital signs": (12, ("heart_rate", "mbp", "spo2", "resp_rate", "temperature")),
    "Output and sedation": (12, ("urine", "rass", "icp")),
    "Labs": (
        72,
        ("lactate", "creatinine", "sodium", "potassium", "ph", "hemoglobin", "platelets", "wbc"),
    ),
}
_VENTILATED = {"invasive": "Invasive ventilation", "non-invasive": "Non-invasive ventilation"}
_BREATHING_GROUPS = ("respiratory", "support")


class Support(NamedTuple):
    """A stretch of one kind of breathing support."""

    start: float
    end: float
    kind: BreathingKind | None
    text: str


def breathing(events: Iterable[Event], hour: _Hour, end: float) -> list[Support]:
    chart = Chart(filing=filing.topics)
    changes: list[tuple[float, BreathingKind | None, str]] = []
    for news in _as_known(event for event in events if _is_about_breathing(event)):
        chart.add(news)
        support = breathing_support(chart, news[0].available + timedelta(seconds=1))
        shown = (support.kind, _support_text(support)) if support else (None, "")
        if hour(news[0]) < end and (not changes or changes[-1][1:] != shown):
            changes.append((hour(news[0]), *shown))
    return [
        Support(start, until, kind, text)
        for (start, kind, text), (until, *_) in pairwise([*changes, (end, None, "")])
        if text
    ]


def drips(events: Iterable[Event], hour: _Hour, end: float) -> list[Json]:
    """Each infusion's steps as [start, end, rate]. Vasopressors come first."""
    pumps = Infusions()
    steps: dict[tuple[str, str | None], list[list[float | None]]] = defaultdict(list)
    examples: dict[tuple[str, str | None], Event] = {}
    before: dict[tuple[str, str | None], float | None] = {}
    for news in _as_known(e for e in events if e.kind in INFUSION_KINDS and hour(e) < end):
        pumps.forget(news[0].available)
        pumps.add(news)
        rates: dict[tuple[str, str | None], float | None] = {}
        for event in pumps.running:  # two bags of one drug add up
            line = event.name, event.unit
            examples.setdefault(line, event)
            rates[line] = as_set_on_pump((rates.get(line) or 0) + (event.value or 0)) or None
        for line, _ in before.items() - rates.items():
            steps[line][-1][1] = hour(news[0])
        for line, rate in rates.items() - before.items():
            steps[line].append([hour(news[0]), end, rate])
        before = rates
    return [
        {
            "label": event.name,
            "unit": event.unit,
            "drug": _is_drug_drip(event),
            "steps": steps[line],
        }
        for line, event in sorted(examples.items(), key=lambda pair: not is_vasopressor(pair[1]))
    ]


def curves(events: Iterable[Event], hour: _Hour, support: Sequence[Support]) -> list[Json]:
    """A value lapses after `holds` hours, or at one of `lapses`: when ventilation ended."""
    points = defaultdict(list)
    for event in events:
        is_other_quantity = is_irrigation(event) or filing.is_total_peep(event)
        if event.concept and event.value is not None and not is_other_quantity:
            points[event.concept].append((hour(event), round(event.value, 2)))
    ventilated = [stretch for stretch in support if stretch.kind in _VENTILATED]
    weaned = sorted({s.end for s in ventilated} - {s.start for s in ventilated})
    return [
        {
            "group": group,
            "label": about.label,
            "unit": about.unit,
            "points": sorted(points[name]),
            "holds": holds,
            "lapses": weaned if group == _SETTINGS else [],
        }
        for group, (holds, names) in _CURVES.items()
        for name in names
        if points[name] and (about := concepts()[name])
    ]


def _as_known(events: Iterable[Event]) -> Iterator[list[Event]]:
    """The events that became known together, in the order in which they did."""
    in_order = sorted(events, key=lambda event: event.available)
    return (list(news) for _, news in groupby(in_order, key=lambda event: event.available))


def _is_drug_drip(event: Event) -> bool:
    """Electrolytes go with the fluids: their many short bags would push the vital signs down."""
    is_electrolyte = any("electrolyte" in drug.classes for drug in drugs_in(event.name))
    return (has_dose(event) or is_drug(event)) and not is_electrolyte


def _is_about_breathing(event: Event) -> bool:
    concept = concepts().get(event.concept or "")
    return concept is not None and concept.group in _BREATHING_GROUPS


def _support_text(support: Breathing) -> str:
    if support.kind in _VENTILATED:
        return _VENTILATED[support.kind]
    if support.kind == "room air":
        return "Room air"
    device = support.shown_by.event if support.shown_by else None
    if device and device.concept == "o2_device" and (device.text or "").lower() != "none":
        return (device.text or "").strip()
    return "Device not recorded" if device else ""
