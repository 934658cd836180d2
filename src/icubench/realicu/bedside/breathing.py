"""What breathing support the patient has, from procedures, the oxygen device and its settings."""

import re
from datetime import datetime

from icubench.realicu.bedside.readings import last_with_change
from icubench.realicu.bedside.state import HOUR, Breathing, BreathingKind, Entry
from icubench.realicu.chart import Chart
from icubench.records.events import Event, Kind

_PROCEDURES = ("extubation", "noninvasive_ventilation", "invasive_ventilation", "intubation")
_VENTILATOR_SETTINGS = ("ventilator_mode", "fio2", "peep")
_MODE_SETTINGS = ("pressure_support", "tidal_volume", "resp_rate_set", "plateau_pressure")
_OXYGEN_SETTINGS = ("o2_flow", "fio2")
_SETTING_HOURS = 12  # settings are charted every four hours, so older ones no longer hold
_BY_DEVICE: dict[BreathingKind, re.Pattern[str]] = {
    "invasive": re.compile(r"endotracheal|\bett\b|^vent(ilator)?\b|\bimv\b", re.IGNORECASE),
    "non-invasive": re.compile(r"bi-?pap|cpap|\bniv\b|nippv|non-?invasive", re.IGNORECASE),
    "room air": re.compile(r"^(none|ra)$|room air", re.IGNORECASE),
}
# Of entries made in the same minute, the later in this list counts.
_LEVELS = (None, "room air", "oxygen", "non-invasive", "invasive")


def breathing_support(chart: Chart, now: datetime) -> Breathing | None:
    """The newest procedure or device decides. None if nothing about breathing is recorded."""
    last_device = chart.before("o2_device", now)
    devices = chart.before("o2_device", now, 24) or last_device
    news = [*devices[-3:], *(event for name in _PROCEDURES for event in chart.before(name, now))]
    if not news or _is_outdated_plan(max(news, key=lambda event: event.time), chart, now):
        names = (*_VENTILATOR_SETTINGS, "o2_flow")
        hours = min([_SETTING_HOURS, *((now - event.time) / HOUR for event in news)])
        settings = _settings(chart, names, now, hours)
        return Breathing(None, None, settings) if settings else None

    newest = max(news, key=lambda event: (event.time, _LEVELS.index(_kind(event, chart, now))))
    if newest.concept == "extubation" or newest.kind is Kind.PROCEDURE_END:
        # The device that follows is often charted a little before the end is.
        lately = chart.before("o2_device", newest.time, 1)[-1:]
        newest = next((e for e in lately if _kind(e, chart, now) == "oxygen"), newest)
    kind = _kind(newest, chart, now)
    others = [e for e in devices if e.time < newest.time and _is_another(e, newest, chart, now)]
    if kind in ("invasive", "non-invasive"):
        settings = _ventilator_settings(chart, now)
        settings = settings or _settings(chart, ("o2_flow",), now, _SETTING_HOURS)
    else:  # the settings of an earlier device, or of the ventilator, no longer hold
        changed = others[-1].time if others else now - _SETTING_HOURS * HOUR
        first = next((e.time for e in devices if e.time > changed), newest.time)
        since = min(first, newest.time) if newest.concept == "o2_device" else newest.time
        settings = _settings(
            chart, _OXYGEN_SETTINGS, now, min(_SETTING_HOURS, (now - since) / HOUR)
        )
    if kind == "room air":  # oxygen that is begun is often charted by its flow alone
        settings = tuple(
            s for s in settings if s.event.time > newest.time and _adds_oxygen(s.event)
        )
        kind = None if settings else kind
    before = Entry.at(now, others[-1]) if others else None
    return Breathing(kind, Entry.at(now, newest), settings, before)


def _is_outdated_plan(event: Event, chart: Chart, now: datetime) -> bool:
    """A care plan is seldom revised, so it gives way to later settings of another support."""
    if not event.code.startswith("CARE_PLAN//"):
        return False
    pressure, flow = (
        max([event.time, *(setting.time for setting in chart.before(name, now))])
        for name in ("peep", "o2_flow")
    )
    kind = _kind(event, chart, now)
    return flow > pressure + HOUR if kind == "invasive" else kind is None and pressure > flow


def _kind(event: Event, chart: Chart, now: datetime) -> BreathingKind | None:
    """The support that one entry shows. The end of ventilation does not say what followed."""
    if event.concept == "extubation" or event.kind is Kind.PROCEDURE_END:
        return None
    if event.concept != "o2_device":
        return "non-invasive" if event.concept == "noninvasive_ventilation" else "invasive"
    device = (event.text or "").strip()
    if device.lower().startswith("not ventilated"):  # which does not say whether on oxygen
        return None
    if device.lower().startswith("tracheostomy"):  # which may or may not be on a ventilator
        modes = chart.before("ventilator_mode", now, 6)
        return "invasive" if modes and (modes[-1].text or "").lower() != "standby" else None
    return next((kind for kind, words in _BY_DEVICE.items() if words.search(device)), "oxygen")


def _is_another(device: Event, newest: Event, chart: Chart, now: datetime) -> bool:
    if newest.concept == "o2_device":
        return device.text != newest.text
    return _kind(device, chart, now) != _kind(newest, chart, now)


def _ventilator_settings(chart: Chart, now: datetime) -> tuple[Entry, ...]:
    """What was charted well before the present mode belongs to another."""
    modes = chart.before("ventilator_mode", now, _SETTING_HOURS)
    hours = (now - modes[-1].time) / HOUR + 1 if modes else _SETTING_HOURS
    lasting = _settings(chart, _VENTILATOR_SETTINGS, now, _SETTING_HOURS)
    return lasting + _settings(chart, _MODE_SETTINGS, now, hours)


def _adds_oxygen(setting: Event) -> bool:
    return (setting.value or 0) > (21 if setting.concept == "fio2" else 0)


def _settings(
    chart: Chart, names: tuple[str, ...], now: datetime, hours: float
) -> tuple[Entry, ...]:
    return tuple(filter(None, (last_with_change(chart, name, now, hours) for name in names)))
