"""Readings of the circulation, the lungs, the kidneys and the brain that need working out."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from itertools import pairwise

from icubench.realicu.bedside.fluids import urine_output, weight_kg
from icubench.realicu.bedside.infusions import total_norepinephrine
from icubench.realicu.rules.moment import (
    HOUR,
    YES_NO,
    Derived,
    Moment,
    Reading,
    reading_of,
    value_of,
    whether,
)
from icubench.records.drugs import drugs_in
from icubench.records.events import Event, Kind

_Read = Callable[[Moment], Reading | None]
_ANAESTHESIA_HOURS = 4  # after theatre
_OLIGURIA_HOURS = 6
_FEWEST_URINE_VOLUMES = 3  # a void or two may leave out what went into the bed
_LONGEST_CATHETER_GAP = 4 * HOUR  # volumes further apart are voids
_ANURIA_HOURS = 3


def _finding(concept: str, hours: float, *openings: str) -> _Read:
    def read(now: Moment) -> Reading | None:
        event = now.last(concept, hours)
        return Reading((event.text or "").lower().startswith(openings), [event]) if event else None

    return read


def vasopressors(now: Moment) -> list[Event]:
    running = now.infusing("vasopressor")
    return [event for event in running if drugs_in(event.name)[0].name != "midodrine"]  # a tablet


def _vasopressor_dose(now: Moment) -> Reading | None:
    """Unknown if any of them runs without a rate, or in a unit that cannot be converted."""
    running = vasopressors(now)
    dose = total_norepinephrine(running, weight_kg(now.chart, now.time))
    return None if dose is None else Reading(dose, running)


def _undosed_vasopressor(now: Moment) -> Reading:
    return whether([] if _vasopressor_dose(now) else vasopressors(now))


def inotropes(now: Moment) -> list[Event]:
    """Without epinephrine and dopamine, which count as vasopressors."""
    running = now.infusing("inotrope")
    return [event for event in running if "vasopressor" not in drugs_in(event.name)[0].classes]


def _heart_pump(now: Moment) -> Reading:
    news = now.last("heart pump")
    return whether([news] if news and news.kind is not Kind.PROCEDURE_END else [])


def _support(kind: str) -> _Read:
    def read(now: Moment) -> Reading:
        if not (now.breathing and now.breathing.shown_by):
            return whether([])
        return Reading(now.breathing.kind == kind, [now.breathing.shown_by.event])

    return read


def _setting(concept: str) -> _Read:
    def read(now: Moment) -> Reading | None:
        event = now.setting(concept)
        return reading_of(event) if event and event.value is not None else None

    return read


def _oxygen_flow(now: Moment) -> Reading | None:
    """Zero on room air, and unknown on a ventilator."""
    kind = now.breathing.kind if now.breathing else None
    if now.breathing and now.breathing.shown_by and kind == "room air":
        return Reading(0, [now.breathing.shown_by.event])
    return None if kind in ("invasive", "non-invasive") else _setting("o2_flow")(now)


def _oxygen(now: Moment) -> Reading | None:
    """The set FiO2, or else 21% and 3% for each L/min of a plain flow."""
    fio2, flow = _setting("fio2")(now), _oxygen_flow(now)
    if flow is None or flow.value > 15:
        return fio2
    # A flow that was turned down to a cannula's, after the FiO2 was charted, has replaced it.
    if fio2 and (flow.value > 6 or flow.events[0].time <= fio2.events[0].time):
        return fio2
    return Reading(21 + 3 * flow.value, flow.events, estimated=True)


def _set_fio2(now: Moment) -> Reading | None:
    oxygen = _oxygen(now)
    return None if oxygen is None or oxygen.estimated else oxygen


def _pf_ratio(now: Moment) -> Reading | None:
    gases = [event for event in now.numbers("po2", 6) if event.specimen_type == "arterial"]
    if not gases:
        return None
    oxygen = _oxygen(Moment(now.chart, gases[-1].time + timedelta(seconds=1)))
    if oxygen is None or not oxygen.value:
        return None
    return Reading(100 * value_of(gases[-1]) / oxygen.value, [gases[-1], *oxygen.events])


def _gcs(now: Moment) -> Reading | None:
    """Unknown under sedation. A tube hides the verbal score, which is then taken as normal."""
    eyes, motor, verbal = (now.last(f"gcs_{part}", 6) for part in ("eyes", "motor", "verbal"))
    if not (eyes and eyes.value and motor and motor.value and verbal):
        return None
    if now.chart.before("theatre", eyes.time + HOUR, _ANAESTHESIA_HOURS + 1) or any(
        Moment(now.chart, time).infusing(drugs)
        for drugs in ("sedative", "paralytic")
        for time in (eyes.time - HOUR, eyes.time, now.time)
    ):
        return None
    if now.last("partial record") and now.breathing and now.breathing.kind == "invasive":
        return None  # it may lack the sedation, and does not mark the tube
    # Open eyes and obeyed commands without words are aphasia, not a low level of consciousness.
    is_aphasic = (eyes.value, motor.value) == (4, 6) and value_of(verbal) <= 2
    hidden = (verbal.text or "").endswith("ETT") or not verbal.value or is_aphasic
    speech = 5 if hidden else value_of(verbal)
    return Reading(eyes.value + motor.value + speech, [motor, eyes, verbal], estimated=hidden)


def _eyes_and_motor(now: Moment) -> Reading | None:
    """The part of the GCS that reads the same with a tube and without."""
    if (gcs := _gcs(now)) is None:
        return None
    parts = [event for event in gcs.events if event.concept != "gcs_verbal"]
    return Reading(sum(map(value_of, parts)), parts)


def _against_earlier(concept: str, hours: float, compare: Callable[[float, float], float]) -> _Read:
    """The largest `compare(latest, earlier)` among the values of the `hours` before the latest."""

    def read(now: Moment) -> Reading | None:
        if (latest := now.measured(concept)) is None:
            return None
        earlier = Moment(now.chart, latest.events[0].time).numbers(concept, hours)
        changes = [
            Reading(compare(latest.value, event.value), [*latest.events, event])
            for event in earlier
            if event.value
        ]
        return max(changes, key=lambda change: change.value, default=None)

    return read


def _urine_rate(now: Moment) -> Reading | None:
    urine, volumes = urine_output(now.chart, now.time), now.numbers("urine", 2 * _OLIGURIA_HOURS)
    if urine is None or urine.per_kg_and_hour is None or (urine.hours or 0) < _OLIGURIA_HOURS:
        return None
    if len(volumes) < _FEWEST_URINE_VOLUMES or any(value_of(event) < 0 for event in volumes):
        return None  # a negative volume is bladder irrigation, which hides the urine
    if now.time - volumes[-1].time > _OLIGURIA_HOURS * HOUR:
        return None
    times = [event.time for event in volumes[-_FEWEST_URINE_VOLUMES:]]
    if any(later - earlier > _LONGEST_CATHETER_GAP for earlier, later in pairwise(times)):
        return None
    return Reading(urine.per_kg_and_hour, volumes[-2:])


def _hourly_urine(now: Moment) -> Reading | None:
    """Over three hours, if it was charted in each. A mean over six is slow to show anuria."""
    volumes, weight = now.numbers("urine", _ANURIA_HOURS), weight_kg(now.chart, now.time)
    if not weight or len(volumes) < _ANURIA_HOURS or any(value_of(e) < 0 for e in volumes):
        return None
    return Reading(sum(map(value_of, volumes)) / weight / _ANURIA_HOURS, volumes[-2:])


def _dialysis(now: Moment) -> Reading:
    """Running, or a session ended within three days, the longest usual gap between sessions."""
    news = now.last("dialysis")
    if news and (news.kind is not Kind.PROCEDURE_END or now.time - news.time < timedelta(days=3)):
        return whether([news])
    mode = now.last("crrt_mode", 6)  # a source may chart the machine, and no procedure
    return whether([mode] if mode else [])


ORGANS: Mapping[str, Derived] = {
    "on_vasopressor": Derived("vasopressor", YES_NO, lambda now: whether(vasopressors(now))),
    "vasopressors": Derived("Norepinephrine equivalent", "mcg/kg/min", _vasopressor_dose),
    "undosed_vasopressor": Derived("vasopressor at an unknown dose", YES_NO, _undosed_vasopressor),
    "inotrope": Derived("inotrope infusion", YES_NO, lambda now: whether(inotropes(now))),
    "heart_pump": Derived("mechanical circulatory support", YES_NO, _heart_pump),
    "fibrillation": Derived(
        "atrial fibrillation or flutter", YES_NO, _finding("heart_rhythm", 4, "af ", "a flut")
    ),
    "ventricular_arrhythmia": Derived(
        "ventricular arrhythmia", YES_NO, _finding("heart_rhythm", 2, "vt ", "vf ")
    ),
    "ventilated": Derived("invasive ventilation", YES_NO, _support("invasive")),
    "mask_ventilated": Derived("non-invasive ventilation", YES_NO, _support("non-invasive")),
    "oxygen": Derived("FiO2", "%", _oxygen),
    "set_fio2": Derived("FiO2", "%", _set_fio2),
    "set_peep": Derived("PEEP", "cmH2O", _setting("peep")),
    "oxygen_flow": Derived("Oxygen flow", "L/min", _oxygen_flow),
    "pf_ratio": Derived("PaO2/FiO2", "mmHg", _pf_ratio),
    "gcs": Derived("GCS", "", _gcs),
    "eyes_and_motor": Derived("GCS eyes and motor", "", _eyes_and_motor),
    "cam_icu": Derived("positive CAM-ICU", YES_NO, _finding("delirium", 16, "positive")),
    "creatinine_rise": Derived(
        "Creatinine rise in 48 h", "mg/dL", _against_earlier("creatinine", 48, lambda a, b: a - b)
    ),
    "creatinine_ratio": Derived(
        "Creatinine", "times its 7-day low", _against_earlier("creatinine", 168, lambda a, b: a / b)
    ),
    "hemoglobin_fall": Derived(
        "Hemoglobin fall in 24 h", "g/dL", _against_earlier("hemoglobin", 24, lambda a, b: b - a)
    ),
    "urine_rate": Derived("Urine over 6 h", "mL/kg/h", _urine_rate),
    "hourly_urine": Derived("Urine over 3 h", "mL/kg/h", _hourly_urine),
    "on_dialysis": Derived("dialysis", YES_NO, _dialysis),
}
