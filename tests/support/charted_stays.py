"""Stays written event by event, in hours since ICU entry, and benchmarks made of them."""

from datetime import datetime, timedelta

from icubench.core.manifest import Access, Plan
from icubench.core.stage import build_stage
from icubench.realicu.dataset.folder import BenchmarkStay
from icubench.realicu.dataset.layout import write_layout
from icubench.realicu.windows import Course, Hindsight, Patient, split_into_windows
from icubench.records.concepts import concepts
from icubench.records.events import Event, Kind

ENTER = datetime(2150, 3, 1, 8)
HEALTHY = {"heart_rate": 80, "mbp": 80, "sbp": 120, "spo2": 97, "resp_rate": 16}


def at(hour):
    return ENTER + timedelta(hours=hour)


def event(hour, kind, name, value=None, unit=None, *, known=None, **more):
    return Event(at(hour), at(hour if known is None else known), kind, name, value, unit, **more)


def measured(hour, concept, value=None, **more):
    about = concepts()[concept]
    item = about.items[0]
    kind = Kind.LAB if item.itemid < 220_000 else Kind.CHART
    return event(hour, kind, item.label, value, about.unit, concept=concept, **more)


def vitals(start, end, **changed):
    """A set every hour, at a quarter past."""
    values = HEALTHY | changed
    return [measured(h + 0.25, *item) for h in range(start, end) for item in values.items()]


def infusion(name, rates, unit="mcg/kg/min", link=1):
    """`rates` by hour; a rate of 0 stops it."""
    kinds = [Kind.INFUSION_START] + [Kind.INFUSION_CHANGE] * len(rates)
    return [
        event(hour, kind if rate else Kind.INFUSION_END, name, rate, unit, link_order_id=link)
        for kind, (hour, rate) in zip(kinds, rates.items(), strict=False)
    ]


def stay(events, hours=24, *, name="1_11", died=False, summary=None):
    ordered = sorted(events, key=lambda e: e.available)
    inside = [e for e in ordered if ENTER <= e.available < at(hours)]
    windows = split_into_windows((e._replace(id=n) for n, e in enumerate(inside)), ENTER, at(hours))
    patient = Patient(ENTER, 60, None, tuple(e for e in ordered if e.available < ENTER))
    later = [e for e in ordered if e.available >= at(hours)]
    if summary:
        later.append(event(hours + 1, Kind.DISCHARGE_SUMMARY, "Discharge summary", text=summary))
    return Hindsight(Course(name, patient, windows), died, hours, None, summary, tuple(later))


def benchmark(folder, stays, access=Access.SIMULATED, hospitals=None):
    def rows():
        for known in stays:
            ids, end = map(int, known.course.stay.split("_")), at(known.hours)
            hospital = hospitals[known.course.stay] if hospitals else None
            yield BenchmarkStay(known.course.stay, *ids, ENTER, end, end, 60, hospital), known

    settings = {"clock": "available"}
    plan = Plan(kind="realicu", access=access, input_fingerprint="tests", settings=settings)
    build_stage(folder, plan, lambda work: write_layout(work, rows()) or {})
    return folder
