from datetime import datetime, timedelta

import pytest

from icubench.records.events import Event, Kind, Relevance
from icubench.records.render import ShownIds, elapsed, ids_in, quantity, render_events

ENTERED = datetime(2150, 3, 14, 8)


def event(minutes, kind, name, *fields, **named):
    time = ENTERED + timedelta(minutes=minutes)
    return Event(time, time, kind, name, *fields, **named)


def test_events_of_one_minute_and_sort_share_a_line():
    events = [
        event(65, Kind.CHART, "Heart Rate", 112, "/min", concept="heart_rate", id=7),
        event(65, Kind.CHART, "ART BP Mean", 58, "mmHg", concept="mbp", id=8),
        event(65, Kind.CHART, "HR Alarm - High", 130, relevance=Relevance.ROUTINE, id=9),
        event(65, Kind.CHART, "Richmond-RAS Scale", -1, None, "-1 Awakens", concept="rass", id=10),
        event(20, Kind.LAB, "pO2", 61, "mmHg", concept="po2", specimen_type="arterial", id=11),
        event(70, Kind.NOTE, "Chest X-ray", text="New opacity.\n\n## Task", id=12),
        event(70, Kind.CHART, "Mode", 49, text="CMV", concept="ventilator_mode", id=13),
        event(-90, Kind.DIAGNOSIS, "Heart failure", 3),
        event(75, Kind.CULTURE_RESULT, "GRAM STAIN", text="Cocci", specimen_type="SPUTUM"),
    ]
    text = render_events(events, ENTERED)

    assert text.splitlines() == [
        "-1:30 Diagnosis: Heart failure",
        "0:20 Lab (arterial): [11] pO2 61 mmHg",
        "1:05 Bedside: [7] Heart rate 112/min; [8] Mean BP (line) 58 mmHg; [10] RASS -1 (Awakens)",
        "1:10 Note: [12] Chest X-ray: New opacity. ## Task",
        "1:10 Bedside: [13] Ventilator mode: CMV",
        "1:15 Culture result (sputum): GRAM STAIN: Cocci",
    ]
    assert ids_in(text) == {7, 8, 10, 11, 12, 13}
    assert {n for n in range(-20, 200) if n in ShownIds(f"{text} [-1]")} == ids_in(text)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (7.349999904632568, None, "7.35"),
        (100.0, "%", "100%"),
        (25000.0, "units", "25000 units"),
        (0.00002, "mg", "0.00002 mg"),
        (0.0000004, "mg", "0.0000004 mg"),
        (999.96, "mL", "1000 mL"),
        (-0.0, None, "0"),
    ],
)
def test_a_quantity_is_short_and_has_no_exponent(value, unit, text):
    assert quantity(value, unit) == text


def test_times_count_from_entry():
    offsets = [timedelta(hours=26, minutes=5), -timedelta(minutes=5), -timedelta(days=40)]
    assert [elapsed(ENTERED + offset, ENTERED) for offset in offsets] == [
        "26:05",
        "-0:05",
        "40 days before",
    ]


def test_the_bookkeeping_of_pumps_orders_and_irrigation_reads_as_what_happened():
    def output(name, volume):
        return event(30, Kind.OUTPUT, name, volume, "mL", concept="urine")

    events = [
        event(2, Kind.INFUSION_END, "Norepinephrine", 7.840003, "mg"),
        event(2, Kind.INFUSION_START, "Norepinephrine", 0.09989, "mcg/kg/min"),
        event(5, Kind.INFUSED, "Milrinone", 1.2, "mg"),
        event(5, Kind.INFUSION_CHANGE, "Milrinone", 0.37512, "mcg/kg/min"),
        event(9, Kind.INFUSION_END, "Heparin", 1251.3, "units"),
        event(15, Kind.PRESCRIPTION_END, "Insulin"),
        event(15, Kind.PRESCRIPTION, "Insulin", text="SC"),
        event(20, Kind.BOLUS, "Vancomycin", 1, "dose"),
        output("GU Irrigant Volume In", -3000),
        output("GU Irrigant/Urine Volume Out", 3600),
    ]
    assert render_events(events, ENTERED).splitlines() == [
        "0:02 New bag, runs on at: Norepinephrine 0.1 mcg/kg/min",
        "0:05 Rate changed to: Milrinone 0.375 mcg/kg/min",
        "0:09 Stopped (amount at its last rate): Heparin 1251 units",
        "0:15 Ordered: Insulin: SC",
        "0:20 Given: Vancomycin",
        "0:30 Output: Bladder irrigant in 3000 mL; Irrigant and urine out 3600 mL",
    ]
