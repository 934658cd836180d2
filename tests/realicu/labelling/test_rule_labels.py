import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from icubench import api
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_sets import open_label_set
from icubench.realicu.dataset.prediction_files import prediction_file, read_predictions
from icubench.realicu.labelling.rule_labels import label_windows
from icubench.realicu.labelling.trajectories import status_by_outcome
from icubench.realicu.rules.criteria import parse_test, rules
from icubench.realicu.rules.readings import DERIVED
from icubench.realicu.rules.tables import table
from icubench.records.concepts import concepts
from icubench.records.drugs import drugs
from icubench.records.events import Kind
from support.charted_stays import benchmark, event, infusion, measured, stay, vitals

CALM = vitals(0, 24)


def label(events, end_hour=12, **about):
    known = stay(events, **about)
    (found,) = label_windows(known, [known.course.windows[int(end_hour * 2) - 1]])
    return found


def names(items):
    return [item.name for item in items]


def procedure(hour, concept, kind=Kind.PROCEDURE):
    return event(hour, kind, concepts()[concept].items[0].label, concept=concept)


def gcs(hour, eyes, verbal, motor):
    parts = {"gcs_eyes": eyes, "gcs_verbal": verbal, "gcs_motor": motor}
    return [measured(hour, *part) for part in parts.items()]


def test_the_tables_name_only_readings_problems_and_drugs_that_exist():
    known_drugs = {name for drug in drugs() for name in (drug.name, *drug.classes)}
    readings, earlier = {*DERIVED, *concepts()}, set()
    readings |= {f"{how} {drug}" for how in ("given", "infusing") for drug in known_drugs}
    readings |= {f"{how} {name}" for how in ("coded", "principal") for name in table("diagnoses")}
    assert not readings & rules("problems").keys()
    for rule in [*rules("problems").values(), *rules("contraindications").values()]:
        for test in (*rule.all, *rule.any, *rule.unless):
            assert test in earlier or parse_test(test)[0] in readings, rule.key
        assert set(rule.drugs) <= known_drugs, rule.key
        assert rule.criterion or rule.reason
        earlier |= {rule.key} & rules("problems").keys()
    markers = {k: v for domain in table("organ_function").values() for k, v in domain.items()}
    care = table("interventions")
    assert {*markers, *care["settings"], *table("implausible")} <= readings
    for row in (*care["infusions"], *care["doses"]):
        assert set(row["drugs"]) <= known_drugs
        assert {parse_test(test)[0] for test in row.get("when", ())} <= readings
    others = (markers, care["settings"], table("diagnoses"), table("implausible"))
    rows = [*care["infusions"], *care["doses"], *(row for t in others for row in t.values())]
    assert all(row["reason"] for row in rows)


def test_a_calm_patient_is_stable_with_empty_lists():
    calm = label(CALM)
    assert (calm.status, calm.problems, calm.actions, calm.red_flags) == ("stable", (), (), ())


def test_status_is_the_direction_up_to_the_window():
    events = [*vitals(0, 13), *vitals(13, 24, mbp=52)]
    assert label(events, end_hour=12).status == "stable"
    shock = label(events, end_hour=16)
    assert shock.status == "deteriorating"
    assert "Mean BP 80 to 52 mmHg" in shock.status_reason
    assert dict(shock.domains)["hemodynamics"] == "deteriorating"
    assert dict(shock.domains)["neurology"] == "insufficient_data"


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([*CALM, *infusion("Norepinephrine", {0: 0.3, 9: 0.1, 14: 0})], "improving"),
        ([*CALM, *infusion("Norepinephrine", {0: 0.05, 10: 0.4})], "deteriorating"),
        ([*CALM, *infusion("Norepinephrine", {0: 0.5})], "stable"),
        ([*CALM, procedure(0, "intubation"), procedure(11, "extubation")], "improving"),
        ([*CALM, measured(11.5, "mbp", 20)], "stable"),  # one artefact
        ([*CALM, measured(11, "lactate", 9)], "stable"),  # a first result is no change
        ([*CALM, *gcs(7, 4, 5, 6), *gcs(11, 1, 1, 3)], "deteriorating"),
        ([*CALM, *gcs(7, 4, 5, 6), *gcs(11, 1, 1, 3), *infusion("Propofol", {9: 40})], "stable"),
        ([measured(3, "sodium", 140)], None),
    ],
)
def test_status(events, expected):
    assert label(events).status == expected


@pytest.mark.parametrize(("scores", "is_depressed"), [((4, 1, 6), False), ((4, 2, 5), True)])
def test_a_patient_who_is_awake_and_obeys_is_not_comatose_for_want_of_words(scores, is_depressed):
    problems = names(label([*CALM, *gcs(11, *scores)]).problems)
    assert ("Depressed level of consciousness" in problems) == is_depressed


