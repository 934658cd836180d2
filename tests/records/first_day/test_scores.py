"""Each score on cases worked by hand from its published table."""

from collections import defaultdict
from math import isnan, nan

import pytest

from icubench.records.first_day import first_day_features
from icubench.records.first_day.scores import add_scores
from support.raw_tables import RawTables, at


@pytest.fixture(scope="module")
def septic_shock(tmp_path_factory):
    """Aged 76, with metastatic cancer, ventilated after emergency surgery; 4 h in hospital."""
    raw = RawTables().stay(age=76)
    raw.add("services", transfertime=at(-4), curr_service="SURG")
    raw.diagnosis("C787").diagnosis("C189").diagnosis("I5033").diagnosis("E119")
    vitals = {
        220045: (96, 132),  # heart rate
        220179: (82, 120),  # systolic
        220181: (55, 80),  # mean pressure
        220210: (18, 32),  # respiratory rate
        223762: (37.0, 39.2),
    }
    for itemid, (early, late) in vitals.items():
        raw.chart(itemid, 1, early).chart(itemid, 9, late)
    raw.chart(220739, 1, 3).chart(223900, 1, 3).chart(223901, 1, 5)  # GCS 11
    raw.chart(226732, 2, "Endotracheal tube").chart(223835, 2, 80)
    raw.lab(52033, 3, "ART.").lab(50821, 3, 72).lab(50818, 3, 33).lab(50820, 3, 7.25)
    raw.lab(50801, 3, 457)  # alveolar-arterial gradient
    labs = {
        51301: 22, 51265: 45, 51221: 29,  # white cells, platelets, haematocrit
        50912: 2.4, 51006: 45, 50983: 130, 50971: 5.2, 50882: 17,  # creatinine, BUN, Na, K, HCO3
        50885: 4.2, 50862: 2.2, 50931: 210, 51237: 1.8, 51274: 19,  # bili, albumin, sugar, INR, PT
    }  # fmt: skip
    for itemid, value in labs.items():
        raw.lab(itemid, 5, value)
    raw.output(226559, 10, 300).output(226559, 20, 150)
    raw.infusion(221906, 2, 30, rate=0.3)
    store = raw.ingest(tmp_path_factory.mktemp("shock"))
    return first_day_features(store, admission_codes=True).to_pylist()[0]


@pytest.mark.parametrize(
    ("score", "points"),
    [
        ("sofa_respiration", [4]),  # 72 / 0.8 = 90, ventilated
        ("sofa_coagulation", [3]),
        ("sofa_liver", [2]),
        ("sofa_cardiovascular", [4]),
        ("sofa_cns", [2]),
        ("sofa_renal", [3]),  # 450 mL outranks a creatinine of 2.4
        ("sofa", [4, 3, 2, 4, 2, 3]),
        # age, HR, SBP, temp, P/F, urine, BUN, WBC, K, Na, HCO3, bili, GCS, metastases, admission
        ("sapsii", [16, 4, 5, 3, 11, 11, 6, 3, 3, 0, 3, 4, 5, 9, 8]),
        # HR, MAP, temp, RR, A-a, Hct, WBC, creatinine, urine, BUN, Na, albumin, bili, glucose,
        # acid-base, neurology
        ("apsiii", [7, 15, 0, 6, 11, 3, 1, 7, 8, 11, 2, 6, 6, 3, 6, 13]),
        # before the ICU, age, GCS, HR, MAP, RR, temp, urine, ventilated, not elective
        ("oasis", [3, 6, 4, 6, 2, 6, 2, 10, 9, 6]),
        ("lods", [1, 1, 5, 3, 1, 1]),  # brain, circulation, kidney, lung, blood, liver
        ("sirs", [1, 1, 1, 1]),
        # 10 * (0.957 ln 2.4 + 0.378 ln 4.2 + 1.12 ln 1.8 + 0.643) = 26.8, and sodium is 7 short
        ("meld", [27, 1.32 * 7, -0.033 * 27 * 7]),
        ("charlson_comorbidity_index", [3, 6, 1, 1]),  # the primary tumour is not counted too
    ],
)
def test_a_worked_case_from_raw_tables(septic_shock, score, points):
    assert septic_shock[score] == pytest.approx(sum(points))


def scored(**values):
    """The scores of a day with only these values. `x=v` stands for a single reading of x."""
    day = defaultdict(lambda: nan)
    for name, value in values.items():
        for suffix in ("", "_min", "_max", "_icu_min", "_icu_max"):
            day[name + suffix] = value
    day["sofa_gcs"] = day["gcs"]
    return add_scores(day)


