"""Urine output and the fluid balance."""

from collections import Counter
from datetime import datetime

from icubench.realicu.bedside.infusions import Infusions
from icubench.realicu.bedside.state import HOUR, Balance, Entry, Urine
from icubench.realicu.chart import Chart
from icubench.records.events import Event

_URINE_HOURS = 6
_BALANCE_HOURS = 24
_MOST_LOSSES = 3


def urine_output(chart: Chart, now: datetime) -> Urine | None:
    """Each volume is what collected since the one before, so the span starts at a measurement."""
    if not (volumes := [e for e in chart.before("urine", now, 48) if e.value is not None]):
        return None
    last = volumes[-1]
    starts = [e.time for e in volumes if last.time - e.time >= _URINE_HOURS * HOUR]
    start = starts[-1] if starts else volumes[0].time
    hours = (last.time - start) / HOUR
    total = sum(event.value or 0 for event in volumes if event.time > start or not hours)
    weight = weight_kg(chart, now)
    per_kg = total / weight / hours if weight and hours >= 1 and total >= 0 else None
    return Urine(Entry.at(now, last), total if total >= 0 else None, hours or None, per_kg)


def fluid_balance(
    chart: Chart, infusions: Infusions, now: datetime, entered: datetime, *, is_partial: bool
) -> Balance | None:
    """Over the last day, or since entry. What a ward or theatre charted before it is left out."""
    hours = min(_BALANCE_HOURS, (now - entered) / HOUR)
    taken_in = infusions.volume(now - hours * HOUR, now)
    taken_in += sum(map(_millilitres, chart.before("fluid in", now, hours)))
    outputs = chart.before("fluid out", now, hours)
    if not (taken_in or outputs):
        return None
    losses = Counter[str]()
    for event in outputs:
        losses["" if event.concept == "urine" else event.name] += round(_millilitres(event))
    urine = losses.pop("", None)
    # Irrigant that has not drained yet is no intake.
    put_out = max(0, urine or 0) + losses.total() if outputs else None
    largest = tuple((+losses).most_common(_MOST_LOSSES))
    return Balance(hours, taken_in or None, put_out, urine is not None, largest, is_partial)


def weight_kg(chart: Chart, now: datetime) -> float | None:
    return next((event.value for event in chart.before("weight", now)), None)


def is_volume(event: Event) -> bool:
    return event.value is not None and (event.unit or "").lower() in ("ml", "cc", "l")


def _millilitres(event: Event) -> float:
    return (event.value or 0) * (1000 if (event.unit or "").lower() == "l" else 1)
