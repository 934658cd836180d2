"""A stay's lanes on the timeline."""

from icubench.realicu.report.record import stay_record
from icubench.records.events import Kind
from support.charted_stays import event, infusion, measured, stay


def curve(record, label):
    return next(found for found in record["curves"] if found["label"] == label)


def test_breathing_support_has_a_lane_and_its_settings_lapse_with_it():
    ventilation = {"name": "Invasive Ventilation", "concept": "invasive_ventilation"}
    events = [
        event(2, Kind.PROCEDURE, **ventilation),
        measured(3, "peep", 5),
        event(10, Kind.PROCEDURE_END, **ventilation),
        measured(11, "o2_device", text="Nasal cannula"),
    ]
    record = stay_record(stay(events))
    assert record["breathing"] == [
        (2, 10, "invasive", "Invasive ventilation"),
        (10, 11, None, "Device not recorded"),
        (11, 24, "oxygen", "Nasal cannula"),
    ]
    assert curve(record, "PEEP")["lapses"] == [10]


def test_infusions_have_their_rates_with_vasopressors_first():
    events = [
        *infusion("NaCl 0.9%", {0: 50}, "mL/hour", link=1),
        *infusion("Norepinephrine", {1: 0.1, 3: 0.2, 6: 0}, link=2),
        *infusion("Norepinephrine", {4: 0.05, 5: 0}, link=3),
    ]
    pressor, fluid = stay_record(stay(events))["drips"]
    assert pressor["steps"] == [[1, 3, 0.1], [3, 4, 0.2], [4, 5, 0.25], [5, 6, 0.2]]
    assert (pressor["drug"], fluid["drug"], fluid["steps"]) == (True, False, [[0, 24, 50]])


def test_bladder_irrigation_is_marked_and_is_no_urine():
    events = [
        measured(1, "urine", 80),
        event(2, Kind.OUTPUT, "GU Irrigant Volume In", -4700, "mL", concept="urine"),
        event(3, Kind.OUTPUT, "GU Irrigant/Urine Volume Out", 4900, "mL", concept="urine"),
    ]
    record = stay_record(stay(events))
    assert curve(record, "Urine")["points"] == [(1, 80)]
    assert record["marks"]["Bladder irrigation"] == [1, 2]
