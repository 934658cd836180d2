"""Cases in which a simple rule and an intensivist would part ways. All patients are invented."""

import pytest

from icubench import api
from icubench.realicu.dataset.prediction_files import prediction_file, read_predictions
from icubench.realicu.labelling import rule_labels
from icubench.realicu.matching.choice import load_matcher
from icubench.realicu.matching.interface import Pair
from icubench.records.events import Kind, Relevance
from support.charted_stays import benchmark, event, infusion, measured, stay, vitals

CALM = vitals(0, 24)
PRESSOR = infusion("Norepinephrine", {0: 0.1})
LACTATE = measured(10, "lactate", 3)


def label(events, end_hour=12, **about):
    known = stay(events, **about)
    (found,) = rule_labels.label_windows(known, [known.course.windows[int(end_hour * 2) - 1]])
    return found


def names(items):
    return [item.name for item in items]


def code(icd, rank=1, version=10):
    return event(200, Kind.DIAGNOSIS, "Coded", rank, code=f"DIAGNOSIS//ICD//{version}//{icd}")


def device(hour, text, **settings):
    charted = [measured(hour, *setting) for setting in settings.items()]
    return [measured(hour, "o2_device", text=text), *charted]


def tube(hour, **settings):
    return device(hour, "Endotracheal tube", **settings)


def doses(name, *hours):
    return [event(hour, Kind.BOLUS, name, 1, "dose") for hour in hours]


def series(concept, by_hour):
    return [measured(hour, concept, value) for hour, value in by_hour.items()]


@pytest.mark.parametrize("end_hour", [21, 22, 23, 24])
def test_pumps_that_stop_before_death_are_no_improvement_and_no_decision(end_hour):
    events = [*CALM, *infusion("Norepinephrine", {0: 0.5, 20.6: 0})]
    assert label(events, end_hour).status == "improving"
    assert label(events, end_hour, died=True).status is None
    comfort = event(24, Kind.CHART, "Comfort measures", relevance=Relevance.END_OF_LIFE)
    assert label([*events, comfort], end_hour).status is None
    assert label([*CALM, *infusion("Norepinephrine", {0: 0.5, 23.7: 0})], 24).actions == ()


def test_a_later_recovery_does_not_turn_a_fall_into_an_improvement():
    events = [*vitals(0, 10, mbp=68), *vitals(10, 13, mbp=48), *vitals(13, 24, mbp=85)]
    assert label(events).status == "deteriorating"
    assert label(events, end_hour=16).status == "improving"


def test_a_gain_that_does_not_last_is_left_unlabelled():
    events = [*vitals(0, 10, mbp=45), *vitals(10, 12), *vitals(12, 24, mbp=50)]
    assert label(events).status is None
    weaned = infusion("Norepinephrine", {0: 0.4, 10: 0.05})
    assert label([*vitals(0, 12), *vitals(12, 24, mbp=61), *weaned]).status is None


def test_a_swing_of_the_pressure_is_a_recovery_only_if_something_bears_it_out():
    events = [*vitals(0, 10, mbp=57), *vitals(10, 24, mbp=68)]
    assert label([*vitals(0, 10, mbp=57), *vitals(10, 24)]).status == "improving"
    assert label(events).status is None
    assert label([*events, *series("lactate", {7: 3.5, 11: 2})]).status == "improving"


def test_nobody_is_improving_at_a_gravely_low_pressure():
    events = [*vitals(0, 24, mbp=50), *infusion("Norepinephrine", {0: 0.5, 9: 0.1})]
    assert label(events).status is None


def test_a_climbing_vasopressor_outweighs_weaned_oxygen_even_in_the_second_hour():
    rising = infusion("Norepinephrine", {0: 0.2, 1.3: 0.4, 1.8: 0.57})
    events = [*CALM, *rising, *tube(0.1, fio2=100), *tube(1.5, fio2=50), measured(0, "ph", 7.19)]
    assert label(events, end_hour=2).status == "deteriorating"