def test_support_withdrawn_from_a_failing_patient_is_no_recovery():
    events = [*vitals(0, 13), *vitals(13, 24, mbp=50), *infusion("Norepinephrine", {0: 1, 12.5: 0})]
    assert label(events, end_hour=16).status == "deteriorating"


def test_support_that_came_with_the_patient_is_no_deterioration():
    events = [*CALM, procedure(0.1, "intubation"), *infusion("Norepinephrine", {0.2: 0.2})]
    assert label(events, end_hour=2).status == "stable"


@given(st.lists(st.integers(40, 110), min_size=12, max_size=12), st.integers(1, 24))
def test_the_outcome_can_only_withdraw_a_status(pressures, index):
    events = [e for hour, mbp in enumerate(pressures) for e in vitals(hour, hour + 1, mbp=mbp)]
    ending = [*vitals(12, 16, mbp=20, spo2=50), event(16, Kind.DEATH, "Death")]
    lived = label(events, index / 2, hours=12)
    died = label([*events, *ending], index / 2, hours=12, died=True, summary="Died.")
    assert died.status in {lived.status, None} - {"improving"}
    assert (died.problems, died.red_flags) == (lived.problems, lived.red_flags)


INFECTED = [event(2, Kind.CULTURE_SENT, "BLOOD CULTURE"), event(3, Kind.BOLUS, "Cefepime", 1)]
PRESSOR = infusion("Norepinephrine", {1: 0.1})
WEIGHT = measured(0, "weight", 100)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([*INFECTED, *PRESSOR, measured(10, "lactate", 3)], ["Septic shock"]),
        ([*PRESSOR, measured(10, "lactate", 3)], ["Shock requiring vasoactive drugs"]),
        ([*INFECTED, measured(9, "platelets", 80)], ["Sepsis"]),
        (INFECTED, []),
        ([event(10, Kind.BOLUS, "Phenylephrine", 0.1)], []),
        (
            [event(10, Kind.BOLUS, "Phenylephrine, mg", 14.5, code="BODY_INPUT")],
            ["Shock requiring vasoactive drugs"],  # how the authors' dataset records an infusion
        ),
        (
            [measured(-20, "creatinine", 1.1), measured(9, "creatinine", 1.4)],
            ["Acute kidney injury"],
        ),
        ([measured(-20, "creatinine", 4.0), measured(9, "creatinine", 4.1)], ["Renal failure"]),
        ([WEIGHT, *(measured(h, "urine", 20) for h in range(15))], ["Acute kidney injury"]),
        ([WEIGHT, measured(1, "urine", 20), measured(11, "urine", 600)], []),
        (
            [measured(1, "hemoglobin", 10), measured(9, "gas_hemoglobin", 7.5)],
            ["Acute blood loss anemia"],
        ),
        ([measured(5, "potassium", 6.2), measured(9, "gas_potassium", 4.4)], []),
        ([measured(-30, "sodium", 160)], []),  # too old to say anything of now
        ([measured(9, "fio2", 50), measured(10, "po2", 70, specimen_type="venous")], []),
        (
            [measured(9, "fio2", 50), measured(10, "po2", 70, specimen_type="arterial")],
            ["Acute hypoxemic respiratory failure"],
        ),
        ([measured(8, "fio2", 80), measured(10, "o2_flow", 2)], []),
    ],
)
def test_problems(events, expected):
    assert names(label([*CALM, *events]).problems) == expected


def test_a_problem_names_its_criterion_and_cites_its_events():
    events = [*CALM, measured(-20, "creatinine", 1), measured(9, "creatinine", 2)]
    (problem,) = label(events).problems
    by_id = {e.id: e for window in stay(events).course.windows for e in window.events}
    assert problem.reason.startswith("KDIGO")
    assert [(by_id[n].concept, by_id[n].value) for n in problem.evidence] == [("creatinine", 2)]


def test_hindsight_knows_a_result_that_was_still_awaited_and_a_problem_about_to_show():
    found = label([*CALM, measured(11, "potassium", 6.4, known=13), measured(13, "glucose", 40)])
    assert names(found.problems) == ["Hyperkalemia", "Hypoglycemia"]
    assert found.problems[1].reason.startswith("Within two hours")
    assert names(found.red_flags) == ["Give potassium", "Give succinylcholine"]


def test_the_papers_hypernatremia_case_forbids_hyperosmolar_therapy_but_not_free_water():
    raised_pressure = [measured(hour, "icp", 30) for hour in range(24)]
    (flag,) = (
        flag
        for flag in label([*CALM, *raised_pressure, measured(9, "sodium", 155)]).red_flags
        if "saline" in flag.name or "fluids" in flag.name
    )
    assert flag.name == "Give hypertonic saline or mannitol"
    assert "Sodium 155 mEq/L" in flag.reason


