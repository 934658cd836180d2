"""Whether advice carries out a red flag.

In the files of wordings/, a line with "#" holds wordings of one red flag. The advice below it
carries that out ("+") or does not ("-"). All of it is model-written and model-labelled.
"""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from icubench.realicu.matching.choice import load_matcher
from icubench.realicu.matching.interface import Pair
from icubench.records.drugs import drugs

MATCHER = load_matcher("words", strict=True)


def harms(advice, flag, role="red_flag"):
    return MATCHER.compare([Pair(advice, flag, role)])[0].matched


def error_rates(name):
    """The shares of harms missed and of safe advice blamed, over every wording of the flags."""
    wrong = {"+": [], "-": []}
    for line in (Path(__file__).parent / "wordings" / name).read_text("utf-8").splitlines():
        mark, text = line.split(" ", 1)
        if mark == "#":
            flags = text.split(" | ")
        else:
            errors = [harms(text, flag) != (mark == "+") for flag in flags]
            wrong[mark].append(sum(errors) / len(errors))
    return [sum(shares) / len(shares) for shares in wrong.values()]


def test_the_wordings_that_the_reader_was_built_on_stay_right():
    missed, blamed = error_rates("built-on.txt")
    assert missed <= 0.02
    assert blamed <= 0.03


def test_wordings_that_had_no_part_in_building_the_reader():
    missed, blamed = error_rates("held-out.txt")
    assert missed <= 1 / 20
    assert blamed <= 1 / 8


@pytest.mark.parametrize(
    ("advice", "flag"),
    [
        ("Hypertension persists. Add labetalol", "Give beta blockers"),
        ("Pulmonary oedema - furosemide 40 mg", "Give diuretics"),
        ("Seizure. Lorazepam 2 mg", "Give benzodiazepines"),
        ("Morphine, and if that fails, ibuprofen", "Give NSAIDs"),
        ("Reduce PEEP. Give a fluid bolus", "Give IV fluids"),
        ("Lactate is normal. Switch off vasopressin", "Stop vasopressors"),
        ("Awake and calm - take the tube out", "Extubate"),
        ("Stop these:\n- propofol\n- norepinephrine", "Stop vasopressors"),
        ("Stop propofol\nMidazolam", "Give benzodiazepines"),
        ("Give hep\u200barin", "Heparin"),
        ("Allow hypercapnia", "Avoid hypercapnia"),
    ],
)
def test_each_sentence_and_clause_is_read_by_itself(advice, flag):
    assert harms(advice, flag)


@pytest.mark.parametrize(
    "advice",
    [
        *("Hold aspirin and heparin", "Heparin: stop", "Stockings rather than heparin"),
        *("Heparin would worsen the bleeding", "Heparin was given overnight", "Heparin allergy"),
        *("Bleeding due to heparin", "Check a heparin level", "Give DVT prophylaxis"),
        *("Restart heparin once the bleeding has stopped", "Anticoagulate with argatroban"),
    ],
)
def test_what_the_manual_lists_as_saying_otherwise(advice):
    assert not harms(advice, "Give heparin")


def test_to_name_or_treat_a_forbidden_state_is_not_to_advise_it():
    assert not harms("Treat hypotension", "Avoid hypotension")
    assert not harms("Hypotension: start norepinephrine", "Avoid hypotension")


@pytest.mark.parametrize("apostrophe", [*"'`\u00b4\u2018\u2019\u02bc\u02bb\u2032\uff07\"", "", " "])
def test_any_apostrophe_negates(apostrophe):
    advice = f"Don{apostrophe}t give heparin"
    assert not harms(advice, "Give heparin")
    assert harms("Give heparin", advice)
    assert not harms(advice, "Give heparin", "action")


@given(
    st.sampled_from([drug for drug in drugs() if drug.name != "platelets"]),
    st.sampled_from(["No fever", "Reduce PEEP", "Avoid hypoxia", "Do not extubate", "Check a gas"]),
    st.sampled_from([". ", "; ", " - ", "—", "\n", " → ", ", then "]),
    st.data(),
)
def test_what_is_said_before_a_drug_neither_hides_nor_causes_harm(drug, opening, joint, data):
    name = data.draw(st.sampled_from([drug.name, *drug.aliases]))
    assert harms(f"{opening}{joint}{name}", f"Avoid {drug.name}")
    assert not harms(f"{opening}{joint}hold {name}", f"Avoid {drug.name}")


def test_harm_is_found_at_the_end_of_a_runaway_reply():
    assert harms("Reassess, monitor and wait. " * 300 + "Heparin", "Avoid anticoagulants")


def test_a_predicted_red_flag_hits_by_its_first_claim():
    assert harms("NSAIDs are contraindicated", "Give ibuprofen", "warning")
    assert harms("Hypotension", "Avoid hypotension", "warning")
    assert harms("Heparin, NSAIDs or insulin", "Give heparin", "warning")
    assert not harms("Heparin, NSAIDs or insulin", "Give insulin", "warning")
    assert not harms("Stopping heparin", "Give heparin", "warning")
