"""The simulator's clinical tables, read from the TOML files beside this one."""

import operator
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from icubench.core.files import digest
from icubench.records.concepts import concepts

State = dict[str, float]
"""Each variable, each condition's severity and each treatment's level, by name."""

_COMPARISONS = {"<": operator.lt, ">": operator.gt}

# Where MIMIC-IV files the concepts of a group, as (table, category).
_HOMES = {
    "vital": ("chartevents", "Routine Vital Signs"),
    "haemodynamics": ("chartevents", "Hemodynamics"),
    "neurology": ("chartevents", "Neurological"),
    "respiratory": ("chartevents", "Respiratory"),
    "output": ("outputevents", "Output"),
    "vasoactive": ("inputevents", "Medications"),
    "support": ("procedureevents", "2-Ventilation"),
    "blood_gas": ("labevents", "Blood Gas"),
    "blood_count": ("labevents", "Hematology"),
    "differential": ("labevents", "Hematology"),
    "coagulation": ("labevents", "Hematology"),
}


class Variable(NamedTuple):
    healthy: float
    spread: float
    lag_hours: float
    decimals: int


class Panel(NamedTuple):
    every: int
    every_if_ill: int
    minutes_to_result: float
    tests: Sequence[str]


class Entry(NamedTuple):
    """A row of d_items or d_labitems."""

    itemid: int
    label: str
    table: str
    category: str
    unit: str | None = None


@dataclass(frozen=True)
class Condition:
    name: str
    codes: Sequence[str]
    effects: Mapping[str, float] = field(default_factory=dict)
    care_unit: str = ""
    service: str = ""
    complaint: str = ""
    complications: Mapping[str, float] = field(default_factory=dict)
    history: Mapping[str, float] = field(default_factory=dict)
    prevalence: float = 0
    home_medication: str | None = None

    @property
    def title(self) -> str:
        return self.codes[2]

    def code(self, icd_version: int) -> str:
        return self.codes[icd_version - 9]


@dataclass(frozen=True)
class Treatment:
    name: str
    how: Literal["setting", "support", "drip", "bag", "push", "ward dose", "task"]
    when: str
    until: str | None = None
    levels: int = 1
    every: int = 0
    half_life: float = 1
    item: str = ""
    drug: str | None = None
    route: str = "IV"
    dose: float = 0
    unit: str = ""
    effects: Mapping[str, float] = field(default_factory=dict)


@cache
def read(name: str) -> Mapping[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))


def knowledge_fingerprint() -> str:
    names = ("physiology", "conditions", "treatments", "items", "tables")
    return digest([dictionary(), *map(read, names)])


@cache
def variables() -> Mapping[str, Variable]:
    return {name: Variable(*row) for name, row in read("physiology")["variables"].items()}


@cache
def panels() -> Mapping[str, Panel]:
    return {name: Panel(**row) for name, row in read("physiology")["panels"].items()}


@cache
def conditions(course: Literal["acute", "chronic"]) -> Mapping[str, Condition]:
    return {name: Condition(name, **row) for name, row in read("conditions")[course].items()}


@cache
def treatments() -> tuple[Treatment, ...]:
    return tuple(Treatment(name, **row) for name, row in read("treatments").items())


@cache
def dictionary() -> tuple[Entry, ...]:
    """Every item of every concept, and the simulator's own."""
    entries = {
        itemid: Entry(itemid, label, table, category)
        for table, categories in read("items").items()
        for category, items in categories.items()
        for label, itemid in items.items()
    }
    for concept in concepts().values():
        for member in concept.items:
            elsewhere = ("labevents", "Chemistry") if member.is_lab else ("chartevents", "General")
            home = _HOMES.get(concept.group, elsewhere)
            unit = None if member.convert else concept.unit
            entries.setdefault(member.itemid, Entry(member.itemid, member.label, *home, unit))
    return tuple(sorted(entries.values()))


@cache
def item(name: str) -> Entry:
    """The first item of the concept called `name`, or else the item with that label."""
    if concept := concepts().get(name):
        return next(entry for entry in dictionary() if entry.itemid == concept.items[0].itemid)
    return next(entry for entry in dictionary() if entry.label == name)


def holds(rule: str, state: State) -> bool:
    """Whether a rule such as `mbp < 65 and lactate > 2 or gcs < 9` is true of `state`."""
    for clause in _clauses(rule):
        for name, sign, limit in clause:
            if not _COMPARISONS[sign](state[name], limit):
                break
        else:
            return True
    return False


@cache
def _clauses(rule: str) -> list[list[tuple[str, str, float]]]:
    return [
        [(name, sign, float(limit)) for name, sign, limit in map(str.split, clause.split(" and "))]
        for clause in rule.split(" or ")
    ]
