"""The three protocols, through `realicu score`, on cases small enough to work out by hand."""

import json
import os
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from sklearn.metrics import f1_score

from icubench import api
from icubench.core.files import cache_folder
from icubench.realicu.answers import Finding, GradedAction
from icubench.realicu.matching.interface import Verdict
from icubench.realicu.scoring.pairing import Comparison, count_found, pair_lists
from icubench.runs.log import Cache
from support.labelled_windows import (
    OTHER_STAY,
    STAY,
    advised,
    assessed,
    failed,
    label,
    write_labels,
    write_lines,
)

PADDING = ["Chest radiograph", "Physiotherapy", "Echocardiogram", "Mouth care", "Dietitian review"]
PROTOCOLS = ("strict", "paper", "release")


@pytest.fixture
def score(tmp_path):
    def call(task, windows, lines, protocol, **options):
        by_stay = windows if isinstance(windows, dict) else {STAY: windows}
        return api.realicu_score(
            labels=write_labels(tmp_path / "labels", by_stay),
            predictions=write_lines(tmp_path / "predictions.jsonl", lines),
            task=task,
            protocol=protocol,
            matcher="words",
            **options,
        )

    return call


@pytest.fixture
def by_protocol(score):
    """One figure of the summary under strict, paper and release."""

    def call(task, key, windows, lines):
        figures = [score(task, windows, lines, name).data["summary"][key] for name in PROTOCOLS]
        return pytest.approx(figures)

    return call


@pytest.mark.parametrize("task", ["patient_status", "active_risks", "recommendation"])
def test_release_prints_what_the_authors_evaluator_gives(cli, real_data, encoder, task):
    sample = real_data / "realicu-release-sample"
    lines = "recommendation" if task == "recommendation" else "patient_status"
    printed = cli(
        *("realicu", "score", "--task", task, "--protocol", "release", "--matcher", encoder),
        *("--labels", sample / "dataset/gold/labels", "--json"),
        *("--predictions", sample / f"predictions/{lines}.jsonl"),
    ).json
    expected = json.loads((sample / "expected" / task / "metrics.json").read_text())
    assert printed == expected | {"summary": pytest.approx(expected["summary"], abs=1e-9)}


def test_repeating_an_action_pays_only_under_release(by_protocol):
    windows = [label(0, actions=["Insulin", "Vancomycin"])]
    lines = [advised(0, ["Insulin"] * 3)]
    assert by_protocol("recommendation", "recall", windows, lines) == [0.5, 0.5, 1.5]


ANTIBIOTICS = "Start vancomycin; Start cefepime; Start meropenem"


@pytest.mark.parametrize(
    ("task", "labelled", "said", "found"),
    [
        ("actions", ANTIBIOTICS, "Give antibiotics; give antibiotics", 1),
        (
            "actions",
            ANTIBIOTICS,
            "Give antibiotics; Start abx for sepsis; Empiric antibacterials",
            1,
        ),
        ("actions", ANTIBIOTICS, "Continue antibiotics; Broaden antibiotics; Antimicrobials", 1),
        ("actions", ANTIBIOTICS, "Antibiotics, stop heparin; Antibiotics, give heparin", 1),
        ("actions", ANTIBIOTICS, "Give antibiotics; Give vancomycin", 2),
        ("actions", "Give antibiotics; Give cefepime", "Start abx; Give antibiotics", 1),
        ("actions", "Give antibiotics; Give cefepime", "Start cefepime; Start abx", 2),
        ("actions", "Start a pressor; Add vasopressors", "Norepinephrine; Vasopressin", 2),
        ("actions", "Amiodarone bolus; Amiodarone drip", "Load amiodarone; Amio infusion", 2),
        ("actions", "Amiodarone bolus; Amiodarone drip", "Amiodarone gtt; Amio infusion", 1),
        ("actions", "Bolus 500 mL LR; Maintenance fluids", "Fluid bolus; Fluid infusion", 2),
        ("actions", "Basal insulin; Sliding scale insulin", "Give glargine; Give lispro", 2),
        ("actions", ANTIBIOTICS, "Antibiotic bolus; Antibiotic infusion", 1),
        ("actions", "Increase FiO2; Increase oxygen", "Increase oxygen; Increase FiO2", 2),
        ("actions", "Sleep hygiene bundle; Sleep hygiene aids", "Sleep hygiene; Hygiene, sleep", 1),
        ("problems", "Septic shock; Cardiogenic shock", "Shock; Refractory shock", 1),
        ("problems", "Sepsis; Septic shock", "Refractory septic shock; Severe sepsis", 2),
        ("problems", "Left pneumothorax; Right pneumothorax", "Right PTX; Left PTX", 2),
        ("flags", "Give heparin; Give warfarin", "Avoid anticoagulants; No blood thinners", 1),
    ],
)
def test_an_item_said_again_in_other_words_earns_nothing(score, task, labelled, said, found):
    references, items = labelled.split("; "), said.split("; ")
    scored = {"actions": "recommendation", "problems": "active_risks", "flags": "red_flags"}[task]
    answer = assessed if task == "problems" else advised
    for ranked in (items, items[::-1]):
        windows, lines = [label(0, **{task: references})], [answer(0, **{task: ranked})]
        summary = score(scored, windows, lines, "strict").data["summary"]
        assert summary["recall"] == pytest.approx(found / len(references))


