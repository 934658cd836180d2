"""The bedside state of invented stays, through the names that a user's system has."""

import re

import pytest

from icubench.api import InputError
from icubench.realicu.masking import masked
from icubench.systems import Bedside, Kind, state_text
from support.charted_stays import event, infusion, measured, stay, vitals


def state_at(events, hour, *, is_masked=False):
    course = stay(events, hour).course
    *earlier, current = course.windows
    bedside = Bedside(course.patient)
    for window in earlier if is_masked else course.windows:
        bedside.observe(window)
    return bedside.state(masked(current) if is_masked else current)


def line(events, hour, heading, **choices):
    """The line of the state's text that begins with `heading`, without ids; None if none does."""
    text = re.sub(r" ?\[\d+]", "", state_text(state_at(events, hour, **choices)))
    found = [row.partition(": ")[2] for row in text.splitlines() if row.startswith(heading)]
    return found[0] if found else None


def device(hour, name):
    return measured(hour, "o2_device", text=name)


def procedure(hour, concept, kind=Kind.PROCEDURE):
    return event(hour, kind, concept.replace("_", " "), concept=concept)


def test_an_infusion_shows_its_rate_its_past_and_its_carrier_until_it_stops():
    events = infusion("Norepinephrine", {1: 0.05, 5: 0.09989, 7.2: 0.3, 9: 0})
    events += infusion("NaCl 0.9%", {1: 10, 9: 0}, "mL/hour")

    assert line(events, 8, "Infusions running") == (
        "Norepinephrine 0.3 mcg/kg/min (2 h ago 0.1, 6 h ago 0.05) with NaCl 0.9% 10 mL/hour"
    )
    assert line(events, 12, "Infusions running") == "no running infusion is recorded"
    assert (
        line(events, 12, "Infusions stopped") == "3 h ago: Norepinephrine, last at 0.3 mcg/kg/min"
    )


def test_a_value_carries_its_event_and_its_age():
    (lactate,) = state_at([measured(1, "lactate", 2), measured(4, "lactate", 5, known=6)], 7).labs
    assert (lactate.event.id, lactate.hours_old, lactate.trend) == (1, 3, ((6, 2),))


def test_one_bag_may_run_for_days_and_a_new_bag_is_no_stop():
    events = infusion("Heparin", {0: 900, 60: 0}, "units/hour")
    events += infusion("Heparin", {60: 900}, "units/hour", link=2)

    assert line(events, 59, "Infusions run") == "Heparin 900 units/hour (last charted 59 h ago)"
    assert line(events, 61, "Infusions run") == "Heparin 900 units/hour (the same 6 h ago)"
    assert line(events, 61, "Infusions stopped") is None


def test_orders_of_one_chain_may_overlap_or_last_no_time():
    def order(number, rate, start, end):
        steps = infusion("Propofol", {start: rate}) + infusion("Propofol", {end: 0})
        return [step._replace(order_id=number) for step in steps]

    events = order(1, 10, 0, 9) + order(2, 20, 2, 4) + order(3, 30, 6, 6)
    rates = [
        [bag.rate.event.value for bag in state_at(events, hour).infusions] for hour in (5, 7, 10)
    ]
    assert rates == [[10], [10], []]


@pytest.mark.parametrize(
    ("unit", "said"),
    [("ml/hr", "12 ml/hr on the pump, dose not recorded"), (None, "12, unit not recorded")],
)
def test_a_pump_rate_is_not_passed_off_as_a_dose(unit, said):
    events = infusion("Norepinephrine", {1: 12}, unit)
    assert f"Norepinephrine {said}" in line(events, 2, "Infusions running")
    assert not state_at(events, 2).infusions[0].has_dose