@pytest.mark.parametrize(
    "samples",
    [
        series("lactate", {2: 8.9, 11: 0.9, 20: 9.2}),
        series("lactate", {7: 4.8, 11: 1.8, 15: 5}),
        series("lactate", {7: 1.0, 11: 9, 14: 1.1}),
        series("potassium", {7: 4.2, 11.5: 7.4, 13: 4.1}),
        series("creatinine", {1: 0.8, 11: 4.5, 20: 0.8}),
    ],
)
def test_one_implausible_sample_decides_nothing(samples):
    found, without = label([*CALM, *samples]), label([*CALM, samples[0], samples[2]])
    assert (found.status, names(found.problems)) == ("stable", names(without.problems))


def test_a_fall_in_lactate_that_holds_is_an_improvement():
    assert label([*CALM, *series("lactate", {2: 8.9, 11: 0.9, 20: 1.1})]).status == "improving"


@pytest.mark.parametrize("end_hour", [4, 6])
@pytest.mark.parametrize("sign", [[event(2.9, Kind.PROCEDURE, "OR Received")], []])
def test_arriving_ventilated_from_theatre_is_no_decline(sign, end_hour):
    events = [*CALM, *sign, *tube(3, fio2=100, peep=5), *infusion("Norepinephrine", {3: 0.06})]
    assert label(events, end_hour).status in ("stable", None)


def test_a_return_from_theatre_is_no_decline_but_an_intubation_is():
    events = [*CALM, *device(1, "None"), *tube(10, fio2=50)]
    assert label(events).status == "deteriorating"
    back = label([*events, event(10, Kind.PROCEDURE, "OR Received")])
    assert (back.status, names(back.problems)) == (
        "stable",
        ["Postoperative mechanical ventilation"],
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [({"fio2": 100, "o2_flow": 15}, {"o2_flow": 15}), ({"o2_flow": 15}, {"fio2": 100})],
)
def test_an_unchanged_mask_is_no_change_however_it_is_charted(before, after):
    events = [*CALM, *device(7, "Non-rebreather", **before), *device(11, "Non-rebreather", **after)]
    found = label(events)
    assert (found.status, dict(found.domains)["respiratory"]) == ("stable", "stable")


@pytest.mark.parametrize(
    ("drug", "unit"),
    [
        *(("Norepinephrine", unit) for unit in ("mL/hour", "mg/h", "mcg/min", "gamma", None)),
        *(("Angiotensin II", "ng/kg/min"), ("Metaraminol", "mg/hour"), ("Vasopressin", "mU/min")),
        *(("Dobutamine", "mcg/kg/min"), ("Milrinone", "mL/hour")),
    ],
)
def test_a_dose_that_cannot_be_converted_has_a_direction_within_its_unit(drug, unit):
    for later, status in ((18, "deteriorating"), (7, "stable"), (2, "improving")):
        found = label([*CALM, *infusion(drug, {0: 6, 10: later}, unit)])
        assert found.status == status
        assert status == "stable" or f"{drug.lower()} 6 to {later}" in found.status_reason


def test_a_drug_without_a_common_dose_neither_hides_another_nor_is_hidden():
    steady, rising = ({0: 0.1}, {0: 4}), ({0: 0.1, 10: 0.3}, {0: 4, 10: 12})
    for dosed, undosed in ((rising[0], steady[1]), (steady[0], rising[1]), (steady[0], {10: 4})):
        pumps = [*infusion("Norepinephrine", dosed), *infusion("Vasopressin", undosed, "mL/h", 2)]
        assert label([*CALM, *pumps]).status == "deteriorating"


def charted_rate(hour, step, rate=None):
    kind = Kind.INFUSION_END if step == "LAPSE" else Kind.INFUSION_START
    return event(hour, kind, "Norepinephrine", rate, "mcg/kg/min", code=f"CHARTED_RATE//{step}//N")


def in_millilitres(name, rates, link=1):
    return infusion(name, rates, "mL/hour", link)


@pytest.mark.parametrize(
    "pumps",
    [
        [event(0, Kind.INFUSION_START, "Norepinephrine")],
        [
            *infusion("Norepinephrine", {0: 0.1, 10: 0}),
            *in_millilitres("Norepinephrine", {10: 5}, 2),
        ],
        [
            *in_millilitres("Norepinephrine 4 mg/250 mL", {0: 20, 10: 0}),
            *in_millilitres("Norepinephrine 16 mg/250 mL", {10: 5}, 2),
        ],
        [*infusion("Norepinephrine", {0: 0.1, 10: 0}), *in_millilitres("Metaraminol", {10: 5}, 2)],
        [charted_rate(0, "START", 0.1), charted_rate(10, "LAPSE")],
        [charted_rate(0, "START", 0.1), charted_rate(6, "LAPSE"), charted_rate(10, "START", 0.1)],
    ],
    ids=["no rate", "other unit", "other strength", "other drug", "lapsed", "charted again"],
)
def test_support_that_may_have_gone_either_way_leaves_no_status_but_a_decline(pumps):
    assert label([*CALM, *pumps]).status is None
    assert label([*vitals(0, 10, mbp=50), *vitals(10, 24), *pumps]).status is None
    assert label([*vitals(0, 10), *vitals(10, 24, mbp=50), *pumps]).status == "deteriorating"


