"""Names for the item ids and ICD codes of a MEDS dataset, which holds few of its own."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from icubench.core.errors import InputError
from icubench.core.user_files import read_table
from icubench.records.concepts import concepts
from icubench.records.ingest.files import TableFile, find_tables
from icubench.records.ingest.mimic.tables import DICTIONARIES, layout_of
from icubench.records.ingest.reading import read_whole

_CODES = layout_of("", texts="code description?")
_ITEM_CODE = re.compile(r"(?:LAB|INFUSION|PROCEDURE|SUBJECT_FLUID|MIMIC_IV_\w*ITEM)\D*/(\d{5,6})\b")
_ICD_CODE = re.compile(r"(DIAGNOSIS|PROCEDURE)//ICD//(9|10)//(\w+)")
_ICD_TABLES = {"DIAGNOSIS": "d_icd_diagnoses", "PROCEDURE": "d_icd_procedures"}

_Entries = dict[str, dict[object, dict[str, Any]]]
"""Rows by table and key, so that a better source of names replaces a worse one."""


def dictionaries(codes: TableFile | None, dictionary: Path | None) -> Mapping[str, pa.Table]:
    """MIMIC-IV's dictionary tables: from `dictionary`, else our concepts, else `codes`."""
    entries: _Entries = {name: {} for name in DICTIONARIES}
    for row in read_whole(codes, _CODES).to_pylist() if codes else ():
        if row["code"] and row["description"]:
            _add_description(entries, row["code"], row["description"].splitlines()[0])
    for concept in concepts().values():
        for item in concept.items:
            _add(entries, "d_items", {"itemid": item.itemid, "label": item.label})
    for table, rows in _read_dictionary(dictionary).items() if dictionary else ():
        for row in rows:
            _add(entries, table, row)
    return {
        name: pa.Table.from_pylist(list(rows.values()), DICTIONARIES[name].schema)
        for name, rows in entries.items()
    }


def _add_description(entries: _Entries, code: str, description: str) -> None:
    if icd := _ICD_CODE.fullmatch(code):
        row = {"icd_version": int(icd[2]), "icd_code": icd[3], "long_title": description}
        _add(entries, _ICD_TABLES[icd[1]], row)
    elif item := _ITEM_CODE.match(code):
        _add(entries, "d_items", {"itemid": int(item[1]), "label": description})


def _add(entries: _Entries, table: str, row: dict[str, Any]) -> None:
    key = row.get("itemid") or (row["icd_version"], row["icd_code"])
    if table == "d_labitems":
        entries["d_items"].pop(key, None)
    entries[table][key] = row


def _read_dictionary(path: Path) -> Mapping[str, list[dict[str, Any]]]:
    if path.is_file() and path.suffix.lower() not in (".zip", ".gz"):
        rows = read_table(path, ("itemid", "label"))
        return {"d_items": [{**row.cells, "itemid": row.integer("itemid")} for row in rows]}
    files = find_tables(path.parent if path.suffix.lower() == ".gz" else path, DICTIONARIES)
    if "d_items" not in files:
        raise InputError(
            f"{path} has no d_items table. Give --dictionary the folder of MIMIC-IV or of its "
            "open demo (icubench fetch open-demo), or a table with the columns itemid and label."
        )
    return {name: read_whole(file, DICTIONARIES[name]).to_pylist() for name, file in files.items()}