def test_a_masked_window_leaves_treatments_as_they_were_at_its_start():
    events = infusion("Propofol", {0: 30, 1.6: 0}) + infusion("Vasopressin", {1.7: 2}, link=2)
    events += [device(0, "Nasal cannula"), device(1.8, "Bipap mask"), measured(1.9, "mbp", 51)]
    state = state_at(events, 2, is_masked=True)

    assert [running.rate.event.name for running in state.infusions] == ["Propofol"]
    assert (state.breathing.kind, state.vitals[0].event.value) == ("oxygen", 51)


def test_what_is_not_recorded_is_never_called_absent():
    assert state_text(state_at([], 6)).splitlines() == [
        "Infusions running: no running infusion is recorded",
        "Urine: not recorded",
    ]
    assert line([event(1, Kind.BOLUS, "LR", 500, "mL")], 2, "Fluids") == (
        "over 2 h, in 500 mL, out not recorded"
    )


def test_only_a_value_that_is_abnormal_or_has_moved_gets_an_id():
    events = [*vitals(0, 8, heart_rate=125), measured(1, "lactate", 4), measured(6, "lactate", 1)]
    events += [measured(6, "sodium", 140), measured(6, "glucose_bedside", 45)]
    cited = re.findall(r"\[\d+] ([A-Z][\w-]+)", state_text(state_at(events, 8)))
    assert sorted(cited) == ["Finger-stick", "Heart", "Lactate"]


def test_vital_signs_outlast_an_empty_window_and_an_artefact_makes_no_trend():
    events = [*vitals(0, 8, mbp=85), *vitals(8, 12, mbp=62), measured(9.5, "mbp", 210)]
    assert "45 min ago: Heart rate 80/min;" in line(events, 12, "Vital signs")
    assert "Mean BP (line) 62 mmHg (62, 85)" in line(events, 12, "Vital signs")


def test_a_spell_of_low_pressure_that_has_passed_is_still_told():
    dip = [measured(hour, "mbp", value) for hour, value in ((5.5, 58), (5.6, 61))]
    assert "80 mmHg, after a spell at 58, 2 h ago" in line([*vitals(0, 8), *dip], 7.5, "Vital")
    assert "spell" not in line([*vitals(0, 8), dip[0]], 7.5, "Vital")


def test_the_latest_sample_counts_even_if_an_older_one_is_reported_later_or_it_is_off_scale():
    events = [measured(5, "sodium", 155), measured(4, "sodium", 149, known=7)]
    events += [measured(1, "platelets", 60), measured(5, "platelets", text="<5")]
    assert (
        line(events, 8, "Results")
        == "3 h ago: Sodium 155 mEq/L (149, 4 h); Platelets: <5 (60, 7 h)"
    )


def test_a_slow_drift_shows_and_a_wobble_does_not():
    events = [measured(2 * n, "lactate", 2 + 0.3 * n) for n in range(3)]
    events += [measured(2 * n, "sodium", 140 + n % 2) for n in range(3)]
    assert line(events, 6, "Results") == "2 h ago: Lactate 2.6 mmol/L (2, 6 h); Sodium 140 mEq/L"


def test_a_venous_gas_is_named_and_never_compared_with_an_arterial_one():
    events = [measured(1, "pco2", 38, specimen_type="arterial")]
    events += [measured(3, name, 52, specimen_type="venous") for name in ("pco2", "po2")]
    assert line(events, 5, "Results") == "2 h ago: pCO2 52 mmHg, venous"


VENTILATED = [procedure(0, "invasive_ventilation"), measured(1, "peep", 8), measured(1, "fio2", 60)]
ON_A_MASK = [device(1, "Bipap mask"), measured(1.1, "ventilator_mode", text="CPAP/PSV")]