def test_a_vasopressor_in_an_unknown_unit_is_shock_without_a_dose():
    found = label([*CALM, *infusion("Norepinephrine", {10: 12}, unit="mL/hour")])
    assert (found.status, names(found.problems)) == (
        "deteriorating",
        ["Shock requiring vasoactive drugs"],
    )
    assert "Give beta blockers" in names(found.red_flags)
    reasons = [found.status_reason, *(f.reason for f in (*found.problems, *found.red_flags))]
    assert "mcg/kg/min" not in " ".join(reasons)


@pytest.mark.parametrize(
    ("creatinine", "codes", "expected"),
    [
        ({-3: 6.2, 9: 5.1}, [], ["Renal failure"]),
        ({9: 5.1}, [code("N179", 4)], ["Acute kidney injury"]),
        ({-20: 4, 9: 5.1}, [code("5856", 2, version=9)], ["Renal failure"]),
        ({-20: 0.2, 9: 0.3}, [], []),
        ({-20: 0.4, 9: 0.6}, [], []),
        ({-20: 0.4, 9: 0.9}, [], ["Acute kidney injury"]),
    ],
)
def test_the_kidneys_and_their_red_flags(creatinine, codes, expected):
    found = label([*CALM, *series("creatinine", creatinine), *codes])
    assert names(found.problems) == expected
    assert ("Give NSAIDs" in names(found.red_flags)) == bool(expected)


CULTURE = event(2, Kind.CULTURE_SENT, "BLOOD CULTURE")
SHOCK, SEPTIC = ["Shock requiring vasoactive drugs"], ["Septic shock"]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([*doses("Vancomycin", 11), event(1, Kind.PROCEDURE, "OR Received")], SHOCK),
        ([*doses("Vancomycin", 11), *doses("Cefazolin", 4)], SHOCK),
        ([*doses("Cefepime", 3, 11, 40, 70), code("I2510")], SHOCK),
        (doses("Cefepime", 3, 11), SHOCK),  # given up after a day
        (doses("Cefepime", 3, 11, 40, 70), SEPTIC),
        ([*doses("Cefepime", 3, 11, 40, 70), code("I2510"), code("A419", 2)], SEPTIC),
    ],
)
def test_prophylaxis_and_a_suspicion_that_was_dropped_are_no_sepsis(events, expected):
    assert names(label([*CALM, *PRESSOR, LACTATE, CULTURE, *events], hours=96).problems) == expected


HEPARIN = infusion("Heparin Sodium", {5: 900}, unit="units/hour")


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([code("430", version=9)], ["Subarachnoid hemorrhage"]),
        ([code("I63.411")], ["Acute ischemic stroke"]),
        ([code("I6529")], []),
        ([code("I2699")], ["Pulmonary embolism"]),
        ([code("I2699", 5)], []),  # nothing shows that it has happened yet
        ([code("I2699", 5), *HEPARIN], ["Pulmonary embolism"]),
        (HEPARIN, []),
        ([code("I5023", 3), *doses("Furosemide", 6)], ["Acute decompensated heart failure"]),
        ([code("I5022", 3), *doses("Furosemide", 6)], []),  # chronic
        ([code("I214"), event(-1, Kind.ADMISSION, "URGENT")], ["Acute myocardial infarction"]),
        ([code("I214"), event(-200, Kind.ADMISSION, "URGENT")], []),
    ],
)
def test_a_coded_diagnosis_is_a_problem_once_the_record_shows_it(events, expected):
    assert names(label([*CALM, *events]).problems) == expected


