"""What a chart says at one moment: the numbers that the rule tables speak of."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from icubench.realicu.chart import Chart
from icubench.records.concepts import concepts
from icubench.records.drugs import drugs_in
from icubench.records.events import Event, Kind

_MONITORED_GROUPS = ("vital", "haemodynamics", "neurology", "respiratory")
_MONITOR_HOURS = 4  # temperature and the neurological checks are charted every four hours
_GAS_HOURS = 12
_LAB_HOURS = 30  # a daily draw that came a little late

# Rate × factor = norepinephrine equivalent in mcg/kg/min.
_NOREPINEPHRINE_FACTOR = {
    ("norepinephrine", "mcg/kg/min"): 1,
    ("epinephrine", "mcg/kg/min"): 1,
    ("phenylephrine", "mcg/kg/min"): 0.1,
    ("dopamine", "mcg/kg/min"): 0.01,
    ("vasopressin", "units/min"): 2.5,
    ("vasopressin", "units/hour"): 2.5 / 60,
}
_DOSE_WHEN_UNKNOWN = 0.05


class Reading(NamedTuple):
    value: float
    events: Sequence[Event]  # what it rests on


class Readings:
    """`readings["mbp"]` is a concept or a name in `DERIVED`; None if the chart does not say."""

    def __init__(self, chart: Chart, time: datetime) -> None:
        self.chart, self.time = chart, time
        self._known: dict[str, Reading | None] = {}

    def __getitem__(self, name: str) -> Reading | None:
        if name not in self._known:
            derived = DERIVED.get(name)
            self._known[name] = derived.read(self) if derived else self._measured(name)
        return self._known[name]

    def numbers(self, concept: str, hours: float) -> list[Event]:
        return [e for e in self.chart.before(concept, self.time, hours) if e.value is not None]

    def last(self, concept: str, hours: float | None) -> Event | None:
        events = self.chart.before(concept, self.time, hours)
        return events[-1] if events else None

    def _measured(self, concept: str) -> Reading | None:
        group = concepts()[concept].group
        if group in _MONITORED_GROUPS:
            # The middle of the last three values, so that one artefact decides nothing.
            events = sorted(self.numbers(concept, _MONITOR_HOURS)[-3:], key=_value)
            if len(events) == 2:
                return Reading((_value(events[0]) + _value(events[1])) / 2, events)
            return _reading_of(events[len(events) // 2]) if events else None
        events = self.numbers(concept, _GAS_HOURS if group == "blood_gas" else _LAB_HOURS)
        return _reading_of(events[-1]) if events else None


def describe_reading(name: str, *values: float) -> str:
    """As in "Lactate 4.2 mmol/L", or for a change, "Lactate 4.2 to 2.1 mmol/L"."""
    about = DERIVED.get(name) or concepts()[name]
    if about.unit == _YES_NO:
        return " to ".join(about.label if value else f"no {about.label}" for value in values)
    numbers = " to ".join(f"{round(value, 2 if value < 10 else 1):g}" for value in values)
    return f"{about.label} {numbers} {about.unit or ''}".strip()


def _value(event: Event) -> float:
    return event.value or 0.0


def _reading_of(event: Event) -> Reading:
    return Reading(_value(event), [event])


def _whether(events: Sequence[Event]) -> Reading:
    return Reading(bool(events), events)


def _says(event: Event | None, *openings: str) -> bool:
    return event is not None and (event.text or "").lower().startswith(openings)


def _newest(events: Iterable[Event | None]) -> Event | None:
    return max((e for e in events if e is not None), key=lambda e: e.time, default=None)


def _finding(concept: str, hours: float, *openings: str) -> Callable[[Readings], Reading | None]:
    def read(now: Readings) -> Reading | None:
        event = now.last(concept, hours)
        return Reading(_says(event, *openings), [event]) if event else None

    return read


def _infusions(chart: Chart, drugs: str, time: datetime) -> list[Event]:
    """The authors' dataset has no rates, only amounts given: there, a recent amount will do."""
    amounts = [e for e in chart.before(f"{drugs} dose", time, 4) if e.code == "BODY_INPUT"]
    return chart.running(drugs, time) or amounts[-1:]


def _vasopressor_dose(now: Readings) -> Reading:
    running = _infusions(now.chart, "vasopressor", now.time)
    infusions = [e for e in running if drugs_in(e.name)[0].name != "midodrine"]  # a tablet
    dose = 0.0
    for event in infusions:
        factor = _NOREPINEPHRINE_FACTOR.get((drugs_in(event.name)[0].name, event.unit or ""))
        dose += event.value * factor if factor and event.value else _DOSE_WHEN_UNKNOWN
    return Reading(dose, infusions)


def _inotrope(now: Readings) -> Reading:
    # Epinephrine and dopamine already count as vasopressors.
    running = _infusions(now.chart, "inotrope", now.time)
    return _whether([e for e in running if "vasopressor" not in drugs_in(e.name)[0].classes])


def _ventilated(now: Readings) -> Reading:
    device = now.last("o2_device", None)
    news = _newest(
        [now.last(topic, None) for topic in ("extubation", "invasive_ventilation", "intubation")]
        + [None if _says(device, "tracheostomy tube") else device]  # which may be either
    )
    if news is None or news.concept == "extubation" or news.kind is Kind.PROCEDURE_END:
        return Reading(0, [news] if news else [])
    return Reading(news.concept != "o2_device" or _says(news, "endotracheal"), [news])