@pytest.mark.parametrize(
    ("events", "kind", "settings"),
    [
        (VENTILATED, "invasive", ["fio2", "peep"]),
        ([*VENTILATED, procedure(2, "extubation")], None, []),
        (
            [*VENTILATED, device(2, "Nasal cannula"), measured(2, "o2_flow", 3)],
            "oxygen",
            ["o2_flow"],
        ),
        (ON_A_MASK, "non-invasive", ["ventilator_mode"]),
        ([device(1, "Tracheostomy tube"), ON_A_MASK[1]], "invasive", ["ventilator_mode"]),
        ([device(1, "Tracheostomy tube")], None, []),
        ([measured(0, "o2_flow", 2), device(1, "None")], "room air", []),
        ([device(1, "None"), measured(2, "o2_flow", 2)], None, ["o2_flow"]),
        ([measured(1, "fio2", 40)], None, ["fio2"]),
        ([device(1, "Venti mask")], "oxygen", []),
        ([device(1, "Ventilator")], "invasive", []),
        ([*VENTILATED, device(1.8, "Face tent"), procedure(2, "extubation")], "oxygen", []),
    ],
)
def test_breathing_support_and_the_settings_that_belong_to_it(events, kind, settings):
    breathing = state_at(events, 3).breathing
    assert (breathing.kind, [entry.event.concept for entry in breathing.settings]) == (
        kind,
        settings,
    )


def test_dialysis_is_shown_while_it_runs_and_for_three_days_after():
    events = [procedure(1, "dialysis"), procedure(90, "dialysis", Kind.PROCEDURE_END)]
    assert [line(events, hour, "Other support") for hour in (89, 100, 170)] == [
        "4 days ago: dialysis begun, no end recorded",
        "10 h ago: dialysis ended",
        None,
    ]


def test_urine_and_the_balance_are_net_of_irrigant():
    def output(hour, name, volume, concept="urine"):
        return event(hour, Kind.OUTPUT, name, volume, "mL", concept=concept)

    events = [measured(0, "weight", 80), *(output(hour, "Foley", 40) for hour in range(1, 8))]
    events += [output(8, "GU Irrigant Volume In", -3000), output(8, "GU Irrigant Out", 3040)]
    events += [output(3, "Chest Tube", 180, None), event(2, Kind.BOLUS, "LR", 1000, "ml")]
    events += infusion("Dextrose 5%", {1: 100, 5: 50}, "mL/hour")

    assert line(events, 10, "Urine") == "240 mL in 6 h (0.50 mL/kg/h), last measured 2 h ago"
    assert line(events, 10, "Fluids") == (
        "over 10 h, in 1650 mL, out 500 mL (Chest Tube 180), balance +1150 mL"
    )


def test_a_drug_is_named_once_as_running_given_or_ordered():
    names = ["PHENYLEPHrine", "Vancomycin", "Apixaban", "Senna", "Digoxin"]
    events = [event(0, Kind.PRESCRIPTION, name, order_id=n) for n, name in enumerate(names)]
    events += [event(2, Kind.PRESCRIPTION_END, "Digoxin", order_id=4)]
    events += [event(1, Kind.BOLUS, "Vancomycin", 1, "dose"), *infusion("Phenylephrine", {1: 1})]

    assert line(events, 4, "Last doses") == "3 h ago: Vancomycin"
    assert line(events, 4, "Also ordered") == "Apixaban"


def test_cultures_show_what_grew_and_what_is_awaited():
    def culture(hour, specimen, said):
        sent = event(hour, Kind.CULTURE_SENT, specimen)
        result = event(hour, Kind.CULTURE_RESULT, "Culture", text=said, known=hour + 20)
        return [sent, result._replace(specimen_type=specimen)]

    events = culture(1, "BLOOD", "E. COLI; resistant: ampicillin") + culture(
        2, "URINE", "NO GROWTH."
    )
    events += culture(20, "SPUTUM", "YEAST")

    assert line(events, 24, "Cultures:") == "23 h ago: blood: E. COLI; resistant: ampicillin"
    assert line(events, 24, "Cultures with no result") == "4 h ago: sputum"


def test_the_state_of_a_window_that_has_passed_is_refused():
    course = stay([], 1).course
    bedside = Bedside(course.patient)
    for window in course.windows:
        bedside.observe(window)
    with pytest.raises(InputError, match="before observing the next"):
        bedside.state(course.windows[0])
