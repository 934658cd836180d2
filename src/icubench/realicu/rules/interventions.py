"""The critical interventions that the team carried out, in the words of a recommendation."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from icubench.realicu.answers import GradedAction
from icubench.realicu.chart import DOSE_KINDS, INFUSION_KINDS, Chart, names_and_classes
from icubench.realicu.rules.criteria import RuleMatch, table
from icubench.records.drugs import Drug, drugs_in
from icubench.records.events import Event, Kind

_SMALLEST_BOLUS = 250  # mL
_SLOWEST_BOLUS = 500  # mL/hour


class _Done(NamedTuple):
    name: str
    event: Event
    more_of: Drug | None = None


def recorded_care(
    chart: Chart,
    events: Sequence[Event],
    start: datetime,
    end: datetime,
    flags: Sequence[RuleMatch],
) -> tuple[GradedAction, ...]:
    """Each intervention among `events`, which happened from `start` to `end`.

    Rules cannot judge care: it counts as acceptable unless it gives a drug that `flags` forbids.
    """
    actions: dict[str, GradedAction] = {}
    for name, event, drug in _interventions(chart, events, start, end):
        given = names_and_classes([drug] if drug else [])
        against = next((flag for flag in flags if given.intersection(flag.rule.drugs)), None)
        if against:
            action = GradedAction(name, "potentially_harmful", against.finding.reason, event.id)
        else:
            action = GradedAction(name, "acceptable", "", event.id)
        actions.setdefault(name, action)
    return tuple(actions.values())


def _interventions(
    chart: Chart, events: Sequence[Event], start: datetime, end: datetime
) -> Iterator[_Done]:
    listed = table("interventions")
    for event in events:
        if event.kind is Kind.PROCEDURE and (procedure := _procedure(event.name)):
            yield _Done(procedure, event)
        if event.kind not in (*INFUSION_KINDS, *DOSE_KINDS) or not (drug := _drug(event.name)):
            continue
        names = names_and_classes([drug])
        if names.intersection(listed["titrated"]):
            before, after = chart.running(drug.name, start), chart.running(drug.name, end)
            if before or after:
                yield from _titration(drug, event, before, after)
                continue
        if event.kind in DOSE_KINDS and names.intersection(listed["given"]):
            verb = "Transfuse" if "blood product" in names else "Give"
            yield _Done(f"{verb} {drug.name}", event, drug)
        elif "crystalloid" in names and _is_fluid_bolus(event, events):
            yield _Done("Give a fluid bolus", event)


def _titration(
    drug: Drug, event: Event, before: Sequence[Event], after: Sequence[Event]
) -> Iterator[_Done]:
    """The net change, so that a new bag at the same rate is no intervention."""
    old, new = (sum(e.value or 0 for e in running) for running in (before, after))
    if not before:
        yield _Done(f"Start {drug.name}", event, drug)
    elif not after:
        yield _Done(f"Stop {drug.name}", event)
    elif after[-1].unit and before[-1].unit == after[-1].unit and abs(new - old) > 0.05 * old:
        rose = new > old
        verb = "Increase" if rose else "Decrease"
        yield _Done(f"{verb} {drug.name}", event, drug if rose else None)


def _is_fluid_bolus(event: Event, others: Sequence[Event]) -> bool:
    """Enough fluid, fast enough, that is not merely the carrier of a drug."""
    least = {Kind.BOLUS: _SMALLEST_BOLUS, Kind.INFUSION_START: _SLOWEST_BOLUS}.get(event.kind)
    if least is None or (event.value or 0) < least:
        return False
    return event.order_id is None or not any(
        other.order_id == event.order_id and other.name != event.name for other in others
    )


@lru_cache(maxsize=20_000)
def _drug(name: str) -> Drug | None:
    if re.search(table("interventions")["routine"], name, re.IGNORECASE):
        return None
    return next(iter(drugs_in(name)), None)


@lru_cache(maxsize=20_000)
def _procedure(name: str) -> str | None:
    patterns = table("interventions")["procedures"].items()
    return next((said for said, found in patterns if re.search(found, name, re.IGNORECASE)), None)