def test_a_brain_bleed_forbids_anticoagulants_and_the_baseline_is_not_told(tmp_path):
    events = [*CALM, code("I609")]
    assert "Give anticoagulants" in names(label(events).red_flags)
    assert "Give anticoagulants" in names(label([*CALM, code("S065X0A", 6)]).red_flags)
    api.run(benchmark(tmp_path / "bench", [stay(events)]), out=tmp_path / "run", system="rules")
    said = [p.answer for p in read_predictions(tmp_path / "run" / prediction_file("rules"))]
    assert len(said) == 24
    assert not any(getattr(a, "problems", ()) or getattr(a, "red_flags", ()) for a in said)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (infusion("Phenylephrine", {2: 0.3}), ["Hypotension"]),
        ([*infusion("Phenylephrine", {2: 0.3}), LACTATE], SHOCK),
        ([*PRESSOR, code("R570", 2)], ["Cardiogenic shock"]),
        ([event(5, Kind.PROCEDURE, "IABP line"), code("R570", 2)], ["Cardiogenic shock"]),
        (
            [measured(0, "weight", 100), measured(9, "creatinine", 0.6)]
            + [measured(hour, "urine", 20) for hour in range(15)],
            ["Oliguria"],
        ),
    ],
)
def test_a_problem_is_named_no_graver_than_it_is(events, expected):
    assert names(label([*CALM, *events]).problems) == expected


def test_a_slide_that_has_just_begun_is_not_called_stable():
    events = [*vitals(0, 10), *vitals(10, 24, mbp=61), *infusion("Norepinephrine", {12.1: 0.05})]
    assert label(events).status is None


def test_a_hypertensive_crisis_and_a_runaway_sodium_are_declines():
    assert label([*vitals(0, 10), *vitals(10, 24, sbp=200)]).status == "deteriorating"
    assert label([*CALM, *series("sodium", {6: 163, 11: 168})]).status == "deteriorating"


def gcs(hour, eyes, motor, verbal=None):
    speech = measured(hour, "gcs_verbal", verbal, text=None if verbal else "No Response-ETT")
    return [measured(hour, "gcs_eyes", eyes), measured(hour, "gcs_motor", motor), speech]


def urine(*hourly):
    volumes = (measured(hour + 0.5, "urine", volume) for hour, volume in enumerate(hourly))
    return [measured(0, "weight", 80), *volumes]


def off_scale(hour, concept, text):
    return measured(hour, concept, text=text)


def test_a_fall_in_consciousness_shows_though_a_tube_now_hides_the_speech():
    events = [*CALM, *gcs(7, 4, 6, 4), *gcs(11, 2, 4)]
    assert label(events).status == "deteriorating"
    assert label([*events, *tube(7, fio2=100), *tube(9, fio2=40)]).status is None


def test_a_catheter_that_runs_dry_is_a_decline_before_six_hours_have_passed():
    assert label([*CALM, *urine(*[120] * 9, *[2] * 6)]).status == "deteriorating"
    assert label([*CALM, *urine(*[120] * 9, *[45] * 6)]).status == "stable"


def test_a_few_small_voids_are_no_oliguria():
    voids = [measured(0, "weight", 90), *series("urine", {1: 100, 5.5: 100, 11: 120})]
    assert label([*CALM, *voids]).problems == ()
    assert names(label([*CALM, *urine(*[20] * 15)]).problems) == ["Acute kidney injury"]


def test_weaned_oxygen_does_not_make_a_gathering_shock_stable():
    weaned = [*tube(0.1, fio2=70), *tube(9, fio2=50)]
    strained = [*vitals(0, 9), *vitals(9, 24, heart_rate=118, sbp=88), *weaned]
    assert label(strained).status == "stable"
    failing = [*series("potassium", {7: 5.2, 13.2: 6.4}), *series("creatinine", {7: 1.2, 13.2: 2})]
    assert label([*strained, *failing]).status is None


def test_the_hours_after_a_collapse_are_neither_stable_nor_improving():
    collapse = [*CALM, *tube(0.1, fio2=40, peep=5), *tube(7, fio2=100, peep=14)]
    assert label(collapse).status is None
    assert label([*collapse, *tube(10, fio2=70, peep=14)]).status is None
    assert label(collapse, end_hour=16).status == "stable"


