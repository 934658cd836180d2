"""A seeded cohort of invented ICU patients, written as raw MIMIC-IV tables."""

from dataclasses import replace
from pathlib import Path
from random import Random

from icubench.core.errors import InputError
from icubench.core.files import file_digest
from icubench.core.manifest import Access, Manifest, Plan
from icubench.core.stage import build_stage
from icubench.records.simulation import administration, bedside, laboratory, modules, orders
from icubench.records.simulation.course import run_course
from icubench.records.simulation.knowledge import knowledge_fingerprint
from icubench.records.simulation.patients import draw_patient
from icubench.records.simulation.tables import Sheet, open_tables


def simulate(out: Path, *, patients: int, seed: int) -> Manifest:
    """Write `patients` records to `out`. A larger cohort of one seed begins with the smaller."""
    if patients < 1:
        raise InputError(f"Cannot simulate {patients} patients. Ask for at least one.")
    plan = Plan(
        kind="source",
        access=Access.SIMULATED,
        input_fingerprint=knowledge_fingerprint(),
        settings={"patients": patients},
        seed=seed,
    )
    return build_stage(out, plan, lambda folder: _write_cohort(folder, patients, seed))


def _write_cohort(folder: Path, patients: int, seed: int) -> dict[str, object]:
    with open_tables(folder) as tables:
        administration.write_dictionaries(tables)
        for number in range(patients):
            random = Random(f"{seed}/{number}")
            patient = draw_patient(number, random)
            administration.write_patient(tables, patient, random)
            for stay in patient.stays:
                sheet = Sheet(tables, patient, stay, run_course(patient, stay, random), random)
                administration.write_admission(sheet)
                bedside.write_observations(sheet)
                laboratory.write_tests(sheet)
                orders.write_treatments(sheet)
                modules.write_modules(replace(sheet, random=Random(f"{seed}/{stay.stay_id}")))
    # Ingest calls data simulated only while every table still has its checksum.
    written = sorted(folder.glob("*/*"))
    return {"tables": {path.relative_to(folder).as_posix(): file_digest(path) for path in written}}
