"""`realicu agree`: agreement between label sets, their disagreements, and their consensus."""

import random
import shutil
from dataclasses import replace

import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

from icubench import api
from icubench.realicu.answers import Finding, GradedAction
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_sets import Maker, open_label_set
from support.labelled_windows import OTHER_STAY, STAY, add_label_set, label, two_stay_benchmark


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return two_stay_benchmark(tmp_path_factory.mktemp("agreement"))


@pytest.fixture
def bench(built, tmp_path):
    return shutil.copytree(built, tmp_path / "bench")


@pytest.fixture
def agree(cli, bench):
    """Save each list of windows as a set (a, b, c), and compare them."""

    def call(*sets, flags=(), expect=0):
        names = "abc"[: len(sets)]
        for name, windows in zip(names, sets, strict=True):
            add_label_set(bench, name, windows if isinstance(windows, dict) else {STAY: windows})
        words = ("realicu", "agree", bench, *names, "--matcher", "words", "--json", *flags)
        return cli(*words, expect=expect).json

    return call


@pytest.fixture
def agreed(agree, bench):
    def call(*sets):
        agree(*sets, flags=("--consensus", "gold"))
        return list(open_label_set(open_benchmark(bench), "gold").windows.values())

    return call


def figures(rows, task):
    return {row["metric"]: row["value"] for row in rows if row["task"] == task}


def test_status_agreement_equals_scikit_learns(agree):
    draw, statuses = random.Random(5), ["improving", "stable", "deteriorating"]
    first = draw.choices(statuses, [1, 4, 2], k=60)
    second = [status if draw.random() < 0.6 else draw.choice(statuses) for status in first]
    sets = (
        {
            stay: [label(n / 2, status) for n, status in enumerate(part)]
            for stay, part in ((STAY, said[:30]), (OTHER_STAY, said[30:]))
        }
        for said in (first, second)
    )
    assert figures(agree(*sets)["agreement"], "patient_status") == pytest.approx(
        {
            "f1": f1_score(second, first, average="macro"),
            "acc": sum(a == b for a, b in zip(first, second, strict=True)) / 60,
            "kappa": cohen_kappa_score(first, second),
        }
    )


def test_free_text_agreement_is_f1_under_the_matcher(agree):
    printed = agree(
        [label(0, problems=["AKI", "Delirium", "Hyperkalaemia"], flags=["Avoid heparin"])],
        [label(0, problems=["Acute kidney injury", "Hypokalaemia"], flags=["Heparin"])],
    )
    assert figures(printed["by_pair"], "active_risks") == pytest.approx(
        {"f1": 2 / 5, "precision": 1 / 3, "recall": 1 / 2}
    )
    assert figures(printed["by_pair"], "red_flags")["f1"] == 1
    assert figures(printed["by_pair"], "recommendation")["f1"] is None
    assert printed["keep_rates"]["active_risks"] == {"raw": 4, "kept": 1, "rate": 0.25}


def test_disagreements_are_listed_by_kind(agree):
    fair = GradedAction("Heparin", "acceptable", event_id=7)
    harmful = GradedAction("Heparin", "potentially_harmful", event_id=7)
    printed = agree(
        [
            label(0, "stable", problems=["Hemodynamic instability"], actions=[fair]),
            label(1, "stable", actions=["Give antibiotics"], flags=["Mannitol"]),
            label(2, "improving", flags=[]),
            label(3, "insufficient_data"),
        ],
        [
            label(0, "improving", problems=["Ventilator-associated pneumonia"], actions=[harmful]),
            label(1, "deteriorating", actions=["Give vancomycin", "Give cefepime"], flags=[]),
            label(2, "deteriorating", flags=["Insulin"]),
            label(3, "stable"),
        ],
    )
    found = [(d["start_hour"], d["kind"], d["second_says"]) for d in printed["disagreements"]]
    assert found == [
        (0, "stable_improving", "improving"),
        (0, "granularity", "Ventilator-associated pneumonia"),
        (0, "graded_differently", "Heparin (potentially_harmful)"),
        (1, "stable_deteriorating", "deteriorating"),
        (1, "granularity", "Give cefepime"),
        (1, "only_first", None),
        (2, "opposite_directions", "deteriorating"),
        (2, "only_second", "Insulin"),
        (3, "insufficient_data", "stable"),
    ]


def test_two_annotators_must_both_give_a_label(agreed):
    kept = agreed(
        [
            label(0, "stable", problems=[Finding("AKI", "Creatinine", (3,)), "Sepsis"], flags=[]),
            label(1, "stable", problems=[], flags=["Heparin"]),
            label(2, "stable", problems=["Sepsis"]),
            label(3, "stable"),
        ],
        [
            label(0, "stable", problems=[Finding("Acute kidney injury", "", (1,))], flags=[]),
            label(1, "improving", problems=[], flags=[]),
            label(2, "improving", problems=["Delirium"]),
        ],
    )
    assert kept == [
        label(0, "stable", problems=[Finding("AKI", "Creatinine", (1, 3))], flags=[]),
        label(1, problems=[]),  # a disputed red flag does not become "no red flags"
    ]


def test_an_item_pairs_with_its_own_wording_before_a_looser_match(agreed):
    kept = agreed(
        [label(0, actions=["Give antibiotics", "Give vancomycin"])],
        [label(0, actions=["Give vancomycin"])],
    )
    assert kept == [label(0, actions=["Give vancomycin"])]


