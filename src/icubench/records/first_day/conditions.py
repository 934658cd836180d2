"""The chronic conditions of `conditions.toml`, recognised in ICD codes."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Condition:
    name: str
    label: str
    icd9: str
    icd10: str
    charlson: int = 0  # its points in the index
    superseded_by: str | None = None  # a graver form, which counts instead
    scores_only: bool = False  # a score's own way of drawing a category, which is no feature

    def covers(self, version: str, code: str) -> bool:
        for entry in {"9": self.icd9, "10": self.icd10}.get(version, "").split():
            first, _, last = entry.partition("-")
            if first <= code[: len(first)] <= (last or first):
                return True
        return False


@cache
def conditions() -> tuple[Condition, ...]:
    table = tomllib.loads((files(__package__) / "conditions.toml").read_text(encoding="utf-8"))
    return tuple(Condition(name, **entry) for name, entry in table.items())


@cache
def charlson_conditions() -> tuple[Condition, ...]:
    return tuple(condition for condition in conditions() if condition.charlson)


@cache
def listed_conditions() -> tuple[Condition, ...]:
    return tuple(condition for condition in conditions() if not condition.scores_only)


@cache
def conditions_coded_by(store_code: str) -> frozenset[str]:
    """The names of the conditions that a code such as `DIAGNOSIS//ICD//10//I5033` records."""
    *_, version, code = ["", *store_code.upper().replace(".", "").split("//")]
    return frozenset(entry.name for entry in conditions() if entry.covers(version, code))
