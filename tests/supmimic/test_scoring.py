import math
import random
import shutil
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

from icubench import api
from icubench.core.errors import InputError
from icubench.core.stats import point_value
from icubench.runs.folder import open_run
from icubench.supmimic.dataset import Item
from icubench.supmimic.scoring import score_run
from icubench.supmimic.scoring.confidence import confidence_measures
from icubench.supmimic.scoring.metrics import ItemResult, verdict_measures
from icubench.supmimic.systems import Prediction
from support.batch_service import through_batches
from support.damage import without_digests
from support.fake_server import serve
from support.supmimic_tables import question, run_scripted, says

# Yu et al., SUP-MIMIC (arXiv 2608.29582v1), Table 1: accuracy on BA, DDT and DCT; ADR; SRS.
TABLE_1 = {
    "Llama3.3-70B": (0.3572, 0.5806, 0.3659, 0.4346, 0.1646),
    "Qwen2.5-7B": (0.2986, 0.4995, 0.3115, 0.3699, 0.1178),
    "Qwen2.5-14B": (0.3263, 0.5795, 0.2825, 0.3961, 0.1320),
    "Qwen2.5-32B": (0.5619, 0.6163, 0.3462, 0.5081, 0.2595),
    "Mistral-7B": (0.2639, 0.4927, 0.1561, 0.3042, 0.0732),
    "DeepSeek-V3": (0.4769, 0.6070, 0.5287, 0.5375, 0.2702),
    "GLM-4.7": (0.2564, 0.6305, 0.3489, 0.4119, 0.1203),
    "HuatuoGPT-o1-8B": (0.5222, 0.6015, 0.5055, 0.5431, 0.2879),
    "MedReason-8B": (0.4384, 0.6079, 0.4655, 0.5039, 0.2332),
    "GPT-3.5": (0.4036, 0.5290, 0.4421, 0.4582, 0.1952),
    "GPT-4o": (0.4821, 0.6766, 0.5172, 0.5586, 0.2852),
    "Gemini-2.5 Flash": (0.3983, 0.6184, 0.4833, 0.5000, 0.2177),
    "Claude Sonnet 4.5": (0.2654, 0.5737, 0.4061, 0.4151, 0.1281),
}


def answered(item, probability, repeat=1):
    verdict = None if probability is None else probability >= 0.5
    return ItemResult(item, Prediction("model", repeat, "", 0, "ok", verdict, probability))


def values(measures):
    return {(measure.task, measure.metric): point_value(measure) for measure in measures}


@pytest.mark.parametrize("model", TABLE_1)
def test_the_papers_table_1_follows_from_its_accuracies(model):
    *accuracies, adr, srs = TABLE_1[model]
    items = [Item("428", task, 1, 0, True) for task in ("BA", "DDT", "DCT")]
    measures = {m.metric: m for m in verdict_measures([answered(item, 1) for item in items])}
    counts = np.array([[count for accuracy in accuracies for count in (accuracy, 1)]])
    for metric, printed in (("adr_from_accuracy", adr), ("srs_from_accuracy", srs)):
        assert measures[metric].formula(counts, np.ones((1, 1))) == pytest.approx(printed, abs=1e-4)


def test_equations_6_to_9_on_a_worked_example():
    answers = {
        "BA": [[(True, 1)], [(True, 0)], [(False, 0)], [(False, 0)]],
        "DDT": [[(True, 1), (False, 0)], [(True, 1), (False, 1)]],
        "DCT": [[(True, 1), (True, 1)], [(True, 1), (True, None)], [(True, 0), (True, 0)]],
    }
    results = [
        answered(Item("428", task, number, stay, label), probability)
        for task, units in answers.items()
        for number, unit in enumerate(units)
        for stay, (label, probability) in enumerate(unit)
    ]
    expected = {
        ("DDT", "pdra"): 1 / 2,
        ("DCT", "pdra"): 1 / 3,
        ("DCT", "accuracy"): 3 / 6,
        ("DCT", "degradation"): 3 / 4 - 3 / 6,
        ("overall", "adr"): (3 / 4 + 1 / 2 + 1 / 3) / 3,
        ("overall", "srs"): 3 / 4 * math.sqrt(1 / 2 * 1 / 3),
        ("overall", "adr_from_accuracy"): (3 / 4 + 3 / 4 + 3 / 6) / 3,
        ("overall", "srs_from_accuracy"): 3 / 4 * math.sqrt(3 / 4 * 3 / 6),
        ("overall", "sick_recall"): 6 / 10,
        ("overall", "healthy_recall"): 3 / 4,
        ("overall", "missed_diagnosis_rate"): 4 / 10,
    }
    found = values(verdict_measures(results))
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert found["DCT", "healthy_recall"] is None


