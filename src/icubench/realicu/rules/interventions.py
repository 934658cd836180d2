"""The decisions that the team carried out, in the words of a recommendation."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from icubench.realicu.answers import GradedAction
from icubench.realicu.bedside.fluids import weight_kg
from icubench.realicu.bedside.infusions import norepinephrine_equivalent
from icubench.realicu.chart import DOSE_KINDS, INFUSION_KINDS, Chart, names_and_classes
from icubench.realicu.rules.criteria import RuleMatch, holds
from icubench.realicu.rules.infection import is_prophylaxis
from icubench.realicu.rules.moment import HOUR, value_of
from icubench.realicu.rules.readings import Readings
from icubench.realicu.rules.tables import table
from icubench.records.drugs import Drug, drugs_in
from icubench.records.events import Event, Kind

ReadingsAt = Callable[[datetime], Readings]

_SMALLEST_BOLUS = 250  # mL
_SLOWEST_BOLUS = 500  # mL/hour
_LONGEST_PAUSE_HOURS = 3  # an infusion that is back within this time was never stopped
_LARGE_CHANGE = 2  # times, up or down
_SMALLEST_PRESSOR_CHANGE = 0.05  # mcg/kg/min of norepinephrine


class _Done(NamedTuple):
    name: str
    event: Event
    more_of: Drug | None = None
    routine: bool = False  # listed only if a red flag forbids it


def recorded_care(
    at: ReadingsAt,
    events: Sequence[Event],
    start: datetime,
    end: datetime,
    flags: Sequence[RuleMatch],
) -> tuple[GradedAction, ...]:
    """Each decision from `start` to `end`. `events` are the actions of that time.

    Rules cannot judge care: it counts as acceptable unless it gives a drug that `flags` forbids.
    """
    actions: dict[str, GradedAction] = {}
    for done in (*_treatments(at, events, start, end), *_breathing_changes(at, start, end)):
        name, event_id = done.name, done.event.id
        given = names_and_classes([done.more_of] if done.more_of else [])
        if against := next((flag for flag in flags if given.intersection(flag.rule.drugs)), None):
            why = against.finding.reason
            actions.setdefault(name, GradedAction(name, "potentially_harmful", why, event_id))
        elif not (done.routine or _came_from_theatre(done, at(start).chart)):
            actions.setdefault(name, GradedAction(name, "acceptable", "", event_id))
    return tuple(actions.values())


def is_overruled(flag: RuleMatch, care: Sequence[GradedAction]) -> bool:
    """Whether the team chose to do what the flag forbids, and had the better view to judge it."""
    done = {action.name for action in care}
    done |= {
        f"{action.name.split()[0]} {drug_class}"
        for action in care
        for drug_class in names_and_classes(drugs_in(action.name))
    }
    return not done.isdisjoint(flag.rule.overruled_by)


def _came_from_theatre(done: _Done, chart: Chart) -> bool:
    arrivals = chart.before("theatre", done.event.time + HOUR / 2, 1)
    pattern = table("interventions")["set_up_in_theatre"]["pattern"]
    return bool(arrivals and re.search(pattern, done.name))


def _treatments(
    at: ReadingsAt, events: Sequence[Event], start: datetime, end: datetime
) -> Iterator[_Done]:
    for event in events:
        if event.kind is Kind.PROCEDURE and (procedure := _procedure(event.name)):
            yield _Done(procedure, event)
        if event.kind not in (*INFUSION_KINDS, *DOSE_KINDS) or not (drug := _drug(event.name)):
            continue
        pump = _row("infusions", drug)
        if pump and (at(start).running(drug.name) or at(end).running(drug.name)):
            if event.kind in INFUSION_KINDS:
                yield from _pump_change(drug, event, pump["counts"], at(start), at(end))
        elif event.kind in DOSE_KINDS and (row := _row("doses", drug)):
            yield _dose(drug, event, row, at(event.time))
        elif "crystalloid" in drug.classes and _is_fluid_bolus(event, events):
            yield _Done("Give a fluid bolus", event)


def _pump_change(
    drug: Drug, event: Event, counts: Sequence[str], start: Readings, end: Readings
) -> Iterator[_Done]:
    """The net change, so that neither a new bag nor a pause is a decision."""
    before, after = start.running(drug.name), end.running(drug.name)
    news = f"{drug.name} infusion"
    if not before:
        resumed = bool(start.chart.before(news, start.time, _LONGEST_PAUSE_HOURS))
        resumed = resumed or bool(start.lapsed(drug.name))
        yield _Done(f"Start {drug.name}", event, drug, routine=resumed)
    elif not after:
        # Pumps also stop because the patient leaves or dies, so the record must go on.
        later = end.time + _LONGEST_PAUSE_HOURS * HOUR
        goes_on = end.afterwards is not None and end.afterwards.record_ends >= end.time + HOUR
        resumed = bool(end.chart.before(news, later, _LONGEST_PAUSE_HOURS))
        if "stop" in counts and goes_on and not resumed and not end.lapsed(drug.name):
            yield _Done(f"Stop {drug.name}", event)
    elif "change" in counts and _is_large_change(before, after, weight_kg(end.chart, end.time)):
        if sum(map(value_of, after)) > sum(map(value_of, before)):
            yield _Done(f"Increase {drug.name}", event, drug)
        else:
            yield _Done(f"Decrease {drug.name}", event)


def _is_large_change(before: Sequence[Event], after: Sequence[Event], weight: float | None) -> bool:
    if not after[-1].unit or before[-1].unit != after[-1].unit:
        return False
    low, high = sorted(sum(map(value_of, running)) for running in (before, after))
    step = norepinephrine_equivalent(after[-1]._replace(value=high - low), weight)
    # Charted rates are a volume over a time, so a doubling may come out a hair short.
    doubled = low > 0 and round(high / low, 1) >= _LARGE_CHANGE
    return doubled and (step is None or round(step, 2) >= _SMALLEST_PRESSOR_CHANGE)


def _dose(drug: Drug, event: Event, row: Mapping[str, Any], now: Readings) -> _Done:
    if "new_after_hours" in row:
        if now.last(f"{drug.name} dose", row["new_after_hours"]) or is_prophylaxis(event, now):
            return _Done(f"Give {drug.name}", event, drug, routine=True)
        return _Done(f"Start {drug.name}", event, drug)
    verb = "Transfuse" if "blood product" in drug.classes else "Give"
    needed = "when" not in row or any(holds(test, now) for test in row["when"])
    return _Done(f"{verb} {drug.name}", event, drug, routine=not needed)


def _is_fluid_bolus(event: Event, others: Sequence[Event]) -> bool:
    """Enough fluid, fast enough, that is not merely the carrier of a drug."""
    least = {Kind.BOLUS: _SMALLEST_BOLUS, Kind.INFUSION_START: _SLOWEST_BOLUS}.get(event.kind)
    if least is None or (event.value or 0) < least:
        return False
    return event.order_id is None or not any(
        other.order_id == event.order_id and other.name != event.name for other in others
    )


def _breathing_changes(at: ReadingsAt, start: datetime, end: datetime) -> Iterator[_Done]:
    """Changes that still hold an hour later, unlike the oxygen given for suction."""
    before, after, later = at(start), at(end), at(end + HOUR)
    if _is_ventilated(before) != _is_ventilated(after):
        return  # the new settings belong to the intubation or extubation
    for name, row in table("interventions")["settings"].items():
        if (old := before[name]) and (new := after[name]) and new.events[0].time >= start:
            first, *then = (
                max(r.value, row.get("from", 0)) for r in (old, new, later[name] or new)
            )
            moves = [value - first for value in then]
            if min(moves) >= row["step"]:
                yield _Done(row["up"], new.events[0])
            elif max(moves) <= -row["step"]:
                yield _Done(row["down"], new.events[0])
    was, now, mode = _mode(before), _mode(after), after.setting("ventilator_mode")
    if was and now and mode and was != now and _is_ventilated(after):
        yield _Done(table("interventions")["modes"][f"to_{now}"], mode)


def _is_ventilated(now: Readings) -> bool:
    return bool(holds("ventilated", now))


def _mode(now: Readings) -> str | None:
    mode, patterns = now.setting("ventilator_mode"), table("interventions")["modes"]
    text = (mode and mode.text) or ""
    sorts = ("spontaneous", "controlled")
    return next((sort for sort in sorts if re.search(patterns[sort], text, re.IGNORECASE)), None)


def _row(section: str, drug: Drug) -> Mapping[str, Any] | None:
    names = names_and_classes([drug])
    return next(
        (r for r in table("interventions")[section] if names.intersection(r["drugs"])), None
    )


@lru_cache(maxsize=20_000)
def _drug(name: str) -> Drug | None:
    if re.search(table("interventions")["routine"]["pattern"], name, re.IGNORECASE):
        return None
    return next(iter(drugs_in(name)), None)


@lru_cache(maxsize=20_000)
def _procedure(name: str) -> str | None:
    patterns = table("interventions")["procedures"].items()
    return next((said for said, found in patterns if re.search(found, name, re.IGNORECASE)), None)
