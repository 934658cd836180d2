"""Who may see a download. It is restricted unless its content proves otherwise."""

from collections.abc import Mapping

import pyarrow as pa

from icubench.core.errors import InputError
from icubench.core.files import file_digest
from icubench.core.manifest import Access, find_manifest
from icubench.core.tables.layout import TIME, Layout
from icubench.core.user_files import UserFile
from icubench.records.ingest.mimic.tables import RECORDS
from icubench.records.ingest.signatures import signature

_LARGEST_DEMO_FILE = 200_000_000  # its chartevents is a third of this as plain CSV
_OPEN_DEMO = {
    "patients": "7fd0ec0a8a374c70",
    "admissions": "b3321af8b9b1865e",
    "icustays": "8ed5973da36964e1",
    "transfers": "2602015b82b36259",
    "services": "48e5d54a2c955d49",
    "omr": "a632db5163c37cca",
    "diagnoses_icd": "33fefc3533582677",
    "procedures_icd": "6e26f2cf397d0f2d",
    "microbiologyevents": "bd35ebc686a33682",
    "prescriptions": "84b84a2e38fcbdd7",
    "pharmacy": "2ceaaaa9464317ed",
    "emar": "18bef9faafa34521",
    "emar_detail": "65a00856816433e0",
    "procedureevents": "47dcf3e1e2a50924",
    "inputevents": "4f7fdc969ab708a2",
    "outputevents": "d92ff7f4f528fa77",
    "labevents": "fa0e1b1ff815b64e",
    "chartevents": "00e7f0bd5e4d77ae",
}
"""The `signature` of each table of the MIMIC-IV Clinical Database Demo 2.2."""


def access_of(files: Mapping[str, UserFile]) -> Access:
    if all(map(is_simulated, files.values())):
        return Access.SIMULATED
    records = {name: files[name] for name in RECORDS if name in files}
    return Access.OPEN if are_open(records, RECORDS, _OPEN_DEMO) else Access.RESTRICTED


def are_open(
    files: Mapping[str, UserFile], layouts: Mapping[str, Layout], demo: Mapping[str, str]
) -> bool:
    """Whether each table has the `signature` that `demo` gives for it."""
    may_be = all(name in demo and file.size <= _LARGEST_DEMO_FILE for name, file in files.items())
    return may_be and all(
        signature(file, _identifying(layouts[name])) == demo[name] for name, file in files.items()
    )


def is_simulated(file: UserFile) -> bool:
    """Whether the generator wrote this very file, as its manifest one folder up attests."""
    try:
        manifest = find_manifest(file.path.parent.parent)
    except InputError:  # some other program's manifest.json
        return False
    if manifest is None or manifest.kind != "source" or manifest.access is not Access.SIMULATED:
        return False
    written = manifest.details.get("tables", {}).get(f"{file.path.parent.name}/{file.path.name}")
    return written is not None and written == file_digest(file.path)


def _identifying(layout: Layout) -> dict[str, pa.DataType]:
    """The columns that say whose rows a table holds, of what and when."""
    first_time = next((name for name, kind in layout.columns.items() if kind == TIME), None)
    wanted = ("subject_id", "itemid", first_time)
    return {name: kind for name, kind in layout.columns.items() if name in wanted}
