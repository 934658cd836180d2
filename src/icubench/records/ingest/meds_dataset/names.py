"""Names for the item ids and ICD codes of a MEDS dataset, which holds few of its own."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.tables.layout import TEXT, layout_of
from icubench.core.tables.reading import read_whole
from icubench.core.tables.rows import read_table
from icubench.core.user_files import MIB, UserFile, user_file
from icubench.records.concepts import concepts
from icubench.records.ingest.files import find_tables
from icubench.records.ingest.mimic.tables import DICTIONARIES

_CODES = layout_of("", texts="code description?")
_ITEM_CODE = re.compile(r"(?:LAB|INFUSION|PROCEDURE|SUBJECT_FLUID|MIMIC_IV_\w*ITEM)\D*/(\d{5,6})\b")
# Only its category tells that a charted item copies a lab result, dated before the result was
# known, or plans the end of life. So a name alone never admits one.
_CHART_CODE = re.compile(r"LAB//\d{6}")
_ICD_CODE = re.compile(r"(DIAGNOSIS|PROCEDURE)//ICD//(9|10)//(\w+)")
_ITEM_COLUMNS = ("itemid", "label", "category")
_MOST_ENTRIES, _LONGEST_NAME = 250_000, 1000  # the demo's ICD titles: 109,775, of under 250
_ICD_TABLES = {"DIAGNOSIS": "d_icd_diagnoses", "PROCEDURE": "d_icd_procedures"}


def dictionaries(codes: UserFile | None, dictionary: Path | None) -> Mapping[str, pa.Table]:
    """MIMIC-IV's dictionary tables: from `dictionary`, else our concepts, else `codes`."""
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in DICTIONARIES}
    for table, row in _described(codes) if codes else ():
        rows[table].append(row)
    for concept in concepts().values():
        rows["d_items"] += ({"itemid": item.itemid, "label": item.label} for item in concept.items)
    known = {name: pa.Table.from_pylist(rows[name], DICTIONARIES[name].schema) for name in rows}
    given = _read_dictionary(dictionary) if dictionary else {}
    if given:  # of two rows for one item, the later counts
        given["d_items"] = pa.concat_tables([known["d_items"], given["d_items"]])
    return known | given


def _described(codes: UserFile) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in read_whole(codes, _CODES).drop_null().to_pylist():
        name = row["description"].partition("\n")[0]
        if icd := _ICD_CODE.fullmatch(row["code"]):
            title = {"icd_version": int(icd[2]), "icd_code": icd[3], "long_title": name}
            yield _ICD_TABLES[icd[1]], title
        elif (item := _ITEM_CODE.match(row["code"])) and not _CHART_CODE.match(row["code"]):
            yield "d_items", {"itemid": int(item[1]), "label": name}


def _read_dictionary(path: Path) -> dict[str, pa.Table]:
    if path.is_file() and path.suffix.lower() != ".zip":
        rows = read_table(path, _ITEM_COLUMNS, most_rows=_MOST_ENTRIES)
        items = [{**row.cells, "itemid": row.integer("itemid")} for row in rows]
        labs = [item for item in items if item.get("fluid")]  # "Glucose" alone would pass for blood
        return {
            name: _checked(
                user_file(path), pa.Table.from_pylist(entries, DICTIONARIES[name].schema)
            )
            for name, entries in (("d_items", items), ("d_labitems", labs))
        }
    files = find_tables(path, DICTIONARIES)
    if "d_items" not in files:
        raise InputError(
            f"{path} is no folder with a d_items table. Give --dictionary the folder of MIMIC-IV "
            "or of its open demo (icubench fetch open-demo), or a table with the columns "
            "itemid, label and category."
        )
    read = partial(read_whole, most_rows=_MOST_ENTRIES, most_bytes=64 * MIB)
    return {name: _checked(file, read(file, DICTIONARIES[name])) for name, file in files.items()}


def _checked(file: UserFile, table: pa.Table) -> pa.Table:
    """A name is repeated in a prompt for every event that has it."""
    for column in table.columns:
        if column.type == TEXT and (pc.max(pc.utf8_length(column)).as_py() or 0) > _LONGEST_NAME:
            raise file.too_large(f"{_LONGEST_NAME:,} characters for a name")
    return table
