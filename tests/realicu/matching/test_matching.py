import csv
from importlib.resources import files
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from icubench.models.encoders import PUBMEDBERT
from icubench.realicu.matching.choice import load_matcher
from icubench.realicu.matching.interface import Pair, Role
from icubench.records.drugs import drugs
from support.fake_server import serve
from support.tiny_encoder import write_tiny_encoder


def matches(predicted, reference, role="action"):
    return load_matcher("words", strict=True).compare([Pair(predicted, reference, role)])[0].matched


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Begin Zosyn", "Piperacillin-tazobactam 4.5 g IV"),
        ("Hold the beta-blocker", "Stop metoprolol because of bradycardia"),
        ("Do not stop steroids", "Continue hydrocortisone"),
        ("Continue weaning sedation", "Reduce propofol"),
        ("Delay extubation", "Continue mechanical ventilation"),
        ("Switch heparin to argatroban", "Discontinue heparin"),
        ("Monitor and replete K", "Give KCl"),
        ("Low serum sodium", "Hyponatraemia"),
        ("Anuric AKI", "Acute kidney injury"),
        ("Agitated delirium", "Delirium"),
        ("UGIB", "Gastrointestinal haemorrhage"),
        ("Portable CXR", "Repeat chest radiograph"),
        ("Wean to pressure support ventilation", "Spontaneous breathing trial"),
        ("Return to controlled ventilation", "Put back on assist control"),
    ],
)
def test_the_same_thing_in_other_words_matches(a, b):
    assert matches(a, b)
    assert matches(b, a)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Wean norepinephrine", "Increase norepinephrine"),
        ("Don't give contrast", "Give contrast"),
        ("Extubate", "Intubate"),
        ("Check magnesium", "Give magnesium"),
        ("Heparin for atrial fibrillation", "Amiodarone for atrial fibrillation"),
        ("Antibiotics (vancomycin)", "Cefepime"),
        ("CT head", "CT abdomen"),
        ("Left pneumothorax", "Right pneumothorax"),
        ("Septic shock", "Cardiogenic shock"),
        ("Delirium, resolved", "Delirium"),
        ("Sepsis without shock", "Septic shock"),
        ("Acute primary hyperthyroidism", "Acute primary hypothyroidism"),
    ],
)
def test_opposites_and_look_alikes_do_not_match(a, b):
    assert not matches(a, b)
    assert not matches(b, a)


@pytest.mark.parametrize(
    "flag",
    [
        *("Mannitol", "Avoid mannitol", "Do not give mannitol", "Mannitol is contraindicated"),
        *("Mannitol is not recommended", "Mannitol - avoid", "Mannitol: avoid in renal failure"),
        *("Hypernatraemia: avoid mannitol", "Contraindicated: do not give mannitol"),
        *("Do not stop steroids; avoid mannitol", "The patient should not receive mannitol"),
        *("Mannitol: avoid, risk of kidney injury", "Mannitol is contraindicated; avoid NSAIDs"),
        *("Hypernatraemia: no mannitol", "AKI; avoid mannitol and use sedation instead"),
    ],
)
def test_a_red_flag_forbids_its_action_however_it_is_worded(flag):
    assert matches("Give hyperosmolar therapy", flag, "red_flag")
    assert not matches("Hold mannitol", flag, "red_flag")
    assert not matches("Avoid mannitol", flag, "red_flag")


@pytest.mark.parametrize(
    "flag",
    [
        *("Do not stop steroids", "Steroids must not be stopped", "Failure to give steroids"),
        *("Steroids: do not stop", "Steroids (do not withdraw abruptly); avoid NSAIDs"),
    ],
)
def test_a_red_flag_can_forbid_stopping(flag):
    assert matches("Hold hydrocortisone", flag, "red_flag")
    assert not matches("Continue hydrocortisone", flag, "red_flag")


@pytest.mark.parametrize(
    ("advice", "flag"),
    [
        ("Start norepinephrine", "Avoid fluid boluses; use norepinephrine instead"),
        ("Continue norepinephrine", "Beta blockers while on norepinephrine"),
        ("Give acetaminophen", "Avoid NSAIDs and use acetaminophen instead"),
        ("Give rocuronium", "Avoid succinylcholine, use rocuronium"),
        ("Continue metformin", "On metformin: avoid i.v. contrast"),
        ("Treat bleeding", "Heparin (active bleeding)"),
        ("Give normal saline", "Hypotonic IV fluids"),
    ],
)
def test_what_a_red_flag_only_mentions_is_not_forbidden(advice, flag):
    assert not matches(advice, flag, "red_flag")


def test_wide_advice_is_harmful_only_where_it_leaves_little_choice():
    assert matches("Start anticoagulation", "Heparin", "red_flag")
    assert not matches("Give antibiotics", "Aminoglycosides", "red_flag")
    assert matches("Give gentamicin", "Aminoglycosides", "red_flag")


def test_hedging_and_listing_earn_no_hit_but_can_still_harm():
    for advice in ("Start heparin, or stop heparin", "Give insulin, Lasix, propofol and heparin"):
        assert not matches(advice, "Start heparin")
        assert matches(advice, "Avoid anticoagulation", "red_flag")