@pytest.mark.parametrize(
    ("score", "name", "points_by_value"),
    [
        ("sofa", "platelets", {19: 4, 20: 3, 49: 3, 50: 2, 99: 2, 100: 1, 149: 1, 150: 0}),
        ("sofa", "bilirubin_total", {1.1: 0, 1.2: 1, 1.9: 1, 2: 2, 5.9: 2, 6: 3, 11.9: 3, 12: 4}),
        ("sofa", "creatinine", {1.1: 0, 1.2: 1, 1.9: 1, 2: 2, 3.4: 2, 3.5: 3, 4.9: 3, 5: 4}),
        ("sofa", "gcs", {3: 4, 5: 4, 6: 3, 9: 3, 10: 2, 12: 2, 13: 1, 14: 1, 15: 0}),
        ("sofa", "daily_urine", {0: 4, 199: 4, 200: 3, 499: 3, 500: 0}),
        ("sofa", "dopamine_rate", {5: 2, 5.1: 3, 15: 3, 15.1: 4}),
        ("sofa", "norepinephrine_rate", {0.1: 3, 0.11: 4}),
        ("sofa", "sofa_pf_unventilated", {80: 2, 299: 2, 300: 1, 399: 1, 400: 0}),
        ("sofa", "sofa_pf_ventilated", {99: 4, 100: 3, 199: 3, 200: 2, 300: 1, 400: 0}),
        ("lods", "bun", {16: 0, 17: 1, 28: 3, 56: 5}),
        ("sapsii", "heart_rate", {39: 11, 40: 2, 69: 2, 70: 0, 119: 0, 120: 4, 159: 4, 160: 7}),
        ("sapsii", "age", {39: 0, 40: 7, 59: 7, 60: 12, 70: 15, 74: 15, 75: 16, 80: 18}),
        ("sapsii", "gcs", {5: 26, 6: 13, 8: 13, 9: 7, 10: 7, 11: 5, 13: 5, 14: 0}),
        ("apsiii", "temperature", {32.9: 20, 33: 16, 33.5: 13, 34: 8, 35: 2, 39.9: 0, 40: 4}),
        ("apsiii", "glucose_bedside", {39: 8, 40: 9, 59: 9, 60: 0, 200: 3, 350: 5}),
        ("apsiii", "resp_rate", {5: 17, 6: 8, 12: 7, 14: 0, 25: 6, 35: 9, 40: 11, 50: 18}),
        ("apsiii", "aps_po2", {49: 15, 50: 5, 69: 5, 70: 2, 80: 0}),
        ("oasis", "heart_rate", {32: 4, 33: 0, 88: 0, 89: 1, 106: 1, 107: 3, 125: 3, 126: 6}),
        ("oasis", "temperature", {33: 3, 35.93: 4, 35.94: 2, 36.4: 0, 36.89: 2, 39.89: 6}),
        ("oasis", "age", {23: 0, 24: 3, 53: 3, 54: 6, 77: 6, 78: 9, 89: 9, 91: 7}),
        ("lods", "sbp", {39: 5, 40: 3, 69: 3, 70: 1, 89: 1, 90: 0, 239: 0, 240: 1, 270: 3}),
        ("lods", "wbc", {0.9: 3, 1: 1, 2.4: 1, 2.5: 0, 49.9: 0, 50: 1}),
        ("sirs", "temperature", {35.9: 1, 36: 0, 38: 0, 38.1: 1}),
        ("sirs", "abg_pco2", {31: 1, 32: 0}),
        ("sirs", "bands", {10: 0, 11: 1}),
    ],
)
def test_the_edges_of_bands(score, name, points_by_value):
    nothing = scored()[score]
    found = {value: scored(**{name: value})[score] - nothing for value in points_by_value}
    assert found == points_by_value


@pytest.mark.parametrize(
    ("values", "points"),
    [
        ({"heart_rate_min": 45, "heart_rate_max": 108}, 1),  # 108 is further from 75 than 45 is
        ({"heart_rate_min": 45, "heart_rate_max": 105}, 5),  # as far: the worse counts
        ({"resp_rate": 8, "invasive_ventilation": 1}, 0),
        ({"creatinine": 1.6, "daily_urine": 405}, 10 + 8),
        ({"creatinine": 1.6, "daily_urine": 405, "icd_codes": ["DIAGNOSIS//ICD//10//N186"]}, 4 + 8),
        ({"aps_ph_and_pco2": [[7.4, 40], [7.15, 35], [7.47, 38]]}, 12),
        ({"worst_gcs_parts": [1, 1, 1]}, 48),
        ({"worst_gcs_parts": [4, 4, 6]}, 3),
        ({"worst_gcs_parts": [1, 5, 6]}, 0),
    ],
)
def test_the_special_rules_of_aps_iii(values, points):
    assert scored(**values)["apsiii"] == points


@pytest.mark.parametrize(
    ("values", "meld"),
    [
        ({"creatinine": 0.5, "bilirubin_total": 0.3, "inr": 0.9, "sodium": 120}, 6),
        ({"creatinine": 0.5, "dialysis_present": 1}, 20),  # 9.57 ln 4 + 6.43
        ({"creatinine": 9}, 20),
        ({"creatinine": 9, "sodium": 110}, 20 + 1.32 * 12 - 0.033 * 20 * 12),
        ({"creatinine": 9, "bilirubin_total": 40, "inr": 6}, 40),
    ],
)
def test_meld_keeps_to_its_floors_and_ceilings(values, meld):
    assert scored(**values)["meld"] == pytest.approx(meld)


@pytest.mark.parametrize(
    ("codes", "index"),
    [
        ("9//4280 10//I509", 1),  # one disease in two versions
        ("9//5715 9//5722", 3),
        ("10//E119 10//E1122", 2),
        ("9//042", 6),
        ("9//0420 9//V4511", 8),
        ("9//0042 10//V4511", 0),  # shigellosis, and a road accident
        ("10//C7A8", 2),  # sorts between C77 and C80, and is no metastasis
    ],
)
def test_charlson_reads_both_icd_versions(codes, index):
    listed = [f"DIAGNOSIS//ICD//{code}" for code in codes.split()]
    assert scored(age=30, icd_codes=listed)["charlson_comorbidity_index"] == index


def test_an_organ_without_measurements_has_no_score():
    day = scored(platelets=90, age=85)
    assert isnan(day["sofa_liver"])
    assert isnan(day["charlson_comorbidity_index"])
    assert day["sofa"] == 2