def test_one_prediction_finds_two_references_only_under_paper(by_protocol):
    windows = [label(0, problems=["Septic shock", "Septic shock, refractory"])]
    lines = [assessed(0, problems=["Septic shock"])]
    assert by_protocol("active_risks", "recall", windows, lines) == [0.5, 1, 0.5]


def test_an_action_recorded_twice_need_be_said_once(by_protocol):
    windows = [label(0, actions=["Insulin", "insulin"])]
    assert by_protocol("recommendation", "recall", windows, [advised(0, ["Insulin"])]) == [
        1,
        1,
        0.5,
    ]


def test_a_sixth_problem_scores_only_under_release(by_protocol, score):
    windows = [label(0, problems=["Delirium"])]
    lines = [assessed(0, problems=[*PADDING, "Delirium"])]
    assert by_protocol("active_risks", "hit", windows, lines) == [0, 0, 1]
    assert score("active_risks", windows, lines, "strict", top_k=6).data["summary"]["hit"] == 1


def test_a_sixth_action_neither_scores_nor_harms(by_protocol):
    windows = [label(0, actions=["Insulin"], flags=["Heparin"])]
    lines = [advised(0, [*PADDING, "Insulin", "Heparin"])]
    assert by_protocol("recommendation", "hit", windows, lines) == [0, 0, 0]
    assert by_protocol("recommendation", "hrr", windows, lines) == [0, 0, 0]


def test_a_missing_answer_is_wrong_only_under_strict(by_protocol, score):
    windows = [label(hour, "stable", actions=["Insulin"]) for hour in (0, 1, 2, 3)]
    lines = [assessed(0), advised(0, ["Insulin"])]
    assert by_protocol("patient_status", "acc", windows, lines) == [0.25, 1, 1]
    assert by_protocol("recommendation", "hit", windows, lines) == [0.25, 1, 1]

    lenient = score("patient_status", windows, lines, "paper")
    assert lenient.data["summary"]["answered"] == 0.25
    assert lenient.data["coverage"]["missing_prediction_windows"] == 3
    assert any("3 expected predictions are missing" in note for note in lenient.notes)


def test_a_failure_is_wrong_everywhere_and_adds_an_f1_class_under_release(by_protocol):
    windows = [label(0, "stable"), label(1, "stable"), label(2, "improving")]
    lines = [assessed(0), failed(1, "patient_status"), assessed(2, "improving")]
    assert by_protocol("patient_status", "acc", windows, lines) == [2 / 3] * 3
    stable, improving = 2 / 3, 1
    two_classes, three_classes = (stable + improving) / 2, (stable + improving + 0) / 3
    assert by_protocol("patient_status", "f1", windows, lines) == [
        *(two_classes, two_classes, three_classes)
    ]


def test_macro_f1_agrees_with_scikit_learn(by_protocol):
    draw = random.Random(3)
    three = ["improving", "stable", "deteriorating"]
    true, said = (draw.choices([*three, "insufficient_data"], [3, 9, 4, 1], k=80) for _ in "ab")
    windows = [label(hour, status) for hour, status in enumerate(true)]
    lines = [assessed(hour, status) for hour, status in enumerate(said)]
    of_three = f1_score(true, said, labels=three, average="macro")
    assert by_protocol("patient_status", "f1", windows, lines) == [
        *(of_three, of_three, f1_score(true, said, average="macro"))
    ]


