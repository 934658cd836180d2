"""Lookups and macros for the queries, from `names.toml` and `drug_codes.toml`."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import pyarrow as pa

from icubench.core.tables.layout import ID, NUMBER, TEXT
from icubench.records.concepts import concepts

_ANY_VESSEL = ("lactate", "calcium_ionised", "totalco2")  # also measured outside a blood gas
_ITEM_SCHEMA = pa.schema(
    dict.fromkeys(["source", "item", "concept", "label", "unit", "conversion", "sent_in"], TEXT)
    | dict.fromkeys(["factor", "low", "high"], NUMBER)
    | {"is_gas": pa.bool_()}
)


def lookups() -> dict[str, pa.Table]:
    items = [
        _item_row(source, item, {"concept": meaning} if isinstance(meaning, str) else meaning)
        for source, meanings in _read("names")["items"].items()
        for item, meaning in meanings.items()
    ]
    drugs = [(code, drug) for drug, codes in _read("drug_codes").items() for code in codes]
    return {
        "items": pa.Table.from_pylist(items, _ITEM_SCHEMA),
        "drug_codes": pa.table(
            list(zip(*drugs, strict=True)), pa.schema({"drughiclseqno": ID, "coded_name": TEXT})
        ),
    }


def wording_macros() -> str:
    """`<topic>_wording(written)` gives the fixed words for some free text, or NULL."""
    macros = []
    for topic, patterns in _read("names")["wordings"].items():
        cases = " ".join(
            f"WHEN regexp_matches(written, $q${pattern}$q$, 'i') THEN $q${wording}$q$"
            for wording, pattern in patterns.items()
        )
        macros.append(f"CREATE MACRO {topic}_wording(written) AS CASE {cases} END;\n")
    return "".join(macros)


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))


def _item_row(source: str, item: str, meaning: Mapping[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {"source": source, "item": item.lower(), "factor": 1}
    if "concept" in meaning:
        concept = concepts()[meaning["concept"]]
        low, high = concept.bounds or (None, None)
        row |= {"label": concept.label, "unit": concept.unit, "low": low, "high": high}
        row["is_gas"] = concept.group == "blood_gas" and concept.name not in _ANY_VESSEL
    return row | dict(meaning)
