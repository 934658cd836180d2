"""Patient Status as the change in `organ_function.toml` between two moments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from icubench.realicu.answers import Status
from icubench.realicu.rules.criteria import evidence, table
from icubench.realicu.rules.readings import Reading, Readings, describe_reading

SETTLING = timedelta(hours=1)
"""Support that a patient arrives with is charted in the first hour, and is no deterioration."""
_CHANGE_THAT_COUNTS = 1.0  # points
_NOTICEABLE = 0.5
_FEWEST_MEASUREMENTS = 2


@dataclass(frozen=True)
class Direction:
    status: Status | None  # None if too little was measured at both moments
    reason: str
    evidence: tuple[int, ...] = ()
    domains: tuple[tuple[str, Status], ...] = ()


class _Change(NamedTuple):
    name: str
    before: Reading
    after: Reading
    points: float  # above zero is worse
    support: bool


def direction(before: Readings, after: Readings) -> Direction:
    by_domain = {
        domain: _tolerated(list(_changes(markers, before, after)))
        for domain, markers in table("organ_function").items()
    }
    changes = [change for domain in by_domain.values() for change in domain]
    if sum(not change.support for change in changes) < _FEWEST_MEASUREMENTS:
        return Direction(None, "Too few measurements to compare.")

    total = sum(change.points for change in changes)
    noticeable = [change for change in changes if abs(change.points) >= _NOTICEABLE / 2]
    largest = sorted(noticeable, key=lambda c: -c.points if total > 0 else c.points)[:3]
    moves = [describe_reading(c.name, c.before.value, c.after.value) for c in largest]
    return Direction(
        _status(changes),
        "; ".join([f"Organ dysfunction changes by {total:+.1f} points", *moves]) + ".",
        evidence(change.after for change in largest or changes),
        tuple((domain, _status(moves)) for domain, moves in by_domain.items()),
    )


def _changes(markers: Mapping[str, Any], before: Readings, after: Readings) -> Iterator[_Change]:
    """Only what is known at both moments is compared: a first result is not a change."""
    for name, marker in markers.items():
        if "unless" in marker and (spoiler := after[marker["unless"]]) and spoiler.value:
            continue
        if (old := before[name]) and (new := after[name]):
            points = _points(new.value, marker["points"]) - _points(old.value, marker["points"])
            yield _Change(name, old, new, points, marker.get("support", False))


def _tolerated(changes: list[_Change]) -> list[_Change]:
    """Leave out any fall in support under which the organ does worse, as when care is withdrawn."""
    if sum(change.points for change in changes if not change.support) < _NOTICEABLE:
        return changes
    return [change for change in changes if not change.support or change.points >= 0]


def _status(changes: Sequence[_Change]) -> Status:
    total = round(sum(change.points for change in changes), 6)
    if abs(total) >= _CHANGE_THAT_COUNTS:
        return "deteriorating" if total > 0 else "improving"
    return "stable" if any(change.after.events for change in changes) else "insufficient_data"


def _points(value: float, knots: Sequence[Sequence[float]]) -> float:
    for (left, at_left), (right, at_right) in pairwise(knots):
        if value <= right:
            return at_left + (at_right - at_left) * max(value - left, 0) / (right - left)
    return knots[-1][1]
