"""What nurses chart, with the slips and the routine entries of the real tables."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from icubench.records.simulation.administration import POUNDS_PER_KG
from icubench.records.simulation.knowledge import State, item
from icubench.records.simulation.tables import Sheet, reading

_EYES = ("None", "To Pain", "To Speech", "Spontaneously")
_VERBAL = ("No Response", "Incomprehensible sounds", "Inappropriate Words", "Confused", "Oriented")
_MOTOR = (
    "No response",
    "Abnormal extension",
    "Abnormal Flexion",
    "Flex-withdraws",
    "Localizes Pain",
    "Obeys Commands",
)
# The eye, verbal and motor scores of each Glasgow Coma Scale total, from 3 to 15.
_GCS_PARTS = (111, 112, 113, 114, 214, 224, 225, 325, 335, 345, 346, 446, 456)
_RASS = {
    0: " 0  Alert and calm",
    -1: "-1 Awakens to voice (eye opening/contact) > 10 sec",
    -3: "-3 Moderate sedation, movement or eye opening; No eye contact",
    -5: "-5 Unarousable, no response to voice or physical stimulation",
}
# The device and its flow in L/min at each level of oxygen.
_OXYGEN = (
    ("None", 0),
    ("Nasal cannula", 2),
    ("Nasal cannula", 4),
    ("Face tent", 10),
    ("Non-rebreather", 15),
)


class _Observation(NamedTuple):
    item: str
    number: float | None = None
    text: str | None = None
    unit: str | None = None


def write_observations(sheet: Sheet) -> None:
    stay = sheet.stay
    _chart(sheet, stay.at(0, 5), list(_on_entry(sheet)))
    for hour, state in enumerate(sheet.course.states):
        time = stay.at(hour, 5 if hour == 0 else 0)
        observations = list(_monitor(sheet, state))
        before = sheet.course.states[hour - 1]
        if hour % 4 == 0 or any(state[name] != before[name] for name in ("oxygen", "ventilation")):
            observations += [*_assessment(sheet, state), *_breathing(sheet, state)]
        if hour % 8 == 0:
            observations += _routine(sheet, state)
        if hour == stay.comfort_care_from:
            observations.append(_Observation("code_status", text="Comfort measures only"))
        _chart(sheet, time, observations)
        if hour and (state["mbp"] < 65 or state["spo2"] < 90):  # the unstable are charted oftener
            _chart(sheet, stay.at(hour, 30), list(_pressures(state, sheet.random.gauss(1, 2))))
        if hour:
            _chart_urine(sheet, time, state)


def _chart(sheet: Sheet, time: datetime, observations: list[_Observation]) -> None:
    stored = _stored(sheet, time)
    for name, number, text, unit in observations:
        entry = item(name)
        for _ in range(2 if sheet.chance(0.001) else 1):  # an exact duplicate
            sheet.add(
                "chartevents",
                charttime=time,
                storetime=stored,
                itemid=entry.itemid,
                value=number if text is None else text,
                valuenum=number,
                valueuom=unit or entry.unit,
                warning=0,
            )


def _chart_urine(sheet: Sheet, time: datetime, state: State) -> None:
    volumes = {"Foley": 5 * round(state["urine"] / 5)}
    if sheet.chance(0.002):  # bladder irrigation: what goes in is charted as an output too
        volumes = {
            "GU Irrigant Volume In": 500,
            "GU Irrigant/Urine Volume Out": 500 + volumes["Foley"],
        }
    times = {"charttime": time, "storetime": _stored(sheet, time)}
    for label, volume in volumes.items():
        sheet.add("outputevents", **times, itemid=item(label).itemid, value=volume, valueuom="ml")


def _stored(sheet: Sheet, time: datetime) -> datetime:
    """Mostly a little late; sometimes typed in just before the hour that it is filed under."""
    if sheet.chance(0.1):
        return time - timedelta(minutes=sheet.random.randint(1, 4))
    return sheet.after(time, 60 if sheet.chance(0.15) else 10)


def _on_entry(sheet: Sheet) -> Iterator[_Observation]:
    patient = sheet.patient
    yield _Observation("Admission Weight (Kg)", patient.weight)
    yield _Observation("Admission Weight (lbs.)", round(patient.weight * POUNDS_PER_KG, 1))
    yield _Observation("Height (cm)", patient.height)
    yield _Observation("Height", round(patient.height / 2.54), unit="Inch")
    yield _Observation("code_status", text="Full code")


def _monitor(sheet: Sheet, state: State) -> Iterator[_Observation]:
    heart_rate = 999999 if sheet.chance(0.001) else reading(state, "heart_rate")
    yield _Observation("heart_rate", heart_rate, unit="bpm")
    yield _Observation("resp_rate", reading(state, "resp_rate"), unit="insp/min")
    yield _Observation("spo2", reading(state, "spo2"))
    yield from _pressures(state)
    if state["brain_injury"] > 0.4:
        yield from (_Observation(name, reading(state, name)) for name in ("icp", "cpp"))


def _pressures(state: State, shift: float = 0) -> Iterator[_Observation]:
    how = "Arterial" if state["norepinephrine"] or state["ventilation"] else "Non Invasive"
    for name, part in (("sbp", "systolic"), ("dbp", "diastolic"), ("mbp", "mean")):
        yield _Observation(f"{how} Blood Pressure {part}", round(state[name] + shift))


def _assessment(sheet: Sheet, state: State) -> Iterator[_Observation]:
    fahrenheit = round(state["temperature"] * 1.8 + 32, 1)
    if sheet.chance(0.85):
        yield _Observation("Temperature Fahrenheit", fahrenheit, unit="°F")
    else:
        wrong_box = sheet.chance(0.03)
        celsius = fahrenheit if wrong_box else reading(state, "temperature")
        yield _Observation("Temperature Celsius", celsius)
    yield _Observation("heart_rhythm", text=_rhythm(state))
    gcs = round(state["gcs"])
    eyes, verbal, motor = map(int, str(_GCS_PARTS[gcs - 3]))
    yield _Observation("gcs_eyes", eyes, _EYES[eyes - 1])
    if state["ventilation"]:
        yield _Observation("gcs_verbal", 1, "No Response-ETT")
    else:
        yield _Observation("gcs_verbal", verbal, _VERBAL[verbal - 1])
    yield _Observation("gcs_motor", motor, _MOTOR[motor - 1])
    rass = min(_RASS, key=lambda score: abs(score - (gcs - 15) / 2))
    yield _Observation("rass", rass, _RASS[rass])
    if state["norepinephrine"] or state["heart_failure"] > 0.5:
        yield _Observation("cvp", reading(state, "cvp"))
    if state["diabetes"] or state["glucose"] > 160:
        yield _Observation("glucose_bedside", reading(state, "glucose"))


def _rhythm(state: State) -> str:
    if state["atrial_fibrillation"]:
        return "AF (Atrial Fibrillation)"
    if state["heart_rate"] > 100:
        return "ST (Sinus Tachycardia) "  # the space is MIMIC-IV's
    return "SB (Sinus Bradycardia)" if state["heart_rate"] < 60 else "SR (Sinus Rhythm)"


def _breathing(sheet: Sheet, state: State) -> Iterator[_Observation]:
    oxygen = int(state["oxygen"])
    if not state["ventilation"]:
        device, flow = _OXYGEN[oxygen]
        yield _Observation("o2_device", text=device)
        if flow:
            yield _Observation("o2_flow", flow)
        return
    fio2, peep = 40 + 15 * oxygen, 5 + 2 * oxygen
    mode = "CMV/ASSIST/AutoFlow" if state["severity"] > 0.6 else "CPAP/PSV"
    yield _Observation("o2_device", text="Endotracheal tube")
    yield _Observation("ventilator_mode", text=mode)
    yield _Observation("fio2", fio2 / 100 if sheet.chance(0.03) else fio2)
    yield _Observation("peep", peep)
    yield _Observation("plateau_pressure", round(peep + 9 + 7 * state["respiratory_failure"]))
    yield _Observation("tidal_volume", round(sheet.random.gauss(2.6, 0.15) * sheet.patient.height))


def _routine(sheet: Sheet, state: State) -> Iterator[_Observation]:
    yield _Observation("Heart rate Alarm - High", 130, unit="bpm")
    yield _Observation("Heart Rate Alarm - Low", 50, unit="bpm")
    yield _Observation("Position", text=sheet.random.choice(("Supine", "Left Side", "Right Side")))
    if state["ventilation"]:
        yield _Observation("Non-Violent Restraints", text="Soft limb")
