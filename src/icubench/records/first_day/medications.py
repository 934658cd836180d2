"""The kinds of drug of `medications.toml`, recognised in a drug's name."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Medication:
    feature: str
    label: str
    names: str


@cache
def medications() -> tuple[Medication, ...]:
    table = tomllib.loads((files(__package__) / "medications.toml").read_text(encoding="utf-8"))
    return tuple(Medication(f"on_{name}", **entry) for name, entry in table.items())


@cache
def medications_in(drug_name: str) -> tuple[str, ...]:
    """The features that an order of this drug sets."""
    return tuple(
        medication.feature
        for medication in medications()
        if any(name in drug_name.lower() for name in medication.names.split())
    )