def test_a_vasopressor_that_is_back_within_three_hours_was_not_weaned():
    weaned = [*CALM, *infusion("Norepinephrine", {0: 0.2, 10: 0})]
    assert label(weaned).status == "improving"
    assert label([*weaned, *infusion("Norepinephrine", {14.2: 0.2}, link=2)]).status is None


@pytest.mark.parametrize("rates", [{0: 0.1, 1.2: 0.35}, {-0.5: 0.2, 0.6: 0.4, 0.9: 0.6}])
def test_a_vasopressor_that_climbs_while_the_patient_settles_is_a_decline(rates):
    assert label([*CALM, *infusion("Epinephrine", rates)], end_hour=2).status == "deteriorating"


def test_a_last_pressure_that_the_next_bears_out_is_not_called_stable():
    assert label([*vitals(0, 11), *vitals(11, 24, mbp=50)]).status is None
    assert label([*vitals(0, 11), *vitals(11, 12, mbp=50), *vitals(12, 24)]).status == "stable"


@pytest.mark.parametrize(
    "crisis",
    [
        series("glucose", {5: 110, 11.5: 32}),
        series("sodium", {5: 138, 11: 121}),
        [event(11.6, Kind.PROCEDURE, "Cardiac Arrest")],
        [measured(h, "heart_rhythm", text=said) for h, said in [(7, "SR"), (11.7, "VT (Vent.)")]],
    ],
)
def test_a_crisis_that_the_vital_signs_miss_is_a_decline(crisis):
    assert label([*CALM, *crisis]).status == "deteriorating"


@pytest.mark.parametrize(("rank", "count"), [(1, 1), (2, 0)])
@pytest.mark.parametrize("icd", ["I509", "I110"])
def test_heart_failure_that_caused_the_admission_is_acute_however_it_is_coded(icd, rank, count):
    found = label([*CALM, code(icd, rank)])
    assert names(found.problems).count("Acute decompensated heart failure") == count


def test_bleeding_at_a_steady_pressure_is_a_decline_and_a_transfusion_hides_none():
    transfused = series("hemoglobin", {6: 5.5, 11: 8})
    assert label([*vitals(0, 10), *vitals(10, 24, mbp=55), *transfused]).status == "deteriorating"
    assert label([*CALM, *series("hemoglobin", {6: 10, 11: 6.2})]).status == "deteriorating"


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([measured(2, "platelets", 60), off_scale(9, "platelets", "<5")], ["Thrombocytopenia"]),
        ([off_scale(9, "gas_glucose", "GREATER THAN 500")], ["Hyperglycemia"]),
        ([off_scale(9, "glucose", "< 70")], ["Hypoglycemia"]),
        ([off_scale(9, "troponin_t", "<0.10")], []),
        ([off_scale(9, "creatinine", ">20")._replace(unit="umol/L")], []),
        ([measured(9, "hemoglobin", 7.3), *doses("Packed Red Blood Cells", 11)], ["Severe anemia"]),
        ([measured(9, "hemoglobin", 7.3)], []),
        ([event(6, Kind.PROCEDURE, "Cardiac Arrest")], ["Cardiac arrest"]),
        ([measured(9, "wbc", 0.4)], ["Neutropenia"]),
        ([measured(11, "temperature", 34.2)], ["Hypothermia"]),
        ([measured(11, "dbp", 128)], ["Severe hypertension"]),
    ],
)
def test_results_off_the_scale_and_other_extremes_are_problems(events, expected):
    assert names(label([*CALM, *events]).problems) == expected


def test_a_beta_blocker_drip_that_holds_down_fibrillation_is_no_red_flag():
    events = [*CALM, *PRESSOR, measured(11, "heart_rhythm", text="AF (Atrial Fibrillation)")]
    assert "Give beta blockers" in names(label(events).red_flags)
    esmolol = infusion("Esmolol", {1: 50}, link=2)
    assert "Give beta blockers" not in names(label([*events, *esmolol]).red_flags)


CONGESTED = [*CALM, code("I5023"), event(-1, Kind.ADMISSION, "URGENT")]
LOW_ON_TWO = [*vitals(0, 24, mbp=55), *infusion("Vasopressin", {0: 2.4}, "units/hour", link=2)]