def _oxygen(now: Readings) -> Reading | None:
    """The set FiO2, or once the patient is on a plain flow, 21% and 3% for each L/min."""
    device = now.last("o2_device", 8)
    flows = [event for event in now.numbers("o2_flow", 8) if _value(event) <= 15]
    news = _newest(
        [*now.numbers("fio2", 8)[-1:], *flows[-1:], device if _says(device, "none") else None]
    )
    if news is None:
        return None
    by_concept = {"fio2": _value(news), "o2_flow": 21 + 3 * _value(news), "o2_device": 21}
    return Reading(by_concept[news.concept or ""], [news])


def _pf_ratio(now: Readings) -> Reading | None:
    gases = [e for e in now.numbers("po2", _GAS_HOURS) if e.specimen_type == "arterial"]
    if not gases:
        return None
    oxygen = _oxygen(Readings(now.chart, gases[-1].time + timedelta(seconds=1)))
    return oxygen and Reading(100 * _value(gases[-1]) / oxygen.value, [gases[-1], *oxygen.events])


def _gcs(now: Readings) -> Reading | None:
    """Unknown under sedation. A tube hides the verbal score, which then counts as normal."""
    eyes, motor, verbal = (now.last(f"gcs_{part}", 6) for part in ("eyes", "motor", "verbal"))
    if not (eyes and eyes.value and motor and motor.value and verbal) or any(
        _infusions(now.chart, drugs, time)
        for drugs in ("sedative", "paralytic")
        for time in (eyes.time - timedelta(hours=1), eyes.time, now.time)
    ):
        return None
    speech = 5 if (verbal.text or "").endswith("ETT") else verbal.value or 5
    return Reading(eyes.value + motor.value + speech, [motor, eyes, verbal])


def _against_earlier(
    concept: str, hours: float, compare: Callable[[float, float], float]
) -> Callable[[Readings], Reading | None]:
    """The largest `compare(latest, earlier)` among the values of the `hours` before the latest."""

    def read(now: Readings) -> Reading | None:
        if (latest := now[concept]) is None:
            return None
        earlier = Readings(now.chart, latest.events[0].time).numbers(concept, hours)
        changes = [Reading(compare(latest.value, _value(e)), [*latest.events, e]) for e in earlier]
        return max(changes, key=lambda change: change.value, default=None)

    return read


def _urine_rate(now: Readings) -> Reading | None:
    """Each volume is what collected since the one before, so the span starts at a measurement."""
    volumes, weight = now.numbers("urine", 24), now.last("weight", None)
    if not volumes or not weight or not weight.value:
        return None
    end = volumes[-1].time
    starts = [event.time for event in volumes if end - event.time >= timedelta(hours=6)]
    if not starts or now.time - end > timedelta(hours=6):
        return None
    passed = [event for event in volumes if event.time > starts[-1]]
    hours = (end - starts[-1]) / timedelta(hours=1)
    return Reading(max(sum(map(_value, passed)), 0) / weight.value / hours, passed[-2:])


def _dialysis(now: Readings) -> Reading:
    """Running, or a session ended within three days, the longest usual gap between sessions."""
    news = now.last("dialysis", None)
    if news and (news.kind is not Kind.PROCEDURE_END or now.time - news.time < timedelta(days=3)):
        return _whether([news])
    return _whether([])


def _suspected_infection(now: Readings) -> Reading:
    """Antibiotics and a culture close together, as in Sepsis-3; not surgical prophylaxis."""
    given = now.chart.before("antibiotic dose", now.time, 24)
    doses = [e for e in given if drugs_in(e.name)[0].name not in ("cefazolin", "rifaximin")]
    culture = now.last("culture", 96)
    return _whether([doses[-1], culture] if doses and culture else [])


class Derived(NamedTuple):
    label: str
    unit: str
    read: Callable[[Readings], Reading | None]


_YES_NO = "yes or no"  # the value is 1 or 0
DERIVED: Mapping[str, Derived] = {
    "vasopressors": Derived("Norepinephrine equivalent", "mcg/kg/min", _vasopressor_dose),
    "inotrope": Derived("inotrope infusion", _YES_NO, _inotrope),
    "fibrillation": Derived(
        "atrial fibrillation or flutter", _YES_NO, _finding("heart_rhythm", 4, "af ", "a flut")
    ),
    "ventricular_arrhythmia": Derived(
        "ventricular arrhythmia", _YES_NO, _finding("heart_rhythm", 2, "vt ", "vf ")
    ),
    "ventilated": Derived("invasive ventilation", _YES_NO, _ventilated),
    "oxygen": Derived("FiO2", "%", _oxygen),
    "pf_ratio": Derived("PaO2/FiO2", "mmHg", _pf_ratio),
    "gcs": Derived("GCS", "", _gcs),
    "cam_icu": Derived("positive CAM-ICU", _YES_NO, _finding("delirium", 16, "positive")),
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
    "on_dialysis": Derived("dialysis", _YES_NO, _dialysis),
    "suspected_infection": Derived("antibiotics with cultures", _YES_NO, _suspected_infection),
}