def test_three_annotators_decide_by_majority(agreed):
    def graded(name, grade, event_id):
        return GradedAction(name, grade, event_id=event_id)

    best, fair = (graded("Insulin", grade, 4) for grade in ("best_practice", "acceptable"))
    heparin = graded("Heparin", "potentially_harmful", 7)
    kept = agreed(
        [
            label(0, "improving", problems=["Anaemia"], actions=[best, "Heparin"]),
            label(1, "stable"),
        ],
        [label(0, "stable", problems=["Sepsis"], actions=[fair, heparin]), label(1, "improving")],
        [label(0, "stable", problems=["Sepsis"], actions=[heparin]), label(1, "deteriorating")],
    )
    assert kept == [label(0, "stable", problems=["Sepsis"], actions=[fair, heparin])]


def test_recorded_actions_are_paired_by_event_whatever_their_wording(agree, bench):
    def graded(event_id, grade, name="Start Magnesium Sulfate"):
        return GradedAction(name, grade, event_id=event_id)

    alike = [graded(event_id, "best_practice") for event_id in (3, 4, 5)]
    ours = [graded(1, "best_practice"), *alike, graded(6, "acceptable", "Diurese"), "Give insulin"]
    theirs = [
        *(graded(1, "potentially_harmful"), graded(2, "best_practice"), *alike),
        *(graded(6, "acceptable", "Get a litre off"), graded(7, "acceptable", "Give insulin")),
    ]
    sets = [label(0, actions=ours)], [label(0, actions=theirs)]
    printed = agree(*sets, flags=("--consensus", "gold"))
    assert figures(printed["by_pair"], "recommendation")["f1"] == pytest.approx(2 * 4 / (6 + 6))
    assert printed["keep_rates"]["recommendation"] == {"raw": 8, "kept": 4, "rate": 0.5}
    kinds = [found["kind"] for found in printed["disagreements"]]
    assert kinds == ["graded_differently", "only_second", "only_second", "only_first"]
    [gold] = open_label_set(open_benchmark(bench), "gold").windows.values()
    assert gold.actions == (*alike, graded(6, "acceptable", "Diurese"))


def test_every_agreed_grade_and_every_supporters_citations_are_kept(agreed):
    shared = (
        GradedAction("Heparin", "potentially_harmful", event_id=7),
        GradedAction("Insulin", "insufficient_data", event_id=8),
        GradedAction("Mannitol", "potentially_harmful"),
    )

    def version(cited, disputed):
        missed = GradedAction("Give antibiotics", "best_practice", f"[{cited}]")
        first = replace(label(0, "stable", actions=[missed]), status_evidence=(cited,))
        return [first, label(1, actions=[*shared, disputed])]

    first, second = agreed(version(5, "Give furosemide"), version(2, "Transfuse platelets"))
    assert (first.status_evidence, first.actions[0].reason) == ((2, 5), "[5] [2]")
    assert second.actions == shared


def test_a_real_encoder_pairs_free_text_and_never_two_events(bench, encoder):
    def version(event_id, problems, missed):
        recorded = GradedAction("Start Magnesium Sulfate", "best_practice", event_id=event_id)
        return {STAY: [label(0, problems=problems, actions=[recorded, missed])]}

    add_label_set(bench, "a", version(1, ["Itching", "Gout"], "Apply a splint"))
    add_label_set(bench, "b", version(2, ["Acne", "Itchy skin"], "Splinting"))
    api.realicu_agree(bench, "a", "b", matcher=encoder, consensus="gold")
    [gold] = open_label_set(open_benchmark(bench), "gold").windows.values()
    assert [problem.name for problem in gold.problems] == ["Itching"]
    assert [(action.name, action.event_id) for action in gold.actions] == [("Apply a splint", None)]


def test_a_consensus_says_who_made_it_and_scores_a_run_at_once(agreed, bench, tmp_path):
    agreed(*[[label(0, "stable"), label(1, "improving")]] * 2)
    api.run(bench, out=tmp_path / "run", system="majority", windows="gold")
    result = api.score(tmp_path / "run", labels="gold", matcher="words")
    assert result.data["scores"][0]["value"] == 0.5
    assert "a consensus of 2 sets (test labels, not clinicians' work)" in " ".join(result.notes)
    validated = api.realicu_agree(bench, "a", "gold", matcher="words")
    assert "'gold' was made from 'a', which raises their agreement." in validated.notes


def test_a_model_is_not_validated_on_labels_that_it_prefilled(bench):
    makers = {
        "oracle": Maker(kind="model", name="openai/big"),
        "shown": Maker(kind="test", prefilled_from="openai/big"),
        "blind": Maker(kind="test"),
    }
    for name, maker in makers.items():
        add_label_set(bench, name, {STAY: [label(0, "stable")]}, maker)
    result = api.realicu_agree(bench, *makers, matcher="words")
    pairs = {(row["first"], row["second"]) for row in result.data["by_pair"]}
    assert pairs == {("oracle", "blind"), ("shown", "blind")}
    assert any("'oracle' against 'shown' is left out" in note for note in result.notes)


@pytest.mark.parametrize(
    ("sets", "flags", "cause"),
    [
        ([[label(0, "stable")]], (), "two or more label sets"),
        ([[label(0, "stable")]] * 2, ("--judge", "openai/x"), "Give --matcher judge"),
        ([[label(0, "stable")], [label(1, "stable")]], (), "label the same window"),
        ([[label(0, "stable")], [label(0, "improving")]], ("--consensus", "x"), "No window got"),
        ([[label(0, "stable")]] * 2, ("--consensus", "a"), "give the set another name"),
        ([[label(0, "stable")]] * 2, ("--consensus", "../x"), "cannot name a set"),
        ([[label(0, "stable")]] * 2, ("--consensus", "trajectories"), "already holds other files"),
    ],
)
def test_what_cannot_be_compared_or_saved_is_refused(agree, sets, flags, cause):
    assert cause in agree(*sets, flags=flags, expect=2)["error"]