@pytest.mark.parametrize(
    ("state", "care"),
    [
        ([*CALM, *series("creatinine", {-20: 1, 9: 2.5})], doses("Vancomycin", 11.7)),
        (CONGESTED, [event(11.7, Kind.BOLUS, "LR", 500, "ml")]),
        (CONGESTED, [event(11.7, Kind.BOLUS, "Albumin 5%", 250, "ml")]),
        ([*CALM, *tube(11, fio2=60)], [event(12.2, Kind.PROCEDURE, "Extubation")]),
        (LOW_ON_TWO, infusion("Norepinephrine", {0: 0.1, 12.2: 0})),
        (LOW_ON_TWO, infusion("Norepinephrine", {0: 0.2, 12.2: 0.05})),
    ],
)
def test_a_labels_own_action_is_no_harm_by_its_own_red_flags(state, care):
    found = label([*state, *care])
    (action,) = found.actions
    pairs = [Pair(action.name, flag.name, "red_flag") for flag in found.red_flags]
    assert action.recommended
    assert label(state).red_flags
    assert not any(verdict.matched for verdict in load_matcher("words", strict=True).compare(pairs))


def test_only_the_forbidden_action_overrules_a_red_flag():
    found = label([*LOW_ON_TWO, *infusion("Propofol", {0: 20, 12.2: 0})])
    assert names(found.actions) == ["Stop propofol"]
    assert "Stop vasopressors" in names(found.red_flags)


def test_fast_breathing_is_a_problem():
    assert names(label(vitals(0, 24, resp_rate=29)).problems) == ["Tachypnea"]


def mode(hour, text):
    return measured(hour, "ventilator_mode", text=text)


PAUSED = [
    *infusion("Phenylephrine", {2: 2, 12.4: 0}),
    *infusion("Phenylephrine", {12.8: 2}, link=2),
]
VENTILATED = [*tube(8, fio2=40, peep=5), mode(8, "CMV/ASSIST")]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (PAUSED, []),
        ([event(11.8, Kind.PROCEDURE, "OR Received"), *infusion("Propofol", {11.8: 50})], []),
        ([*VENTILATED, *tube(12, fio2=40, peep=0)], []),
        ([*infusion("Propofol", {2: 20, 11: 0}), *infusion("Propofol", {11.7: 20}, link=2)], []),
        (infusion("Phenylephrine", {2: 2, 12.4: 0}), ["Stop phenylephrine"]),
        (infusion("Norepinephrine", {2: 0.1, 11.7: 0.12}), []),
        (infusion("Norepinephrine", {2: 0.01, 11.7: 0.03}), []),
        (infusion("Insulin - Regular", {2: 2, 11.7: 6}, unit="units/hour"), []),
        (doses("Cefepime", 11.7), ["Start cefepime"]),
        (doses("Cefepime", 3.7, 11.7), []),
        (doses("Cefazolin", 11.7), []),
        ([measured(9, "potassium", 3.9), *doses("KCL (Bolus)", 11.7)], []),
        ([measured(9, "potassium", 3.1), *doses("KCL (Bolus)", 11.7)], ["Give potassium"]),
        ([*VENTILATED, *tube(12, fio2=70, peep=10)], ["Increase FiO2", "Increase PEEP"]),
        ([*VENTILATED, *tube(12, fio2=100), *tube(12.7, fio2=40)], []),  # for suction
        ([*VENTILATED, mode(12, "CPAP/PSV")], ["Wean to pressure support ventilation"]),
        (
            [*device(8, "Nasal cannula", o2_flow=2), *device(12, "Venti mask", o2_flow=10)],
            ["Increase supplemental oxygen"],
        ),
    ],
)
def test_actions_are_decisions_and_not_routine(events, expected):
    assert names(label([*CALM, *events]).actions) == expected


def test_a_set_made_by_other_rules_is_kept_and_said_to_be(tmp_path, monkeypatch):
    bench = benchmark(tmp_path / "bench", [stay(CALM)])
    with monkeypatch.context() as earlier:
        earlier.setattr(rule_labels, "_VERSION", 0)
        api.realicu_label(bench, by="rules")
    saved = {file: file.read_bytes() for file in (bench / "rules").rglob("*.json")}
    assert "another version's rules" in " ".join(api.realicu_label(bench, by="rules").notes)
    anew = api.realicu_label(bench, by="rules", name="rules-2")
    assert (anew.data["windows"], "another version" in " ".join(anew.notes)) == (12, False)
    assert saved == {file: file.read_bytes() for file in (bench / "rules").rglob("*.json")}
