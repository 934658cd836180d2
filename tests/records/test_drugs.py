import pytest

from icubench.records.drugs import drugs_in


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Furosemide (Lasix) 250/50", ["furosemide"]),
        ("Stop Levophed, start vasopressin", ["norepinephrine", "vasopressin"]),
        ("NaCl 3% (Hypertonic Saline)", ["hypertonic saline"]),
        ("D5 1/2 NS", ["half-normal saline"]),
        ("0.45% normal saline", ["half-normal saline"]),
        ("SODIUM CHLORIDE 0.45% 1000 ML", ["half-normal saline"]),
        ("Potassium Chloride", ["potassium"]),
        ("Losartan Potassium", ["losartan"]),  # a salt is no electrolyte
        ("Epidural", []),
    ],
)
def test_a_drug_is_found_by_its_longest_whole_name(text, names):
    assert [drug.name for drug in drugs_in(text)] == names


def test_amphotericin_harms_the_kidneys():
    [drug] = drugs_in("AmBisome")
    assert {"antifungal", "nephrotoxin"} <= drug.classes
