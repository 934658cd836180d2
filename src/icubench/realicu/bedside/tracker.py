"""Following a stay window by window, so that its state costs the same on any day."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from icubench.core.errors import InputError
from icubench.realicu.bedside import filing, fluids, medicines, readings
from icubench.realicu.bedside.breathing import breathing_support
from icubench.realicu.bedside.infusions import Infusions, is_vasopressor, total_norepinephrine
from icubench.realicu.bedside.state import HOUR, BedsideState, Entry
from icubench.realicu.chart import Chart
from icubench.realicu.masking import is_action
from icubench.realicu.windows import WINDOW, Patient, Window
from icubench.records.events import PARTIAL_FLUIDS, PARTIAL_RECORD, Event, Kind

ILLNESS = timedelta(days=7)  # before entry; older values count as the patient's own baseline

_DIALYSIS_HOURS = 72  # the longest usual gap between sessions
_DEVICE_HOURS = 6
_NO_DEVICE = ("none", "fan", "ice packs", "pacer turned off")
_PENDING_HOURS, _GROWTH_HOURS = 72, 14 * 24
_NO_GROWTH = re.compile(
    r"\bnegative (for|by)|^negative|\bno\b|not detected|cancel|contaminat|commensal|mixed bact|<10"
    r"|not performed|non-?reactive|polymorphonuclear leukocytes\.$",
    re.IGNORECASE,
)
_ORGANISM = re.compile(r"; (resistant|intermediate|sensitive):|gram (posi|nega)tive", re.IGNORECASE)

_Lasting = dict[tuple[str, str, str | None], Event]  # what never lapses, by topic, name and text


class Bedside:
    """Give it every window in turn, and ask it for the state at the current one."""

    def __init__(self, patient: Patient) -> None:
        self._entered, self._observed = patient.entered, -1
        self._chart = Chart(filing=filing.topics)
        self._infusions, self._orders = Infusions(), medicines.Orders()
        self._is_partial = any(event.code == PARTIAL_RECORD for event in patient.history)
        self._lacks_fluids = any(event.code == PARTIAL_FLUIDS for event in patient.history)
        illness = _this_illness(patient)
        self._lasting = _statements(patient.history) | _admission(illness)
        self._add(illness)

    def observe(self, window: Window) -> None:
        self._observed = window.index
        self._lasting |= _statements(window.events) | _admission(window.events)
        self._add(window.events)
        self._infusions.forget(window.start)
        self._orders.forget(window.start)

    def state(self, window: Window) -> BedsideState:
        """The state at the end of the window that was last observed, or of the masked next one.

        Of a masked window it takes the findings alone, so treatments are as at its start.
        """
        if window.index < self._observed:
            raise InputError(
                f"The bedside has observed window {self._observed}, and so has no state for window "
                f"{window.index}. Ask for a window's state before observing the next."
            )
        is_new = window.index > self._observed
        findings = [event for event in window.events if is_new and not is_action(event)]
        lasting = self._lasting | _statements(findings) | _admission(findings)
        self._chart.add(findings)
        try:
            return self._state(window.start + WINDOW, lasting)
        finally:
            self._chart.remove(findings)

    def vasopressor_dose(self) -> float | None:
        """What runs now, in norepinephrine equivalents; None if the record does not tell."""
        if any(map(is_vasopressor, self._infusions.lapsed)):
            return None
        if self._is_partial and not self._infusions.is_charted:
            return None
        weight = fluids.weight_kg(self._chart, self._entered + (self._observed + 1) * WINDOW)
        return total_norepinephrine(filter(is_vasopressor, self._infusions.running), weight)

    def _add(self, events: Sequence[Event]) -> None:
        events = [medicines.as_charted_here(event) for event in events]
        self._chart.add(events)
        self._infusions.add(events)
        self._orders.add(events)

    def _state(self, now: datetime, lasting: _Lasting) -> BedsideState:
        chart = self._chart
        noted: dict[str, tuple[Entry, ...]] = defaultdict(tuple)
        for (topic, *_), event in lasting.items():
            noted[topic] += (Entry.at(now, event),)
        stopped = self._infusions.stopped(now)
        told = {medicines.drug_of(event.name) for event in self._infusions.running}
        told |= {medicines.drug_of(entry.event.name) for entry in stopped}
        given = [
            event
            for event in chart.before("dose", now, 24)
            if event.kind is Kind.BOLUS or medicines.drug_of(event.name) not in told
        ]
        told |= {medicines.drug_of(event.name) for event in given}
        orders = [
            order
            for order in self._orders.in_force
            if not medicines.is_routine_order(order) and medicines.drug_of(order.name) not in told
        ]
        care = (event for name in ("weight", "code_status") for event in chart.before(name, now))
        return BedsideState(
            admission=noted["admission"],
            allergies=noted["allergy"],
            stated_baselines=noted["baseline"],
            care=_distinct([*care, *chart.before("diet", now, 24)[-1:]], now),
            vitals=tuple(readings.vitals(chart, now)),
            consciousness=tuple(readings.consciousness(chart, now)),
            breathing=breathing_support(chart, now),
            infusions=self._infusions.at(now),
            stopped=stopped,
            lapsed=self._infusions.last_rates_of_lapsed(now),
            is_partial=self._is_partial,
            support=_distinct(_support(chart, now), now),
            urine=fluids.urine_output(chart, now),
            balance=fluids.fluid_balance(
                chart, self._infusions, now, self._entered, is_partial=self._lacks_fluids
            ),
            labs=tuple(readings.labs(chart, now, self._entered - ILLNESS)),
            cultures=_distinct(_cultures(chart, now), now),
            reports=_distinct(chart.before("report", now, 48), now),
            procedures=_distinct(chart.before("procedure", now, 24), now),
            doses=medicines.last_of_each_drug(given, now),
            orders=medicines.last_of_each_drug(orders, now),
        )


def _this_illness(patient: Patient) -> list[Event]:
    """The week before entry and the admission that it lies in, less the care of an earlier one."""
    ended = {event.hadm_id: event.time for event in patient.history if _ends_admission(event)}
    admissions = [event for event in patient.history if event.kind is Kind.ADMISSION]
    return [
        event
        for event in patient.history
        if event.time >= patient.entered - ILLNESS or event in admissions[-1:]
        if event.kind is Kind.LAB or event.time > ended.get(event.hadm_id, datetime.min)
    ]


def _ends_admission(event: Event) -> bool:
    """An old discharge is not kept in the history, but the codes that were billed at it are."""
    is_billed = event.kind is Kind.DIAGNOSIS and event.code.startswith("DIAGNOSIS//ICD")
    is_end = is_billed or event.kind in (Kind.DISCHARGE, Kind.DISCHARGE_SUMMARY)
    return is_end and event.hadm_id is not None


def _statements(events: Iterable[Event]) -> _Lasting:
    found = (statement for event in events for statement in filing.statements(event))
    return {(topic, passage.name, None): passage for topic, passage in found}


def _admission(events: Iterable[Event]) -> _Lasting:
    return {("admission", e.name, e.text): e for e in events if filing.tells_of_admission(e)}


def _distinct(events: Iterable[Event], now: datetime) -> tuple[Entry, ...]:
    """The last of those events that say the same, in the order of the first."""
    last = {(e.kind, e.name, e.text, e.specimen_type): e for e in events}
    return tuple(Entry.at(now, event) for event in last.values())


def _support(chart: Chart, now: datetime) -> Iterator[Event]:
    modes = chart.before("crrt_mode", now, _DEVICE_HOURS)[-1:]
    for event in chart.before("dialysis", now):
        has_begun = event.kind not in (Kind.PROCEDURE_END, Kind.OUTPUT)
        is_continuous = has_begun and "hemodial" not in event.name.lower()
        if is_continuous or now - event.time < _DIALYSIS_HOURS * HOUR:
            yield event
    yield from modes
    for topic in ("pacing", "circulatory device", "cooling"):
        latest = {event.name: event for event in chart.before(topic, now, _DEVICE_HOURS)}.values()
        if not any((event.text or "").lower() in _NO_DEVICE for event in latest):
            yield from latest


def _cultures(chart: Chart, now: datetime) -> Iterator[Event]:
    results = chart.before("culture result", now, _GROWTH_HOURS)
    for result in results:
        text = result.text or ""
        if text and (_ORGANISM.search(text) or not _NO_GROWTH.search(text)):
            yield result
    answered = {result.time for result in results}
    for sent in chart.before("culture sent", now, _PENDING_HOURS):
        if sent.time not in answered and "screen" not in sent.name.lower():
            yield sent