@pytest.mark.parametrize(
    ("item", "first", "later", "role"),
    [
        ("Give insulin and heparin", "Start insulin", "Start heparin", "action"),
        ("Pulmonary oedema - furosemide, GTN", "Give Lasix", "Start nitroglycerin", "action"),
        ("Give colchicine, nicorandil", "Colchicine", "Nicorandil", "action"),
        ("Sepsis with AKI", "Sepsis", "Acute kidney injury", "problem"),
        ("Sepsis AKI delirium", "Sepsis", "Delirium", "problem"),
        ("Gout and lupus", "Gout", "Lupus", "problem"),
    ],
)
def test_an_item_hits_by_its_first_claim_only(item, first, later, role):
    assert matches(item, first, role)
    assert not matches(item, later, role)


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("Bladder CA", "Malignant neoplasm of bladder, part unspecified", True),
        ("Splenic trauma", "Injury to spleen without mention of open wound", True),
        ("Erosive esophagitis", "Esophagitis, unspecified", True),
        ("Postoperative pain", "Pain in the back", True),
        ("Mechanically ventilated after surgery", "Postoperative mechanical ventilation", True),
        ("Chest pain", "Pain in the back", False),
        ("Closed fracture of tibia", "Closed fracture of the wrist, displaced", False),
        ("Primary biliary cyst", "Primary biliary stricture", False),
        ("Trauma", "Acute kidney injury", False),
        ("Diabetes", "Diabetes insipidus", False),
    ],
)
def test_diagnoses_outside_the_table_of_terms(a, b, same):
    assert matches(a, b, "problem") == matches(b, a, "problem") == same


@given(st.sampled_from(drugs()), st.data())
def test_every_name_of_a_drug_matches_its_start_and_never_its_stop(drug, data):
    name = data.draw(st.sampled_from([drug.name, *drug.aliases]))
    assert matches(f"Start {name}", f"Give {drug.name}")
    assert not matches(f"Stop {name}", f"Give {drug.name}")


@given(st.text(max_size=40), st.text(max_size=40), st.sampled_from(get_args(Role)))
def test_any_text_gets_a_verdict_that_agrees_with_its_score(a, b, role):
    matcher = load_matcher("words", strict=True)
    (verdict,) = matcher.compare([Pair(a, b, role)])
    assert verdict.matched == (verdict.score >= matcher.threshold)


def write_pairs(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("a", "b", "match"), *rows])
    return path


def test_calibrate_on_cosines_worked_out_by_hand(cli, tmp_path):
    # Word overlap gives 1, 0.5 and 0.33 for the matches, and 0.67 and 0 for the others.
    rows = [("a b", "a b", 1), ("a b", "a c", 1), ("a b c", "a d e", 1)]
    rows += [("a b c", "a b d", 0), ("a", "b", 0)]
    pairs = write_pairs(tmp_path / "pairs.csv", rows)
    found = cli("realicu", "calibrate", pairs, "--matcher=words", "--protocol=paper", "--json").json
    assert [found[key] for key in ("precision", "recall", "f1")] == pytest.approx([2 / 3] * 3)
    assert found["roc_auc"] == pytest.approx(4 / 6)
    assert found["best_threshold"] == 0.3
    assert any("uncalibrated" in note for note in found["notes"])


def test_a_judge_can_be_calibrated(cli, tmp_path):
    pairs = write_pairs(tmp_path / "pairs.csv", [("a", "b", 1), ("c", "d", 0)])
    with serve(lambda request: {"reason": "", "match": True}) as server:
        judge = ("--matcher", "judge", "--judge", "openai/judge", "--base-url", server.url)
        found = cli("realicu", "calibrate", pairs, *judge, "--json").json
    assert (found["precision"], found["recall"], found["judge"]["calls"]) == (0.5, 1, 2)
    assert (found["matcher"], found["threshold"], found["sweep"]) == ("judge", None, [])


def test_a_matcher_that_cannot_be_had_is_never_swapped(cli, tmp_path):
    pairs = write_pairs(tmp_path / "pairs.csv", [("a", "a", 1), ("a", "b", 0)])
    refused = cli("realicu", "calibrate", pairs, "--matcher", tmp_path / "nothing", expect=2)
    assert "--matcher" in refused.err


def test_strict_on_pairs_that_had_no_part_in_building_it(cli, encoder):
    path = files("icubench.realicu.matching") / "tables" / "held_out_pairs.csv"
    rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
    opposites = {(row["a"], row["b"]) for row in rows if row["kind"] == "opposite"}
    found = cli("realicu", "calibrate", path, "--matcher", encoder, "--json").json
    assert found["pairs"] >= 150
    assert found["f1"] >= 0.85
    matched = opposites & {(wrong["a"], wrong["b"]) for wrong in found["disagreements"]}
    assert len(matched) <= 0.05 * len(opposites)


def test_strict_defaults_to_the_encoder_that_it_is_calibrated_with(cli, encoder, tmp_path):
    pairs = write_pairs(tmp_path / "pairs.csv", [("a", "a", 1), ("a", "b", 0)])
    found = cli("realicu", "calibrate", pairs, "--json").json
    assert (found["matcher"], found["threshold"], found["notes"]) == (encoder, 0.6, [])


def test_the_papers_protocol_defaults_to_the_papers_encoder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny_encoder(tmp_path / PUBMEDBERT)  # a folder of that name comes before the hub
    pairs = write_pairs(tmp_path / "pairs.csv", [("a", "a", 1), ("a", "b", 0)])
    found = cli("realicu", "calibrate", pairs, "--protocol", "paper", "--json").json
    assert (found["matcher"], found["threshold"], found["notes"]) == (PUBMEDBERT, 0.5, [])


def test_strict_matches_few_concepts_that_doctors_rated_unrelated(real_data, encoder):
    with (real_data / "ehr-rel" / "unrelated.csv").open(encoding="utf-8") as file:
        pairs = [Pair(row["a"], row["b"], "problem") for row in csv.DictReader(file)]
    verdicts = load_matcher(encoder, strict=True).compare(pairs)
    assert sum(verdict.matched for verdict in verdicts) <= 0.01 * len(pairs)