def test_a_pair_must_be_right_within_one_run():
    a, b = (Item("428", "DCT", 1, stay, True) for stay in (1, 2))
    results = [answered(a, 1, 1), answered(b, 0, 1), answered(a, 0, 2), answered(b, 1, 2)]
    found = values(verdict_measures(results))
    assert (found["DCT", "accuracy"], found["DCT", "pdra"]) == (0.5, 0)


def test_the_equal_error_threshold_is_fitted_on_the_other_diagnoses():
    # Each diagnosis separates perfectly, but at a threshold that fails on the other.
    probabilities = {"A": (0.1, 0.2), "B": (0.8, 0.9)}
    results = [
        answered(Item(diagnosis, "BA", label, label, bool(label)), own[label])
        for diagnosis, own in probabilities.items()
        for label in (0, 1)
    ]
    found = values(confidence_measures(results))
    assert (
        found["overall", "sick_recall_at_eer"] == found["overall", "healthy_recall_at_eer"] == 0.5
    )
    assert values(confidence_measures(results[:2]))["overall", "sick_recall_at_eer"] is None


def test_the_equal_error_threshold_corrects_a_bias_to_healthy():
    results = [
        answered(Item(diagnosis, "BA", label, label, bool(label)), (0.1, 0.4)[label])
        for diagnosis in "ABC"
        for label in (0, 1)
    ]
    found = values(confidence_measures(results))
    assert found["overall", "missed_diagnosis_rate_at_half"] == 1
    assert found["overall", "missed_diagnosis_rate_at_eer"] == 0
    assert found["overall", "confidence_gap"] is None  # it never says yes


@pytest.fixture(scope="module")
def noisy(made_up, tmp_path_factory):
    """A run of a model that is often right, and whose replies on a few items are unreadable."""

    def probability(diagnosis, stay):
        draw = random.Random(f"{diagnosis} {stay}")
        if draw.random() < 0.06:
            return None
        return round(0.2 * (stay in made_up.sick[diagnosis]) + 0.7 * draw.random(), 2)

    def reply(request):
        return "Sorry." if (given := probability(*question(request))) is None else says(given)

    run = tmp_path_factory.mktemp("noisy") / "run"
    run_scripted(made_up.folder, run, reply, repeats=2)
    given = {item: probability(item.diagnosis, item.stay_id) for item in made_up.benchmark.items}
    right = {item: p is not None and (p >= 0.5) == item.label for item, p in given.items()}
    return SimpleNamespace(run=run, scores=score_run(open_run(run)), given=given, right=right)


def test_failures_count_as_wrong_and_the_baselines_stand_beside(cli, noisy):
    printed = cli("score", noisy.run, "--json").json["scores"]
    found = {(row["system"], row["task"], row["metric"]): row for row in printed}
    accuracy = found["model", "overall", "accuracy"]
    assert accuracy["value"] == pytest.approx(np.mean(list(noisy.right.values())))
    assert accuracy["low"] < accuracy["value"] < accuracy["high"]
    assert accuracy["n"] == len(noisy.given)
    failed = 2 * list(noisy.given.values()).count(None)
    assert noisy.scores.tables[3].rows == [("model", "unparsable", failed)]
    coverage = noisy.scores.details["coverage"]["model"]
    assert sum(task["failed_items"] for task in coverage.values()) == failed
    assert coverage["DCT"]["scored_items"] == 2 * 6 * 6
    assert [found["yes", "overall", metric]["value"] for metric in ("adr", "srs")] == [0.5, 0]
    assert found["no", "overall", "healthy_recall"]["value"] == 1
    assert found["coin", "overall", "accuracy"]["value"] == pytest.approx(0.5, abs=0.15)
    assert found["model", "DCT", "roc_auc"]["value"] is None


