"""Applying `problems.toml` and `contraindications.toml` to a moment's readings."""

import operator
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from icubench.realicu.answers import Finding
from icubench.realicu.rules.readings import Reading, Readings, describe_reading

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MOST_EVIDENCE = 3

Grounds = Mapping[str, Reading]
"""The readings that made a rule hold, by name."""


@dataclass(frozen=True)
class Rule:
    """An entry of either table, whose heading explains the fields."""

    key: str
    name: str
    all: Sequence[str] = ()
    any: Sequence[str] = ()
    unless: Sequence[str] = ()
    criterion: str = ""
    reason: str = ""
    response: Sequence[str] = ()
    drugs: Sequence[str] = ()

    def overlaps(self, other: "Rule") -> bool:
        """Whether the two name the same trouble, one perhaps in a graver form."""
        return self is other or self.key in other.unless or other.key in self.unless


@dataclass(frozen=True)
class RuleMatch:
    rule: Rule
    grounds: Grounds

    @property
    def finding(self) -> Finding:
        values = ", ".join(describe_reading(name, r.value) for name, r in self.grounds.items())
        why = self.rule.criterion or self.rule.reason
        return Finding(self.rule.name, f"{why}: {values}.", evidence(self.grounds.values()))


def problems(now: Readings) -> list[RuleMatch]:
    """The problems whose criteria hold, the most urgent first."""
    found: dict[str, RuleMatch] = {}
    for rule in rules("problems").values():
        if grounds := _grounds(rule, now, found):
            found[rule.key] = RuleMatch(rule, grounds)
    return list(found.values())


def contraindications(now: Readings, present: Iterable[RuleMatch]) -> list[RuleMatch]:
    """The red flags of a patient with the problems `present`."""
    found = {problem.rule.key: problem for problem in present}
    return [
        RuleMatch(rule, grounds)
        for rule in rules("contraindications").values()
        if (grounds := _grounds(rule, now, found))
    ]


def evidence(readings: Iterable[Reading]) -> tuple[int, ...]:
    """A few event ids, drawn from as many of the readings as possible."""
    ranked = sorted(
        (rank, order, event.id)
        for order, reading in enumerate(readings)
        for rank, event in enumerate(reading.events)
        if event.id is not None
    )
    return tuple(dict.fromkeys(event_id for *_, event_id in ranked))[:_MOST_EVIDENCE]


@cache
def table(name: str) -> Mapping[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def rules(name: str) -> Mapping[str, Rule]:
    return {key: Rule(key, **entry) for key, entry in table(name).items()}


def _grounds(rule: Rule, now: Readings, found: Mapping[str, RuleMatch]) -> Grounds:
    grounds: dict[str, Reading] = {}
    for test in rule.all:
        if not (held := _test(test, now, found)):
            return {}
        grounds |= held
    alternatives = {name: r for test in rule.any for name, r in _test(test, now, found).items()}
    if (rule.any and not alternatives) or any(_test(test, now, found) for test in rule.unless):
        return {}
    return grounds | alternatives


def _test(test: str, now: Readings, found: Mapping[str, RuleMatch]) -> Grounds:
    """`test` is a problem, a comparison such as "lactate > 2", or a yes-or-no reading."""
    if test in rules("problems"):
        return found[test].grounds if test in found else {}
    name, comparison, limit = test.split() if " " in test else (test, ">", "0")
    reading = now[name]
    # Rounded, or a creatinine that goes from 1.1 to 1.4 would rise by less than 0.3.
    if reading and _COMPARISONS[comparison](round(reading.value, 4), float(limit)):
        return {name: reading}
    return {}
