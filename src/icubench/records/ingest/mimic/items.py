"""MIMIC-IV's items: their readable names, relevance and concepts."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import pyarrow as pa

from icubench.core.errors import InputError
from icubench.core.tables.layout import ID, NUMBER, TEXT
from icubench.records.concepts import Concept, Item, concepts
from icubench.records.events import Relevance

_MOST_RELABELLED_ITEMS = 2
_ITEM_SCHEMA = pa.schema(
    {"itemid": ID, "low": NUMBER, "high": NUMBER}
    | dict.fromkeys(["name", "relevance", "concept", "unit", "conversion"], TEXT)
    | dict.fromkeys(["copies_lab", "is_checkbox"], pa.bool_())
)


def describe_items(d_items: pa.Table, d_labitems: pa.Table) -> tuple[pa.Table, list[str]]:
    """The lookup `items` with a row for each item id, and notes on any that lost their concept.

    `unit`, `low` and `high` are the concept's, and apply after `in_unit(value, conversion)`.
    """
    entries = {row["itemid"]: row for row in (*d_items.to_pylist(), *d_labitems.to_pylist())}
    measured = {item.itemid: (c, item) for c in concepts().values() for item in c.items}
    relabelled = {
        itemid: f"item {itemid} is labelled '{entries[itemid]['label']}', not '{item.label}'"
        for itemid, (_, item) in measured.items()
        if itemid in entries and _letters(entries[itemid]["label"]) != _letters(item.label)
    }
    # A concept's first item holds nearly all of its rows. The others can be done without.
    main_items = {concept.items[0].itemid for concept in concepts().values() if concept.items}
    lost = [change for itemid, change in relabelled.items() if itemid in main_items]
    if len(lost) > _MOST_RELABELLED_ITEMS:
        raise InputError(
            f"{len(relabelled)} item ids do not mean what they do in MIMIC-IV 2.2 and 3.1: "
            f"{lost[0]}. Version 3.0 changed lab item ids by accident; "
            "use 3.1 or 2.2."
        )
    rows = [
        _item_row(entry, None if itemid in relabelled else measured.get(itemid))
        for itemid, entry in entries.items()
    ]
    notes = [f"Stored without a concept, since {change}." for change in relabelled.values()]
    return pa.Table.from_pylist(rows, _ITEM_SCHEMA), notes


def _item_row(entry: Mapping[str, Any], measures: tuple[Concept, Item] | None) -> dict[str, Any]:
    label = " ".join((entry["label"] or f"Item {entry['itemid']}").split())
    fluid = entry.get("fluid") or "Blood"
    # "Glucose" and "pH" each name tests of several fluids.
    is_clear = fluid.lower() == "blood" or fluid.lower() in label.lower()
    row = {
        "itemid": entry["itemid"],
        "name": label if is_clear else f"{label} ({fluid.lower()})",
        "is_checkbox": entry.get("param_type") == "Checkbox",
    }
    if measures is None:
        prefix = "Procedure - " if entry.get("linksto") == "procedureevents" else ""
        return row | {
            "relevance": _relevance(f"{prefix}{entry.get('category') or fluid}: {label}"),
            "copies_lab": entry.get("category") == "Labs" and "Clotting Time" not in label,
        }
    concept, item = measures
    imperial = item.convert in ("pounds", "inches")
    low, high = concept.bounds or (None, None)
    if item.convert not in (None, "negate"):  # the item's own label names the old unit
        row["name"] = concept.label
    return row | {
        # Pounds and inches are charted beside the same measurement in kilograms or centimetres.
        "relevance": Relevance.ROUTINE if imperial else Relevance.CLINICAL,
        "copies_lab": False,
        "concept": concept.name,
        "unit": concept.unit,
        "conversion": item.convert,
        "low": low,
        "high": high,
    }


def _letters(label: str | None) -> str:
    return re.sub(r"[\W_]", "", (label or "").lower())


def _relevance(item: str) -> Relevance:
    matches = (relevance for relevance, rule in _rules().items() if rule.search(item))
    return next(matches, Relevance.CLINICAL)


@cache
def _rules() -> Mapping[Relevance, re.Pattern[str]]:
    table = tomllib.loads((files(__package__) / "relevance.toml").read_text(encoding="utf-8"))
    return {Relevance(name): re.compile("|".join(table[name]), re.IGNORECASE) for name in table}