def test_roc_and_pr_agree_with_scikit_learn(noisy):
    labels = [item.label for item in noisy.given]
    scores = [(-1 if i.label else 2) if p is None else p for i, p in noisy.given.items()]
    found = values(noisy.scores.measures["model"])
    assert found["overall", "roc_auc"] == pytest.approx(sk.roc_auc_score(labels, scores))
    precision = sk.average_precision_score(labels, scores)
    assert found["overall", "average_precision"] == pytest.approx(precision)

    curves = noisy.scores.analyses["model"].curves
    assert set(curves) == {"overall", "BA", "DDT"}
    place = curves["overall"].thresholds.tolist().index(0.37)
    called = np.array(scores) >= 0.37
    drawn = curves["overall"].sick_recall[place], curves["overall"].precision[place]
    assert drawn == pytest.approx(
        (sk.recall_score(labels, called), sk.precision_score(labels, called))
    )

    given = np.array([p for p in noisy.given.values() if p is not None])
    gap = np.mean(1 - given[given < 0.5]) - np.mean(given[given >= 0.5])
    assert found["overall", "confidence_gap"] == pytest.approx(gap)


def test_chapter_tests_agree_with_scipy(noisy):
    marks = defaultdict(list)
    for item, right in noisy.right.items():
        marks[item.task, item.diagnosis].append(right)
    chapters = {"Circulatory": ["410", "427", "428"], "Respiratory": ["486", "507", "518"]}

    def accuracies(task, chapter):
        return [np.mean(marks[task, diagnosis]) for diagnosis in chapters[chapter]]

    analysis = noisy.scores.analyses["model"]
    assert len(analysis.chapters) == len(noisy.scores.breakdown_details["chapters"]) == 6
    assert [len(table.rows) for table in noisy.scores.breakdown_tables[1:]] == [3, 6, 3]
    for score in analysis.chapters:
        own = accuracies(score.task, score.chapter)
        assert score.accuracy == pytest.approx(np.mean(own))
        if score.task != "BA":
            expected = stats.ttest_rel(own, accuracies("BA", score.chapter)).pvalue
            assert score.p == pytest.approx(expected)
    for anova in analysis.anova:
        expected = stats.f_oneway(*(accuracies(anova.task, chapter) for chapter in chapters))
        assert (anova.f, anova.p) == pytest.approx(tuple(expected))


def test_a_judge_attributes_errors_once_and_later_scoring_finds_them(made_up, tmp_path):
    run = tmp_path / "run"

    def reply(request):
        return "Sorry." if question(request)[0] == "410" else says(0.1)

    def judge(request):
        mode = "biomarker_omission" if question(request)[0] != "427" else "bad luck"
        return {"analysis": "Scripted.", "mode": mode}

    run_scripted(made_up.folder, run, reply)
    with serve(judge) as server:
        api.score(run, judge="openai/judge", base_url=server.url, dry_run=True)
        assert score_run(open_run(run)).attributions is None
        api.score(run, judge="openai/judge", base_url=server.url)
    assert all(stay in made_up.sick[name] for name, stay in map(question, server.requests))
    assert "coding: present\nModel's verdict: absent" in server.requests[0].user

    scores = score_run(open_run(run))
    table = scores.tables[-1]
    assert scores.details["failure_modes"]["errors"]["no_answer"] == 22
    assert "model-labelled by openai/judge" in table.title
    # A diagnosis has 22 items, and 14 of them are positive.
    assert {mode: errors for mode, errors, _ in table.rows if errors} == {
        "no_answer": 22,
        "unattributed": 14,
        "biomarker_omission": 4 * 14,
    }