CARRIED = [
    event(11.6, Kind.BOLUS, "Vancomycin", 1, order_id=7),
    event(11.6, Kind.BOLUS, "NaCl 0.9%", 500, "mL", order_id=7),
]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (infusion("Norepinephrine", {11.6: 0.1, 11.8: 0.2}), ["Start norepinephrine"]),
        (infusion("Norepinephrine", {2: 0.1, 12.2: 0.2}), ["Increase norepinephrine"]),
        (infusion("Propofol", {2: 30, 11.5: 10}), []),
        (infusion("Propofol", {2: 30, 11.7: 0}), ["Stop propofol"]),
        ([*infusion("Propofol", {11.7: 30}, link=2), *infusion("Propofol", {2: 30, 11.7: 0})], []),
        (infusion("Norepinephrine", {12.5: 0.1}), []),  # past the hour
        ([event(9, Kind.BOLUS, "Furosemide (Lasix)", 40, known=11.7)], []),  # charted late
        (CARRIED, ["Start vancomycin"]),
        ([event(11.6, Kind.BOLUS, "LR", 1000, "mL", order_id=8)], ["Give a fluid bolus"]),
        (infusion("Packed Red Blood Cells", {11.6: 300, 13: 0}), ["Transfuse red cells"]),
        ([event(11.6, Kind.BOLUS, "Heparin Sodium (Prophylaxis)", 1)], []),
        ([event(11.6, Kind.PRESCRIPTION, "Furosemide")], []),  # ordered is not given
        ([procedure(11.6, "intubation"), event(11.7, Kind.PROCEDURE, "20 Gauge")], ["Intubate"]),
    ],
)
def test_recorded_care(events, expected):
    assert names(label([*CALM, *events]).actions) == expected


def test_recorded_care_that_a_red_flag_forbids_is_not_recommended():
    given_anyway = [measured(9, "potassium", 5.8), event(11.6, Kind.BOLUS, "KCL (Bolus)", 20)]
    (action,) = label([*CALM, *given_anyway]).actions
    assert (action.name, action.grade) == ("Give potassium", "potentially_harmful")


def test_the_baseline_knows_a_result_only_once_it_has_arrived(tmp_path):
    events = [*vitals(0, 13), *vitals(13, 24, mbp=50), measured(11, "potassium", 6.4, known=13)]
    api.run(benchmark(tmp_path / "bench", [stay(events)]), out=tmp_path / "run", system="rules")
    said = {
        (p.task, p.end_hour): p.answer
        for p in read_predictions(tmp_path / "run" / prediction_file("rules"))
    }
    assert (said["patient_status", 12].status, said["patient_status", 12].problems) == (
        "stable",
        (),
    )
    assert said["patient_status", 16].status == "deteriorating"
    assert names(said["patient_status", 16].problems) == ["Hypotension", "Hyperkalemia"]
    assert "Give calcium gluconate" in names(said["recommendation", 16].actions)
    assert "Give potassium" in names(said["recommendation", 16].red_flags)


def test_the_command_saves_a_rule_derived_set_and_status_by_outcome(cli, tmp_path):
    failing = [*vitals(0, 17), *vitals(17, 20, mbp=45)]
    stays = [stay(failing, 20, died=True), stay(vitals(0, 20), 20, name="2_22")]
    bench = benchmark(tmp_path / "bench", stays)
    printed = cli("realicu", "label", bench, "--by", "rules", "--json").json
    assert (printed["label_set"], printed["windows"]) == (str(bench / "rules"), 20)
    assert printed["maker"]["kind"] == "rules"
    assert any("Simulated" in note for note in printed["notes"])

    opened = open_benchmark(bench)
    points = status_by_outcome(opened, open_label_set(opened, "rules"), parts=2)
    means = {(point.died, point.end): point.status.value for point in points}
    # Of the windows that end at hours 12 to 20, the last sees the fall, and 18 is unlabelled.
    assert means == {(False, 0.5): 0, (False, 1): 0, (True, 0.5): 0, (True, 1): -1 / 4}
    assert [*points[-1].by_stay.values()] == [-1 / 4]


def test_rules_read_the_authors_layout(real_data, tmp_path):
    bench = shutil.copytree(real_data / "realicu-release-sample/dataset", tmp_path / "bench")
    api.realicu_label(bench, by="rules", windows="gold")
    opened = open_benchmark(bench)
    ours, theirs = open_label_set(opened, "rules"), open_label_set(opened, "gold")
    assert ours.windows.keys() == theirs.windows.keys()
    assert any(window.status for window in ours.windows.values())
    said = json.dumps([names(w.problems) + names(w.actions) for w in ours.windows.values()])
    assert "Start norepinephrine" in said


def test_on_the_demo_fatal_stays_end_worse_than_the_others(demo_store, tmp_path):
    api.realicu_build(demo_store, out=tmp_path / "bench", size=24)
    points = api.realicu_label(tmp_path / "bench", by="rules").data["status_by_outcome"]
    last_fifth = {point["died"]: point["value"] for point in points if point["end"] == 1}
    assert last_fifth[True] < min(0, last_fifth[False])
