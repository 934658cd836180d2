"""Patient Status as the change in `organ_function.toml` between two moments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from icubench.realicu.answers import ORGAN_SYSTEMS, Status
from icubench.realicu.chart import Chart
from icubench.realicu.rules.changes import CHANGE_THAT_COUNTS, NOTICEABLE, Change, changes_in
from icubench.realicu.rules.criteria import evidence, holds
from icubench.realicu.rules.moment import HOUR, Moment, value_of
from icubench.realicu.rules.pumps import pump_changes
from icubench.realicu.rules.readings import Readings
from icubench.realicu.rules.tables import table
from icubench.records.events import Kind

_LOOK_BACK = 4 * HOUR
_SETTLING = HOUR  # the support that a patient arrives with is charted within this time
_LATEST_ARRIVAL = 12 * HOUR  # after entry, which may be when the bed was booked from theatre
_FEWEST_MEASUREMENTS = 2
_VITAL_SIGNS = ("mbp", "sbp", "heart_rate", "resp_rate", "spo2")
_BORDERLINE = "mbp < 75"  # such a pressure swings by a point from one hour to the next
_OFF_TARGET = ("mbp < 65", "spo2 < 90")
_GRAVE = {"mbp": 60, "spo2": 88}  # below these


@dataclass(frozen=True)
class Direction:
    status: Status | None  # None if too little was measured, or the signs are unclear
    reason: str
    evidence: tuple[int, ...] = ()
    domains: tuple[tuple[str, Status], ...] = ()
    points: float = 0  # above zero is worse
    losses: float = 0  # the points of what got worse, without those of what got better


def recent_course_begins(
    chart: Chart, entered: datetime, now: datetime, look_back: timedelta = _LOOK_BACK
) -> datetime:
    """`look_back` ago, or once the patient had arrived and settled, which may be after `now`."""
    arrivals = [entered, *(event.time for event in chart.before("theatre", now))]
    if now < entered + _LATEST_ARRIVAL + look_back + _SETTLING:
        arrivals += _late_arrival(chart, entered, min(now, entered + _LATEST_ARRIVAL))
    return max(now - look_back, max(arrivals) + _SETTLING)


def _late_arrival(chart: Chart, entered: datetime, until: datetime) -> Iterator[datetime]:
    """The first pulse, and a ventilator that is the first news of breathing, with no intubation."""
    hours = (until - entered) / HOUR
    yield from (event.time for event in chart.before("heart_rate", until, hours)[:1])
    news = [
        event.time
        for topic in ("o2_device", "o2_flow", "invasive_ventilation")
        for event in chart.before(topic, until, hours + 2)  # it may be dated just before entry
        if event.kind is not Kind.PROCEDURE_END
    ]
    if news and not chart.before("intubation", until, hours):
        breathing = Moment(chart, min(news) + HOUR / 60).breathing
        if breathing and breathing.kind == "invasive":
            yield min(news)


def direction(before: Readings, after: Readings) -> Direction:
    pumps = pump_changes(before, after)
    by_domain = {
        name: changes_in(table("organ_function")[name], before, after) for name in ORGAN_SYSTEMS
    }
    by_domain["hemodynamics"] += pumps.changes
    by_domain = {domain: _tolerated(moves) for domain, moves in by_domain.items()}
    changes = [change for domain in by_domain.values() for change in domain]
    measured = [change for change in changes if change.after.events and not change.support]
    if len(measured) < _FEWEST_MEASUREMENTS:
        return Direction(None, "Too few measurements to compare.")

    domains = {domain: _status(moves) for domain, moves in by_domain.items()}
    if domains["hemodynamics"] == "deteriorating":  # no gain elsewhere makes up for that
        changes = [c for c in changes if c.points > 0 or c in by_domain["hemodynamics"]]
    status, total = _status(changes), _total(changes)
    losses = _total([change for change in changes if change.points > 0])
    noticeable = [change for change in changes if abs(change.points) >= NOTICEABLE / 2]
    if not pumps.is_known and domains["hemodynamics"] != "deteriorating":
        domains["hemodynamics"] = "insufficient_data"
    largest = sorted(noticeable, key=lambda c: -c.points if total > 0 else c.points)[:3]
    moves = [change.description for change in largest]
    reason = "; ".join([f"Organ dysfunction changes by {total:+.1f} points", *moves]) + "."
    if status != "deteriorating" and "deteriorating" in domains.values():
        return Direction(None, f"The signs conflict. {reason}", points=total, losses=losses)
    if status != "deteriorating" and not pumps.is_known:
        unknown = "The vasoactive drugs may have gone up or down."
        return Direction(None, f"{unknown} {reason}", points=total, losses=losses)
    if status == "improving" and not _is_recovery(changes, after):
        return Direction(None, f"An uncertain gain. {reason}", points=total, losses=losses)
    cited = evidence(change.after for change in largest or changes)
    return Direction(status, reason, cited, tuple(domains.items()), total, losses)


def _tolerated(changes: list[Change]) -> list[Change]:
    """Leave out any fall in support under which the organ does worse, as when care is withdrawn."""
    if sum(change.points for change in changes if not change.support) < NOTICEABLE:
        return changes
    return [change for change in changes if not change.support or change.points >= 0]


def is_on_target(now: Readings) -> bool:
    return not any(holds(test, now) for test in _OFF_TARGET)


def has_just_dropped(now: Moment) -> bool:
    """Whether the very last pressure or saturation is grave, which the median does not show yet."""
    return any(
        value_of(event) < limit
        for concept, limit in _GRAVE.items()
        for event in now.numbers(concept, 1)[-1:]
    )


def _is_recovery(changes: Sequence[Change], now: Readings) -> bool:
    """Pressure and saturation are at their targets, and the gain is more than a swing."""
    others = [change for change in changes if change.name not in _VITAL_SIGNS]
    return is_on_target(now) and (_total(others) <= -NOTICEABLE or not holds(_BORDERLINE, now))


def _total(changes: Sequence[Change]) -> float:
    return round(sum(change.points for change in changes), 6)


def _status(changes: Sequence[Change]) -> Status:
    if abs(total := _total(changes)) >= CHANGE_THAT_COUNTS:
        return "deteriorating" if total > 0 else "improving"
    return "stable" if any(change.after.events for change in changes) else "insufficient_data"
