"""Who may see a download of eICU. It is restricted unless its content is the open demo's."""

from collections.abc import Mapping

import pyarrow as pa

from icubench.core.manifest import Access
from icubench.core.tables.layout import TEXT, Layout
from icubench.core.user_files import UserFile
from icubench.records.ingest.eicu.tables import LAYOUTS
from icubench.records.ingest.signatures import signature

_OPEN_DEMO = {
    "patient": "70082669fb26c735",
    "admissiondx": "a07bb586aba36820",
    "pasthistory": "5bc0793241d6a1af",
    "allergy": "e557b04fa84d6f77",
    "admissiondrug": "c700aba68902fc84",
    "careplangeneral": "ea9780550ad13769",
    "note": "a9309bc278662f2a",
    "physicalexam": "ff3d977d6f6c6fce",
    "diagnosis": "9dd4b271dc56c871",
    "treatment": "924bdbb2f93662d2",
    "microlab": "037eadf30faeeb46",
    "medication": "27d51aba4eacc893",
    "infusiondrug": "7c717b8123f6670c",
    "intakeoutput": "69b9ef146a4336e6",
    "lab": "465753a53cd473ca",
    "respiratorycharting": "d475d5af1ef0db73",
    "nursecharting": "c83e64271ba20fcb",
    "vitalaperiodic": "f4a984a774d44787",
    "vitalperiodic": "6510cdf305bc8290",
}
"""The `signature` of each table of the eICU Collaborative Research Database Demo 2.0."""


def access_of(files: Mapping[str, UserFile]) -> Access:
    """The short table `patient` comes first, so no long table of another release is read here."""
    is_demo = all(
        signature(files[name], _measured(layout)) == _OPEN_DEMO[name]
        for name, layout in LAYOUTS.items()
        if name in files
    )
    return Access.OPEN if is_demo else Access.RESTRICTED


def _measured(layout: Layout) -> dict[str, pa.DataType]:
    """The ids, offsets and numbers that every copy of a table has."""
    return {name: layout.columns[name] for name in layout.required if layout.columns[name] != TEXT}
