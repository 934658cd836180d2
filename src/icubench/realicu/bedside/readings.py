"""The latest vital signs, neurological checks and laboratory results, each with its trend."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from math import inf
from statistics import median

from icubench.realicu.bedside.state import HOUR, Earlier, Entry
from icubench.realicu.chart import Chart
from icubench.records.events import Event

VITALS = ("heart_rate", "heart_rhythm", "sbp", "mbp", "resp_rate", "spo2", "temperature")
_MONITORS = ("cvp", "cardiac_output", "icp")  # which come and go, so an old value says nothing
MEDIAN_SPANS = ((1, 4), (4, 12))  # hours ago; a median, so that one artefact makes no trend
_SAFE = {"mbp": (65, inf), "spo2": (90, inf), "heart_rate": (45, 130)}
_SPELL_HOURS = 4
_CONSCIOUSNESS = ("gcs_eyes", "gcs_verbal", "gcs_motor", "gcs total", "rass", "delirium")

# Shown whatever their age, and with the last result that differed by this much.
_KEY_LABS = {
    "lactate": 0.4,
    "ph": 0.04,
    "pco2": 5,
    "arterial po2": 15,
    "sodium": 3,
    "potassium": 0.5,
    "bicarbonate": 3,
    "creatinine": 0.2,
    "glucose": 50,
    "hemoglobin": 0.7,
    "wbc": 2.5,
    "platelets": 25,
    "inr": 0.3,
}
_GASES = ("ph", "pco2", "arterial po2")
# Shown while they are recent, and only outside these limits, within which they change no decision.
_OTHER_LABS = {
    "aniongap": (0, 16),
    "bun": (0, 30),
    "magnesium": (2, 3),
    "phosphate": (2.5, 5),
    "calcium_ionised": (1.12, 1.35),
    "osmolality": (275, 300),
    "bilirubin_total": (0, 1.5),
    "alt": (0, 100),
    "albumin": (2.5, 10),
    "troponin_t": (0, 0.03),
    "troponin_i": (0, 0.04),
    "ck_cpk": (0, 1000),
    "lipase": (0, 180),
    "ptt": (0, 40),
    "fibrinogen": (200, 2000),
    "triglycerides": (0, 400),
}
_RECENT_HOURS = 72
_GAS_HOURS = 24  # an older gas tells nothing of the present
_COURSE_HOURS = 24  # all results of this span are compared, so that a slow drift shows
_COMPARED_HOURS = 7 * 24  # how old the result before may be


def vitals(chart: Chart, now: datetime) -> Iterator[Entry]:
    for name in (*VITALS, *_MONITORS):
        events = chart.before(name, now, 6 if name in _MONITORS else 24)
        if name == "heart_rhythm":
            yield from (Entry.at(now, event) for event in events[-1:])
        elif measured := [(e, e.value) for e in events if e.value is not None]:
            (last, _), trend = measured.pop(), []
            for newest, oldest in MEDIAN_SPANS:
                span = [n for e, n in measured if newest < (now - e.time) / HOUR <= oldest]
                if span:
                    trend.append(Earlier(oldest, median(span)))
            yield replace(Entry.at(now, last, *trend), worst=_passing_danger(name, events, now))


def _passing_danger(name: str, events: Sequence[Event], now: datetime) -> Earlier | None:
    """The worst of a spell that the last value and medians would hide. One value is no spell."""
    low, high = _SAFE.get(name, (-inf, inf))
    values = (Earlier((now - e.time) / HOUR, e.value) for e in events if e.value is not None)
    lately = [value for value in values if value.hours_old <= _SPELL_HOURS]
    unsafe = [value for value in lately if not low <= value.value <= high]
    if len(unsafe) < 2 or unsafe[-1] is lately[-1]:
        return None
    return max(unsafe, key=lambda value: max(low - value.value, value.value - high))


def consciousness(chart: Chart, now: datetime) -> Iterator[Entry]:
    yield from filter(None, (last_with_change(chart, name, now, 24) for name in _CONSCIOUSNESS))
    for side in ("left", "right"):
        for pupil in chart.before(f"{side} pupil", now, 12)[-1:]:
            if (pupil.text or "").lower() != "brisk":
                yield Entry.at(now, pupil)


def last_with_change(chart: Chart, topic: str, now: datetime, hours: float) -> Entry | None:
    """The last entry of the `hours`, with the last other value that it had in them."""
    if not (events := chart.before(topic, now, hours)):
        return None
    last = events[-1]
    others = [e for e in events if e.time < last.time and e.value != last.value]
    is_measure = last.value is not None and topic not in ("ventilator_mode", "delirium")
    return Entry.at(now, last, *_as_trend(others if is_measure else [], now))


def labs(chart: Chart, now: datetime, since: datetime) -> Iterator[Entry]:
    """`since` is when this illness began: older results are the patient's baseline."""
    for name in _KEY_LABS:
        for last in chart.before(name, now, _GAS_HOURS if name in _GASES else None)[-1:]:
            if last.time >= since:
                yield Entry.at(now, last, *_changed_from(chart, name, last, now))
    for name, (low, high) in _OTHER_LABS.items():
        for last in chart.before(name, now, _RECENT_HOURS)[-1:]:
            is_off_scale = last.value is None and (last.text or "").startswith(">")
            if is_off_scale or (last.value is not None and not low <= last.value <= high):
                yield Entry.at(now, last)


def _changed_from(chart: Chart, name: str, last: Event, now: datetime) -> list[Earlier]:
    """A venous gas is never compared with an arterial one, nor a sample with its own repeat."""
    earlier = chart.before(name, last.time - HOUR / 2, _COMPARED_HOURS)
    if name in _GASES:
        earlier = [event for event in earlier if event.specimen_type == last.specimen_type]
    compared = [e for e in earlier[:-1] if last.time - e.time <= _COURSE_HOURS * HOUR] + [
        *earlier[-1:]
    ]
    return _as_trend([event for event in compared if _differ(event, last, _KEY_LABS[name])], now)


def _differ(first: Event, second: Event, by: float) -> bool:
    if first.value is None or second.value is None:
        return True
    return round(abs(first.value - second.value), 3) >= by


def _as_trend(events: Sequence[Event], now: datetime) -> list[Earlier]:
    """The last of the events that has a value, if any has."""
    for event in reversed(events):
        if event.value is not None:
            return [Earlier((now - event.time) / HOUR, event.value)]
    return []
