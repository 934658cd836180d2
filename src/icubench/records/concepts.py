"""The clinical concepts of `concepts.toml`, the one home of item ids, units and bounds."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

Conversion = Literal["fahrenheit", "pounds", "inches", "fio2", "negate", "per_microlitre"]

FIRST_ICU_ITEM = 220_000
"""Item ids from here on are those of d_items; the ones below, of d_labitems."""


@dataclass(frozen=True)
class Item:
    """A MIMIC-IV item id, the label it must carry, and how to reach the concept's unit."""

    itemid: int
    label: str
    convert: Conversion | None = None

    @property
    def is_lab(self) -> bool:
        return self.itemid < FIRST_ICU_ITEM


@dataclass(frozen=True)
class Concept:
    name: str
    group: str
    label: str
    unit: str | None
    bounds: tuple[float, float] | None  # inclusive; values outside cannot be real
    items: tuple[Item, ...]
    signs: tuple[Item, ...]  # show that it is present; their events do not carry the concept


@cache
def concepts() -> Mapping[str, Concept]:
    """Every concept by name, in the order of the table."""
    table = tomllib.loads((files(__package__) / "concepts.toml").read_text(encoding="utf-8"))
    return {
        name: _concept(group, name, entry)
        for group, entries in table.items()
        for name, entry in entries.items()
    }


def _concept(group: str, name: str, entry: Mapping[str, Any]) -> Concept:
    conversions = entry.get("convert", {})
    return Concept(
        name=name,
        group=group,
        label=entry["label"],
        unit=entry.get("unit"),
        bounds=tuple(entry["bounds"]) if "bounds" in entry else None,
        items=tuple(
            Item(int(itemid), label, conversions.get(itemid))
            for itemid, label in entry["items"].items()
        ),
        signs=tuple(Item(int(itemid), label) for itemid, label in entry.get("signs", {}).items()),
    )
