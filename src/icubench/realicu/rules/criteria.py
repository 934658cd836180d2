"""Applying `problems.toml` and `contraindications.toml` to a moment's readings."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from icubench.realicu.answers import Finding
from icubench.realicu.rules.moment import Reading
from icubench.realicu.rules.readings import Readings, describe_reading
from icubench.realicu.rules.tables import table

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MOST_EVIDENCE = 3

Grounds = Mapping[str, Reading]
"""The readings that made a rule hold, by name."""


@dataclass(frozen=True)
class Rule:
    """An entry of either table, whose heading explains the fields."""

    key: str
    name: str = ""  # a row without a name is only a step towards others
    all: Sequence[str] = ()
    any: Sequence[str] = ()
    unless: Sequence[str] = ()
    criterion: str = ""
    reason: str = ""
    response: Sequence[str] = ()
    drugs: Sequence[str] = ()
    overruled_by: Sequence[str] = ()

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


def conditions(now: Readings) -> dict[str, RuleMatch]:
    """Every row of `problems.toml` that holds, by its key."""
    found: dict[str, RuleMatch] = {}
    for rule in rules("problems").values():
        if grounds := _grounds(rule, now, found):
            found[rule.key] = RuleMatch(rule, grounds)
    return found


def problems(found: Mapping[str, RuleMatch]) -> list[RuleMatch]:
    """Those of the `conditions` that are problems, the most urgent first."""
    return [match for match in found.values() if match.rule.name]


def contraindications(now: Readings, found: Mapping[str, RuleMatch]) -> list[RuleMatch]:
    """The red flags of a patient with the `conditions` that were found."""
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
    if test in rules("problems"):
        return found[test].grounds if test in found else {}
    return holds(test, now)


@cache
def parse_test(test: str) -> tuple[str, str, float]:
    """A comparison such as "lactate > 2", or a yes-or-no reading, which holds above zero."""
    name, *compared = re.split(r" ([<>]=?) ", test)
    comparison, limit = compared or (">", "0")
    return name, comparison, float(limit)


def holds(test: str, now: Readings) -> Grounds:
    name, comparison, limit = parse_test(test)
    reading = now[name]
    # Rounded, or a creatinine that goes from 1.1 to 1.4 would rise by less than 0.3.
    if reading and _COMPARISONS[comparison](round(reading.value, 4), limit):
        return {name: reading}
    return {}
