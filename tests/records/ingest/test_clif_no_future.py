"""No hidden or later value of a CLIF table changes a request.

Two worlds share each patient's past and differ in everything else.
"""

from random import Random

import pytest

from icubench import api
from icubench.records.first_day import first_day_features
from icubench.records.first_day.describe import describe_features
from support.clif_tables import ClifTables
from support.systems import run_systems

NOW = 24  # the end of SUP-MIMIC's first day, so both benchmarks can share the worlds
PATIENTS = 3
SYSTEMS = ["local", "bedside"]
SOON = 1 / 60


def chart(clif, hour, draw):
    """One row or more in each table of events that has a single time."""
    for category, bounds in {
        "heart_rate": (50, 150),
        "map": (45, 99),
        "weight_kg": (50, 99),
    }.items():
        clif.vital(category, hour(), draw.randint(*bounds))
    clif.score("gcs_motor", hour(), draw.randint(1, 6)).score(
        "gcs_total", hour(), draw.randint(3, 15)
    )
    device = draw.choice(["IMV", "NIPPV", "Room Air"])
    settings = {"fio2_set": draw.uniform(0.3, 1), "tracheostomy": draw.random() < 0.5}
    clif.add("respiratory_support", recorded_dttm=hour(), device_category=device, **settings)
    for drug in ("norepinephrine", "propofol"):
        action = draw.choice(["start", "dose_change", "verify", "stop"])
        clif.drug(drug, hour(), action, draw.choice([None, 0.1, 0.2]), order=draw.choice("AB"))
    clif.drug(draw.choice(["cefepime", "midazolam"]), hour(), "given", draw.randint(1, 9), "mg")
    volume = draw.randint(0, 400)
    clif.add("output", recorded_dttm=hour(), output_category="urine", output_volume=volume)
    clif.add("input", recorded_dttm=hour(), input_category="oral", input_volume=volume)
    crrt = {"crrt_mode_category": draw.choice(["cvvh", "scuf"]), "ultrafiltration_out": volume}
    clif.add("crrt_therapy", recorded_dttm=hour(), **crrt)
    clif.add("ecmo_mcs", recorded_dttm=hour(), mcs_group="ecmo", flow=draw.randint(1, 6))
    clif.add(
        "position", recorded_dttm=hour(), position_category=draw.choice(["prone", "not_prone"])
    )
    clif.add("code_status", start_dttm=hour(), code_status_category=draw.choice(["Full", "DNR"]))


def add_patient(clif, number, future_seed, reported_early):
    past, future = Random(number), Random(f"{number} {future_seed}")

    def earlier():
        return past.randrange(-3 * 4, NOW * 4) / 4

    def later():
        return NOW + SOON + future.randrange(8) / 4

    leave, dies = NOW + future.choice([2.5, 3, 4.5]), future_seed % 2 == number % 2
    end = leave + future.choice([-4, 0, 30])  # a discharge can be dated before the ICU exit
    clif.admit(f"P{number}", str(number), end=end, outcome="Expired" if dies else "Home")
    clif.add("patient", sex_category="Male", death_dttm=leave if dies else future.randint(99, 999))
    moved = later()
    clif.move(-3, 0, "ed").move(0, moved, location_type="medical_icu")
    clif.move(moved, leave, location_type=future.choice(["burn_icu", "neuro_icu"]))
    clif.move(leave, leave + 9, future.choice(["ward", "hospice"]))
    clif.add("code_status", start_dttm=later(), code_status_category=future.choice(["AND", "DNR"]))
    code = {"diagnosis_code": future.choice(["A419", "I214", "J9601"]), "poa_present": 1}
    clif.add("hospital_diagnosis", **code, diagnosis_code_format="ICD10CM")
    billed = {"procedure_code": str(future.random()), "procedure_code_format": "ICD9"}
    clif.add("patient_procedures", **billed, procedure_billed_dttm=earlier())
    for _ in range(6):
        chart(clif, earlier, past)
        chart(clif, later, future)
        drawn = earlier()
        clif.lab("lactate", drawn, past.randint(1, 9), reported=drawn + SOON)
        reported, value = later(), future.uniform(3, 7)
        clif.lab("potassium", drawn, value, reported=drawn + SOON if reported_early else reported)
        specimen = {"collect_dttm": earlier(), "result_dttm": later(), "fluid_category": "blood"}
        grown = {"organism_category": future.choice(["no_growth", "escherichia_coli"])}
        clif.add("microbiology_culture", **specimen, **grown)
        clif.add("microbiology_nonculture", **specimen, **grown, result_category="detected")
    clif.admit(f"P{number}", f"later {number}", start=900, end=990 + future_seed)


def asked(folder, future_seed, *, reported_early=False, **choices):
    """RealICU's requests, and SUP-MIMIC's texts."""
    clif = ClifTables()
    for number in range(1, PATIENTS + 1):
        add_patient(clif, number, future_seed, reported_early)
    store = clif.ingest(folder)
    api.realicu_build(store.folder, out=folder / "bench", stays=[s.stay_id for s in store.stays])
    ran = run_systems(folder / "bench", folder / "run", SYSTEMS, **choices)
    texts = [describe_features(day) for day in first_day_features(store).to_pylist()]
    return {request.text for request in ran.requests}, texts


@pytest.fixture(scope="module")
def first_world(tmp_path_factory):
    return asked(tmp_path_factory.mktemp("clif"), 1, until=NOW)


def test_hidden_and_later_values_change_no_request(first_world, tmp_path):
    requests, texts = first_world
    all_requests, other_texts = asked(tmp_path, 2)
    assert len(requests) > PATIENTS * NOW
    assert requests <= all_requests
    assert len(texts) == PATIENTS
    assert texts == other_texts


def test_the_check_fails_when_results_are_reported_at_the_draw(first_world, tmp_path):
    requests, texts = first_world
    all_requests, other_texts = asked(tmp_path, 1, reported_early=True)
    assert requests - all_requests
    assert all(text != other for text, other in zip(texts, other_texts, strict=True))