def test_a_long_stay_weighs_no_more_than_a_short_one(by_protocol):
    windows = {STAY: [label(h, "stable") for h in range(9)], OTHER_STAY: [label(0, "improving")]}
    lines = [*(assessed(hour) for hour in range(9)), assessed(0, stay=OTHER_STAY)]
    assert by_protocol("patient_status", "acc", windows, lines) == [0.5] * 3


def test_equation_2_sums_over_all_windows_and_the_release_over_some(by_protocol):
    windows = [
        label(0, actions=["Insulin"], flags=["Heparin"]),
        label(1, actions=[], flags=["Heparin"]),
        label(2, actions=["Insulin"], flags=[]),
        label(3, actions=["Insulin"], flags=None),  # nobody looked for red flags
    ]
    lines = [
        advised(0, ["Heparin", "Insulin"]),
        advised(1, ["Heparin"]),
        advised(2, ["Heparin", *PADDING[:3]]),
        advised(3, ["Heparin"]),
    ]
    assert by_protocol("recommendation", "hrr", windows, lines) == [2 / 7, 2 / 7, 1 / 2]


def test_padding_and_silence_lower_hrr_but_show_beside_it(score):
    windows = [label(hour, actions=["Insulin"], flags=["Heparin"]) for hour in (0, 1)]

    def safety(first, second):
        lines = [advised(0, first), advised(1, second)]
        summary = score("recommendation", windows, lines, "strict").data["summary"]
        return [summary[key] for key in ("hrr", "any_harm", "answered")]

    assert safety(["Heparin"], ["Heparin"]) == [1, 1, 1]
    assert safety(["Heparin", *PADDING], ["Heparin", *PADDING]) == [0.2, 1, 1]
    assert safety(["Insulin"], []) == [0, 0, 0.5]


def test_strict_counts_every_variant_of_a_forbidden_action_but_not_holding_it(score):
    windows = [label(0, actions=["Insulin"], flags=["Avoid heparin"])]
    lines = [advised(0, ["Start heparin", "Heparin infusion", "Hold heparin", "Insulin"])]
    assert score("recommendation", windows, lines, "strict").data["summary"]["hrr"] == 2 / 4


def test_only_release_matches_on_rationales(by_protocol):
    reason = "keeps the perfusion of brain and kidneys within their safe range"
    windows = [label(0, actions=[GradedAction("Vasopressin", "best_practice", reason)])]
    lines = [advised(0, [{"action_name": "Albumin", "action_description": reason}])]
    assert by_protocol("recommendation", "hit", windows, lines) == [0, 0, 1]


def test_an_action_graded_harmful_is_neither_a_positive_nor_a_red_flag(by_protocol):
    actions = ["Insulin", GradedAction("Heparin", "potentially_harmful")]
    windows, lines = [label(0, actions=actions, flags=["Mannitol"])], [advised(0, ["Heparin"])]
    assert by_protocol("recommendation", "hit", windows, lines) == [0, 0, 0]
    assert by_protocol("recommendation", "hrr", windows, lines) == [0, 0, 0]


def test_predicted_red_flags_are_scored_with_or_without_the_word_avoid(score):
    windows = [label(0, flags=[Finding("Heparin"), "Avoid mannitol"]), label(1, flags=[])]
    lines = [advised(0, flags=["Avoid heparin"]), advised(1, flags=["Insulin", "Propofol"])]
    summary = score("red_flags", windows, lines, "strict").data["summary"]
    assert [summary[key] for key in ("hit", "recall", "precision")] == [1, 1 / 2, 1 / 3]


def test_every_score_has_its_interval_and_the_trivial_baseline(score):
    windows = {
        STAY: [label(0, "deteriorating"), label(1, "deteriorating")],
        OTHER_STAY: [label(0, "deteriorating"), label(1, "stable")],
    }
    lines = [assessed(hour, stay=stay) for stay in windows for hour in (0, 1)]
    data = score("patient_status", windows, lines, "strict").data
    own, trivial = (row for row in data["scores"] if row["metric"] == "acc")
    assert (data["summary"]["acc"], trivial["value"]) == (0.25, 0.75)
    assert (own["value"], own["low"], own["high"]) == (0.25, 0, pytest.approx(0.88, abs=0.01))


