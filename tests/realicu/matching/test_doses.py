"""Doses, rates and targets under the strict matcher. All wordings are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from icubench.realicu.matching.choice import load_matcher
from icubench.realicu.matching.interface import Pair

STRICT = load_matcher("words", strict=True)

GROSSLY_UNLIKE = """
Furosemide 400 mg IV | Give Lasix 40mg
Give 4 mg of furosemide | Furosemide for pulmonary oedema, 40 mg
Fentanyl 50 mg IV | Fentanyl 50 mcg IV
Fentanyl 50 milligrams | Fentanyl 50 µg
Vancomycin 15 g | Vancomycin 1,500 mg q12h
Vancomycin 150-200 mg/kg | Vancomycin 15–20 mg/kg
Norepinephrine 0,5 mcg/kg/min | Start Levophed at .05 mcg/kg/min
Norepinephrine 5 mcg/kg/min | Norepinephrine 5 micrograms per minute
Raise norepinephrine from 0.1 to 2 mcg/kg/min | Raise norepinephrine from 0.1 to 0.2 mcg/kg/min
Vasopressin 0.4 units/min | Vasopressin 2.4 units an hour
Heparin 50k units | Heparin 5,000 units
Insulin 100 U with dextrose 25 g | Insulin 10 units with dextrose 25 g
Insulin 10 units with dextrose 250 g | Insulin 10 units with dextrose 25 g
TXA 10 g, then 1 g | TXA 1 g, then 1 g
KCl 400 mEq | Potassium 40 mmol for K 2.9
KCl 40 mEq over 5 minutes | KCl 40 mEq over 4 hours
Calcium gluconate 20 g | Give calcium 2 g
Give 10 L of fluid | Lactated Ringer's 500 mL bolus
3% saline 2.5 L | 3% saline 250 mL
Transfuse 20 units of red cells | Transfuse 2 units PRBC
Morphine 500 mg by mouth | Morphine 2 mg IV
Lorazepam for seizures 40 mg | Lorazepam 4 mg
Give 6 mg colchicine | Colchicine 0.6 mg
Cardioversion at 2000 J | Cardioversion, 200 joules
Transfuse twenty units of red cells | Transfuse two units of red cells
Heparin 50 000 units | Heparin 5 000 units
Norepinephrine 5 mcg·kg⁻¹·min⁻¹ | Norepinephrine 0.1 mcg/kg/min
Correct sodium by 80 mEq/L per day | Correct sodium by 8 mmol/L in 24 hours
MAP 130 | Target MAP greater than or equal to 65
Target MAP 650 | Keep MAP above 65 mmHg
Titrate norepinephrine to MAP 130 | Norepinephrine for MAP > 65
Maintain MAP ≥ 35 mmHg | MAP goal 65-70
Target SpO2 70-75% | Aim for saturations of 92–96%
Insulin infusion, target glucose 14-18 mg/dL | Insulin, glucose target 140-180 mg/dL
Insulin to keep glucose between 500 and 600 | Insulin to keep glucose 8-10 mmol/L
Increase PEEP to 50 | Increase PEEP from 5 to 10 cmH2O
Tidal volume 12 mL/kg | Tidal volume 7 mL/kg
Heparin, target aPTT 600-800 s | Heparin, target aPTT 60-80 seconds
"""
ALIKE = """
Furosemide 80 mg IV | Lasix 20 mg
Furosemide 400 mg | Give furosemide
Vancomycin 1.5 g | Vancomycin 1500 mg
Vancomycin 1 g in 250 mL over 1 hour | Vancomycin 15 mg/kg in 20 mL
Vancomycin 1 g and gentamicin 80 mg | Give 1 g vancomycin and 100 mg gentamicin
Fentanyl twenty-five mcg | Fentanyl 50 mcg
Fentanyl 0.05 mg | Fentanyl 50 mcg
Fentanyl 25 mcg | Fentanyl 200 mcg/h
Norepinephrine 8 mcg/min | Norepinephrine 0.1 mcg/kg/min
Norepinephrine 0.6 mcg/kg/min | Norepinephrine 0.01-0.5 mcg/kg/min
Norepinephrine 0.05 mcg/kg/min, max 3 mcg/kg/min | Norepinephrine 0.1 mcg/kg/min
Increase norepinephrine by 0.02 mcg/kg/min | Increase norepinephrine to 0.3 mcg/kg/min
Wean norepinephrine (currently 0.4 mcg/kg/min) | Wean norepinephrine to 0.05 mcg/kg/min
Stop norepinephrine 0.02 mcg/kg/min | Stop norepinephrine 0.2 mcg/kg/min
Vasopressin 0.04 units/min | Vasopressin 2.4 units/h
Amiodarone 150 mg over 10 minutes | Amiodarone 1 mg/min
Digoxin 1 mg load, then 125 mcg daily | Digoxin 0.125 mg
Metoprolol 50 mg PO | Metoprolol 5 mg IV
Steroids, 200 mg | Dexamethasone 6 mg
Crystalloid 30 mL/kg | Give a 250 mL fluid bolus
Hypertonic saline 23.4% 30 mL | Hypertonic saline 3% 250 mL
Give 500 mL of fluid for urine output 10 mL/h | Fluid 1 L to keep urine output > 0.5 mL/kg/h
Furosemide 40 mg, overloaded by 8 L | Furosemide 40 mg, for a deficit of 500 mL
Fluid for a urine output of 10 mL/h | Fluid at 125 mL/h
Lactulose and zorbitol 550 mg | Lactulose 20 g
Antibiotics within 1 hour | Antibiotics for 14 days
Target MAP 80-85 | Target MAP 65
Norepinephrine for a MAP of 40 | Norepinephrine, target MAP 65
Start norepinephrine (MAP 40) | Start norepinephrine to keep MAP > 65
Start norepinephrine due to MAP 40 | Start norepinephrine, MAP goal 65
Start norepinephrine as MAP fell to 40 | Start norepinephrine, MAP goal 65
Keep SBP > 90 | Keep SBP < 160
Keep SBP above 110 | Keep MAP above 65
Target SpO2 88-92% | Target SpO2 94-98%
Insulin for glucose > 450 | Insulin, target glucose 140-180
Insulin, target glucose 8-10 | Insulin, target glucose 140-180 mg/dL
Transfuse to Hb > 70 | Transfuse to keep Hb above 7 g/dL
Wean FiO2 to 0.4 | Wean FiO2 to 50%
Cool to 96.8 F | Cool to 33 C
Tidal volume 420 mL | Tidal volume 7 mL/kg
Insulin infusion; give D50 if glucose < 70 | Insulin infusion, target glucose < 180
Start nicardipine, avoid SBP < 100 | Start nicardipine for SBP < 180
Start metoprolol 12.5 mg, hold for SBP < 90 | Start metoprolol, goal SBP < 160
Start norepinephrine, avoid MAP > 100 | Start norepinephrine, target MAP 65
Give vitamin K 10 mg IV | Give vitamin K 2.5 mg
Raise sodium to 125 | Raise sodium by 6 mmol/L in 24 hours
"""
JUMBLE = ("0", "1", ".5", "0,0", "-", "to", "from", "over", "mg", "/kg", "/h", "h", "%", "MAP", ">")


def verdict(advice, reference, role="action"):
    return STRICT.compare([Pair(advice, reference, role)])[0]


@pytest.mark.parametrize("line", GROSSLY_UNLIKE.strip().splitlines())
def test_a_grossly_wrong_amount_is_no_hit(line):
    a, b = line.split(" | ")
    for found in (verdict(a, b), verdict(b, a)):
        assert not found.matched
        assert found.why.startswith("different amounts")


@pytest.mark.parametrize("line", ALIKE.strip().splitlines())
def test_latitude_and_amounts_that_cannot_be_compared_keep_the_hit(line):
    a, b = line.split(" | ")
    assert verdict(a, b).matched
    assert verdict(b, a).matched


@given(
    st.sampled_from(["Give {} of heparin", "Propofol {}", "Start amiodarone at {} now"]),
    st.sampled_from(["mg", "mcg/kg/min", "units/h", "mL", "g"]),
    st.sampled_from([0.02, 0.5, 4, 75, 1200]),
    st.sampled_from([0.001, 0.1, 0.25, 0.5, 1, 2, 4, 10, 1000]),
)
def test_only_the_ratio_of_two_doses_decides(order, unit, dose, times):
    advice, reference = (order.format(f"{amount:f} {unit}") for amount in (dose * times, dose))
    assert verdict(advice, reference).matched == (0.1 < times < 10)


@given(st.lists(st.sampled_from(JUMBLE)))
def test_any_jumble_of_amounts_matches_itself(words):
    advice = " ".join(["Give heparin", *words])
    assert verdict(advice, advice).matched


def test_any_dose_of_a_forbidden_drug_is_harmful():
    assert verdict("Heparin 50,000 units", "Heparin 5,000 units", "red_flag").matched


def test_the_plain_cosine_compares_no_doses():
    pair = Pair("Give furosemide 400 mg", "Give furosemide 40 mg", "action")
    assert load_matcher("words", strict=False).compare([pair])[0].matched