def test_the_coin_is_seeded_and_tossed_again_in_each_run(made_up, noisy, tmp_path):
    api.run(made_up.folder, out=tmp_path / "run", system="coin", repeats=2)
    tossed = [r.prediction.verdict for r in score_run(open_run(tmp_path / "run")).results["coin"]]
    beside = [result.prediction.verdict for result in noisy.scores.results["coin"]]
    assert tossed[: len(beside)] == beside != tossed[len(beside) :]


def test_repeated_runs_are_pooled_and_their_spread_is_shown(made_up, tmp_path):
    seen = set()

    def reply(request):  # right the first time that it is asked, and wrong the second
        diagnosis, stay = asked = question(request)
        again = asked in seen
        seen.add(asked)
        return says(float((stay in made_up.sick[diagnosis]) != again))

    run_scripted(made_up.folder, tmp_path / "run", reply, repeats=2, limit=12)
    scores = score_run(open_run(tmp_path / "run"))
    assert values(scores.measures["model"])["overall", "accuracy"] == 0.5
    (repeats,) = (table for table in scores.tables if table.title == "Repeated runs")
    assert ("overall", "srs", 1, 0, pytest.approx(math.sqrt(0.5))) in repeats.rows


def test_a_probability_that_means_confidence_in_the_verdict_is_warned_of(made_up, noisy, tmp_path):
    sure_no = {**says(0.9), "verdict": "no"}
    run_scripted(made_up.folder, tmp_path / "run", lambda _: sure_no, limit=6)
    assert "6 of 6 verdicts contradict" in " ".join(score_run(open_run(tmp_path / "run")).notes)
    assert "contradict" not in " ".join(noisy.scores.notes)


def test_a_benchmark_with_other_items_than_the_run_is_refused(made_up, tmp_path):
    bench = shutil.copytree(made_up.folder, tmp_path / "bench")
    api.run(bench, out=tmp_path / "run", system="yes")
    items = pd.read_parquet(bench / "items.parquet")
    items.loc[0, "stay_id"] = 1
    items.to_parquet(bench / "items.parquet")
    without_digests(bench)
    with pytest.raises(InputError, match="answers other items"):
        api.score(tmp_path / "run")


def test_a_judge_that_fails_on_everything_leaves_the_saved_verdicts(made_up, tmp_path):
    run = tmp_path / "run"
    run_scripted(made_up.folder, run, lambda request: says(0.1))
    with serve() as server:
        api.score(run, judge="openai/judge", base_url=server.url)
    saved = api.score(run).data["failure_modes"]
    with serve(lambda request: "I cannot help with that.") as server:
        api.score(run, judge="openai/other", base_url=server.url)
        api.score(run, judge="openai/judge", base_url=server.url, temperature=1)
    assert saved["errors"]["unattributed"] == 0
    assert api.score(run).data["failure_modes"] == saved


def test_errors_are_attributed_through_batch_files(made_up, tmp_path):
    run, verdict = tmp_path / "run", {"analysis": "Scripted.", "mode": "biomarker_omission"}
    run_scripted(made_up.folder, run, lambda request: says(0.1), limit=6)
    with serve() as server:
        judge = {"judge": "openai/judge", "base_url": server.url, "no_cache": True}
        api.score(run, **judge, dry_run=True)
        [asked] = through_batches(run / "judge", tmp_path, lambda _: verdict, allow_remote="batch")
        errors = api.score(run, **judge).data["failure_modes"]["errors"]
    assert not server.requests
    assert errors["biomarker_omission"] == sum(errors.values()) >= len(asked) > 0


def test_baselines_have_nothing_to_judge(made_up, tmp_path):
    api.run(made_up.folder, out=tmp_path / "run", system="no")
    with serve() as server, pytest.raises(InputError, match="Leave out --judge"):
        api.score(tmp_path / "run", judge="openai/judge", base_url=server.url)
