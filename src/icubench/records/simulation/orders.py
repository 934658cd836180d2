"""Treatments as MIMIC-IV records them: inputs, procedures, prescriptions and administrations."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from icubench.records.simulation.knowledge import Treatment, item, treatments
from icubench.records.simulation.tables import Sheet

_MINUTE, _HOUR = timedelta(minutes=1), timedelta(hours=1)
_CARRIER, _CARRIER_ML_PER_HOUR = "NaCl 0.9%", 5


class _Span(NamedTuple):
    start: datetime
    end: datetime
    level: float


def write_treatments(sheet: Sheet) -> None:
    for treatment in treatments():
        if treatment.until:
            for spans in _episodes(sheet, treatment):
                if treatment.how == "drip":
                    _drip(sheet, treatment, spans)
                elif treatment.how == "support":
                    _support(sheet, treatment, spans[0])
        elif hours := sheet.course.doses[treatment.name]:
            _doses(sheet, treatment, [sheet.stay.at(h, sheet.random.randint(6, 10)) for h in hours])


def _episodes(sheet: Sheet, treatment: Treatment) -> Iterator[list[_Span]]:
    """Each unbroken run of a treatment, as its spans at one level."""
    stay, spans, hour = sheet.stay, [], 0
    for level, run in groupby(state[treatment.name] for state in sheet.course.states):
        start, hour = hour, hour + len(list(run))
        spans.append(_Span(stay.at(start, 8), min(stay.at(hour, 8), stay.leave), level))
    return (list(run) for running, run in groupby(spans, lambda span: span.level > 0) if running)


def _drip(sheet: Sheet, treatment: Treatment, spans: Sequence[_Span]) -> None:
    """One row for each rate, and one more for the fluid that carries the drug."""
    _prescribe(sheet, treatment, spans[0].start, spans[-1].end)
    orders = [sheet.tables.new_id() for _ in spans]
    for order, (start, end, level) in zip(orders, spans, strict=True):
        hours, rate = (end - start) / _HOUR, round(treatment.dose * level, 3)
        amount, unit = rate * hours, treatment.unit.partition("/")[0]
        if treatment.unit == "mcg/kg/min":
            amount, unit = amount * 60 * sheet.patient.weight / 1000, "mg"
        shared = {
            "starttime": start,
            "endtime": end,
            "storetime": sheet.after(start, 8),  # long before the amount can be known
            "orderid": order,
            "linkorderid": orders[0],
            "ordercategoryname": "01-Drips",
            "ordercategorydescription": "Continuous Med",
            "statusdescription": "Stopped" if order == orders[-1] else "ChangeDose/Rate",
        }
        drug = {"amount": round(amount, 4), "amountuom": unit, "rate": rate}
        _input(sheet, treatment.item, **shared, **drug, rateuom=treatment.unit)
        flow = _CARRIER_ML_PER_HOUR * level
        fluid = {"amount": round(flow * hours, 2), "amountuom": "ml", "rate": flow}
        _input(sheet, _CARRIER, **shared, **fluid, rateuom="mL/hour")


def _support(sheet: Sheet, treatment: Treatment, span: _Span) -> None:
    _procedure(sheet, treatment.item, span.start, span.end)
    if treatment.name == "ventilation":
        _procedure(sheet, "intubation", span.start)
        if span.end < sheet.stay.leave:
            _procedure(sheet, "extubation", span.end)


def _doses(sheet: Sheet, treatment: Treatment, times: Sequence[datetime]) -> None:
    pharmacy_id = _prescribe(sheet, treatment, times[0], times[-1] + treatment.every * _HOUR)
    for time in times:
        if treatment.how == "task":
            _procedure(sheet, treatment.item, time)
        elif treatment.how == "ward dose":
            _administer(sheet, treatment, time, pharmacy_id, "Administered")
            if sheet.chance(0.1):
                _administer(sheet, treatment, time + 30 * _MINUTE, pharmacy_id, "Not Given")
        else:
            _single_input(sheet, treatment, time)


def _single_input(sheet: Sheet, treatment: Treatment, time: datetime) -> None:
    bag, order = treatment.how == "bag", sheet.tables.new_id()
    _input(
        sheet,
        treatment.item,
        starttime=time,
        endtime=time + (30 * _MINUTE if bag else _MINUTE),
        storetime=sheet.after(time, 10),
        amount=treatment.dose,
        amountuom=treatment.unit,
        rate=2 * treatment.dose if bag else None,
        rateuom="mL/hour" if bag else None,
        orderid=order,
        linkorderid=order,
        ordercategoryname="02-Fluids (Crystalloids)" if bag else "05-Med Bolus",
        ordercategorydescription="Continuous IV" if bag else "Drug Push",
        statusdescription="FinishedRunning",
    )


def _input(sheet: Sheet, name: str, /, **cells: object) -> None:
    role = "Mixed solution" if name == _CARRIER else "Main order parameter"
    sheet.add(
        "inputevents",
        itemid=item(name).itemid,
        ordercomponenttypedescription=role,
        patientweight=sheet.patient.weight,
        **cells,
    )


def _procedure(sheet: Sheet, name: str, start: datetime, end: datetime | None = None) -> None:
    order = sheet.tables.new_id()
    sheet.add(
        "procedureevents",
        starttime=start,
        endtime=end or start + _MINUTE,
        storetime=sheet.after(end or start, 12),  # a lasting one is stored only once it is over
        itemid=item(name).itemid,
        value=(end - start) // _MINUTE if end else 1,
        valueuom="min" if end else "None",
        orderid=order,
        linkorderid=order,
        ordercategoryname="Ventilation" if "ventilation" in name else "Procedures",
        ordercategorydescription="ContinuousProcess" if end else "Task",
        patientweight=sheet.patient.weight,
        statusdescription="FinishedRunning",
    )


def _prescribe(sheet: Sheet, treatment: Treatment, start: datetime, stop: datetime) -> int | None:
    if treatment.drug is None:
        return None
    pharmacy_id, drip = sheet.tables.new_id(), treatment.how == "drip"
    cancelled = sheet.chance(0.04)  # such an order stops before it starts
    highest = treatment.dose * treatment.levels
    sheet.add(
        "prescriptions",
        pharmacy_id=pharmacy_id,
        starttime=start - _MINUTE,
        stoptime=start - _HOUR if cancelled else min(stop, sheet.stay.discharged),
        drug_type="MAIN",
        drug=treatment.drug,
        dose_val_rx=f"{treatment.dose:g}" + (f"-{highest:g}" if treatment.levels > 1 else ""),
        dose_unit_rx=treatment.unit,
        doses_per_24_hrs=None if drip else 24 // treatment.every,
        route="IV DRIP" if drip else treatment.route,
    )
    placed = {"starttime": start - _MINUTE, "entertime": start - 5 * _MINUTE}
    sheet.add("pharmacy", pharmacy_id=pharmacy_id, medication=treatment.drug, **placed)
    return pharmacy_id


def _administer(
    sheet: Sheet, treatment: Treatment, time: datetime, pharmacy_id: int | None, outcome: str
) -> None:
    sequence = sheet.tables.new_id()
    ids = {"emar_id": f"{sheet.patient.subject_id}-{sequence}", "emar_seq": sequence}
    times = {"charttime": time, "scheduletime": time, "storetime": sheet.after(time, 2)}
    drug = {"pharmacy_id": pharmacy_id, "medication": treatment.drug}
    sheet.add("emar", **ids, **times, **drug, event_txt=outcome)
    sheet.add("emar_detail", **ids, dose_due=treatment.dose, dose_due_unit=treatment.unit)
    if outcome == "Administered":
        given = {"dose_given": treatment.dose, "dose_given_unit": treatment.unit}
        sheet.add("emar_detail", **ids, **drug, **given, parent_field_ordinal="1.1")
