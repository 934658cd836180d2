"""The change in one reading between two moments, in the points of `organ_function.toml`."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from icubench.realicu.rules.moment import Reading
from icubench.realicu.rules.readings import Readings, describe_reading

CHANGE_THAT_COUNTS = 1.0  # points
NOTICEABLE = 0.5


class Change(NamedTuple):
    name: str
    before: Reading
    after: Reading
    points: float  # above zero is worse
    support: bool
    said: str = ""  # where `name` is not that of a reading

    @property
    def description(self) -> str:
        return self.said or describe_reading(self.name, self.before.value, self.after.value)


def changes_in(markers: Mapping[str, Any], before: Readings, after: Readings) -> list[Change]:
    """Only like is compared with like: a first result is no change, nor is an estimate."""
    changes: dict[str, Change] = {}
    for name, marker in markers.items():
        spoiler = after[marker["unless"]] if "unless" in marker else None
        if (spoiler and spoiler.value) or marker.get("instead_of") in changes:
            continue
        if (old := before[name]) and (new := after[name]) and old.estimated == new.estimated:
            changes[name] = change_of(name, old, new, marker)
    return list(changes.values())


def change_of(name: str, old: Reading, new: Reading, marker: Mapping[str, Any]) -> Change:
    points = _points(new.value, marker["points"]) - _points(old.value, marker["points"])
    if marker.get("losses_only"):
        points = max(points, 0)
    return Change(name, old, new, points, marker.get("support", False))


def _points(value: float, knots: Sequence[Sequence[float]]) -> float:
    for (left, at_left), (right, at_right) in pairwise(knots):
        if value <= right:
            return at_left + (at_right - at_left) * max(value - left, 0) / (right - left)
    return knots[-1][1]
