"""MIMIC-IV's companion modules: ED, Note, ECG, ECHO and CXR. `sql/` has a query for each table."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from icubench.core.files import digest
from icubench.core.manifest import Access
from icubench.core.tables.layout import layout_of
from icubench.core.user_files import UserFile
from icubench.records.ingest.files import find_tables, fingerprint
from icubench.records.ingest.lookups import concept_lookup, query_over
from icubench.records.ingest.mimic.access import are_open, is_simulated
from icubench.records.ingest.source import Source, file_feed, read_sql

_VITALS = "temperature heartrate resprate o2sat sbp dbp"
_NOTE = layout_of("subject_id hadm_id", times="charttime storetime", texts="note_type text")
_ED_DRUG = layout_of("subject_id stay_id", times="charttime", texts="name")
_CHEXPERT_LABELS = """
    atelectasis? cardiomegaly? consolidation? edema? enlarged_cardiomediastinum? fracture?
    lung_lesion? lung_opacity? no_finding? pleural_effusion? pleural_other? pneumonia?
    pneumothorax support_devices?"""

MODULES = {
    "MIMIC-IV-ED": {
        "edstays": layout_of("subject_id hadm_id stay_id", times="intime"),
        "triage": layout_of(
            "subject_id stay_id", numbers=f"{_VITALS} acuity", texts="pain chiefcomplaint"
        ),
        "vitalsign": layout_of(
            "subject_id stay_id", times="charttime", numbers=_VITALS, texts="rhythm pain"
        ),
        "medrecon": _ED_DRUG,
        "pyxis": _ED_DRUG,
    },
    "MIMIC-IV-Note": {"discharge": _NOTE, "radiology": _NOTE},
    "MIMIC-IV-ECG": {
        "machine_measurements": layout_of(
            "subject_id study_id",
            times="ecg_time",
            numbers="rr_interval qrs_onset qrs_end t_end",
            texts=" ".join(f"report_{line}?" for line in range(18)),
        )
    },
    "MIMIC-IV-ECHO": {
        "echo_study_list": layout_of("subject_id study_id", times="study_datetime"),
        "structured_measurement": layout_of(
            "subject_id",
            times="measurement_datetime",
            texts="measurement measurement_description? result unit?",
        ),
    },
    "MIMIC-CXR": {
        "mimic_cxr_2_0_0_metadata": layout_of("subject_id study_id studydate", numbers="studytime"),
        "mimic_cxr_2_0_0_chexpert": layout_of("subject_id study_id", numbers=_CHEXPERT_LABELS),
    },
}
_LAYOUTS = {name: columns for tables in MODULES.values() for name, columns in tables.items()}
_ECG_CLOCKS = (
    "ECG times come from each machine's own clock, which MIMIC-IV-ECG says can be far off. "
    "An ECG counts as known 2 hours after its time, which is an assumption."
)
_OPEN_ED_DEMO = {
    "edstays": "b1c708aedcd77b75",
    "triage": "891d71a10e4f9388",
    "vitalsign": "7346001fea1517ca",
    "medrecon": "6161db268a586620",
    "pyxis": "399693f392397be7",
}
"""The `signature` of each table of the MIMIC-IV-ED Demo 2.2."""


def with_modules(source: Source, path: Path) -> Source:
    """`source`, with the tables of any companion module that lies under `path`."""
    files = find_tables(path, _LAYOUTS)
    lacking = [module for module, tables in MODULES.items() if not files.keys() & tables.keys()]
    notes = [f"Optional modules not found: {', '.join(lacking)}."] if lacking else []
    if not files:
        return replace(source, notes=[*source.notes, *notes])
    if "machine_measurements" in files:
        notes.append(_ECG_CLOCKS)
    feeds = [file_feed(name, file, _LAYOUTS[name], _query(name)) for name, file in files.items()]
    absent = {name: _LAYOUTS[name].schema.empty_table() for name in _LAYOUTS if name not in files}
    return replace(
        source,
        access=_access_with(source.access, files),
        fingerprint=digest([source.fingerprint, fingerprint(files)]),
        feeds=[*source.feeds, *feeds],
        lookups={**source.lookups, **absent, "concepts": concept_lookup()},
        notes=[*source.notes, *notes],
    )


def _access_with(access: Access, files: Mapping[str, UserFile]) -> Access:
    """Modules keep the class of the tables beside them only if they prove to be of that class."""
    if access is Access.SIMULATED and all(map(is_simulated, files.values())):
        return access
    if access is Access.OPEN and are_open(files, _LAYOUTS, _OPEN_ED_DEMO):
        return access
    return Access.RESTRICTED


def _query(table: str) -> str | None:
    match table:
        case "edstays":  # only dates the others; the visit itself is among the transfers
            return None
        case "triage" | "vitalsign":
            return query_over(_sql("ed_observations"), taken=_sql(table))
        case "mimic_cxr_2_0_0_metadata" | "mimic_cxr_2_0_0_chexpert":
            return query_over(_sql(f"cxr_{table.rpartition('_')[2]}"), films=_sql("cxr_films"))
        case _:
            return _sql(table)


def _sql(name: str) -> str:
    return read_sql(__package__, f"sql/{name}")