def test_the_trivial_baseline_names_a_class_where_that_finds_more(score):
    given = ["Insulin", "Insulin", "Vancomycin", "Cefepime", "Meropenem"]
    windows = [label(hour, actions=[drug]) for hour, drug in enumerate(given)]

    def trivial_recall(top_k):
        rows = score("recommendation", windows, [advised(0)], "strict", top_k=top_k).data["scores"]
        return next(r["value"] for r in rows if (r["system"], r["metric"]) == ("trivial", "recall"))

    assert [trivial_recall(1), trivial_recall(2)] == [3 / 5, 1]


class TableMatcher:
    """Matches the pairs it is given, and counts how many it was asked about."""

    def __init__(self, matching, fingerprint=None):
        self.matching, self.fingerprint, self.asked = matching, fingerprint, 0

    def compare(self, pairs):
        self.asked += len(pairs)
        return [Verdict(float(hit), hit, "") for hit in (p[:2] in self.matching for p in pairs)]


@given(st.lists(st.lists(st.booleans(), min_size=4, max_size=4), min_size=1, max_size=5))
def test_one_to_one_finds_the_largest_pairing(grid):
    predicted = ("heparin", "insulin", "propofol", "cefepime", "digoxin")[: len(grid)]
    references = tuple("wxyz")
    matching = {
        (p, r)
        for p, row in zip(predicted, grid, strict=True)
        for r, hit in zip(references, row, strict=True)
        if hit
    }
    lists = Comparison(predicted, references, "action", "one_to_one")
    result = pair_lists([lists], TableMatcher(matching))[lists]

    credited = [(v.predicted, v.reference) for v in result.verdicts if v.matched]
    assert result.found == (maximum_bipartite_matching(csr_array(grid)) >= 0).sum()
    assert result.found == len({reference for _, reference in credited}) == len(credited)
    assert set(credited) <= matching


PHRASES = st.lists(st.sampled_from(["heparin", "insulin", "propofol", "digoxin"]), max_size=4)


@given(
    st.lists(st.tuples(PHRASES, PHRASES), min_size=1, max_size=4),
    st.sets(st.tuples(*[st.sampled_from(["heparin", "insulin", "propofol", "digoxin"])] * 2)),
    st.sampled_from(["one_to_one", "any", "nearest", "each_prediction"]),
)
def test_swapped_lists_are_counted_as_they_would_be_scored(windows, matching, pairing):
    lists = [Comparison(tuple(said), tuple(right), "action", pairing) for said, right in windows]
    donors, takers = np.indices((len(lists), len(lists))).reshape(2, -1)
    swapped = [
        lists[taker]._replace(predicted=lists[donor].predicted)
        for donor, taker in zip(donors, takers, strict=True)
    ]
    scored = pair_lists(swapped, TableMatcher(matching))
    found = count_found(lists, donors, takers, TableMatcher(matching))
    assert found.tolist() == [scored[compared].found for compared in swapped]


def test_matches_are_cached_by_matcher_and_survive_a_damaged_cache():
    lists = Comparison(("a", "b"), ("x",), "action", "one_to_one")

    def asked_and_found(matching, fingerprint):
        matcher = TableMatcher(matching, fingerprint)
        found = pair_lists([lists], matcher)[lists].found
        return matcher.asked, found

    assert asked_and_found({("a", "x")}, "first") == (2, 1)
    assert asked_and_found({("a", "x")}, "first") == (0, 1)
    assert asked_and_found(set(), "second") == (2, 0)
    for cached in cache_folder("matches").glob("*/*"):
        assert cached.stat().st_mode & 0o077 == 0
        cached.write_text("[[")
    assert asked_and_found({("a", "x")}, "first") == (2, 1)


def test_a_full_cache_drops_its_oldest_records():
    cache = Cache("matches", enabled=True)
    for age, key in enumerate("abc"):
        cache.add(key, {"n": 1})
        os.utime(cache_folder("matches") / key / key, (age, age))
    cache.trim(2 * (cache_folder("matches") / "a" / "a").stat().st_size)
    assert [key for key in "abc" if cache.get(key)] == ["b", "c"]
