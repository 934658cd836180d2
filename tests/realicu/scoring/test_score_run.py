"""`icubench score`: real runs against a scripted server, scored on hand-made labels."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from icubench import api
from icubench.realicu.dataset.label_sets import Maker
from icubench.realicu.scoring import score_run
from icubench.records.render import ids_in
from icubench.runs.folder import open_run
from icubench.runs.scored_with import ScoreSettings
from support.charted_stays import benchmark, stay
from support.fake_server import completion, serve
from support.labelled_windows import (
    OTHER_STAY,
    STAY,
    add_label_set,
    label,
    two_stay_benchmark,
    write_labels,
)
from support.systems import run_systems

LABELS = {
    STAY: [
        label(1.5, "deteriorating", problems=["Sepsis"], actions=["Insulin"], flags=["Heparin"]),
        label(2, "deteriorating"),  # runs predict at hours 1.5, 3.5, 5.5, ...
        label(13.5, "stable", problems=["Sepsis", "Delirium"], actions=["Insulin"], flags=[]),
    ],
    OTHER_STAY: [label(1.5, "stable", problems=["Anaemia"], actions=["Furosemide"], flags=[])],
}


def scripted(request):
    """Always deteriorating with sepsis, on insulin and heparin. One id in two is invented."""

    def item(name):
        return {"name": name, "reason": "", "evidence": [max(ids_in(request.user)), 999_999]}

    if request.reply_type == "AssessmentReply":
        answer = {"reason": "", "evidence": [], "status": "deteriorating"}
        answer["problems"] = [item("Sepsis")]
    elif request.reply_type == "RecommendationReply":
        answer = {"actions": [item("Give insulin"), item("Start heparin")], "red_flags": []}
    elif request.reply_type == "InsightReply":
        idea = {"hypothesis": "Fluid-shy", "supporting": [], "counter": [], "trends": "support"}
        return {"updates": [], "new": [idea]}
    else:
        return None
    return completion(request, json.dumps(answer), prompt_tokens=3000)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    bench = two_stay_benchmark(folder)
    add_label_set(bench, "mine", LABELS)
    run_systems(bench, folder / "run", "local,icu-evo", scripted)
    return folder


@pytest.fixture
def folder(made, tmp_path):
    """A copy of the benchmark and the run that a test may change."""
    return shutil.copytree(made, tmp_path / "copy")


@pytest.fixture
def score(cli, folder):
    return lambda *flags, run="run", expect=0: (
        cli("score", folder / run, "--matcher", "words", "--json", *flags, expect=expect).json
    )


def values(rows, system, **wanted):
    wanted["system"] = system
    return {(r["task"], r["metric"]): r["value"] for r in rows if wanted.items() <= r.items()}


def table(printed, title):
    (found,) = (table for table in printed["tables"] if table["title"].startswith(title))
    return {row[0]: dict(zip(found["columns"], row, strict=True)) for row in found["rows"]}


def has_note(printed, text):
    return any(text in note for note in printed["notes"])


def test_every_score_is_what_the_labels_and_answers_give_by_hand(score):
    printed = score()
    assert values(printed["scores"], "local") == pytest.approx(
        {
            ("patient_status", "acc"): (1 / 2 + 0) / 2,
            ("patient_status", "f1"): (2 / 4 + 0) / 2,
            ("patient_status", "sensitivity"): 1,
            ("patient_status", "false_alarms"): 1,
            ("patient_status", "abstained"): 0,
            ("patient_status", "answered"): 1,
            ("patient_status", "citations"): 1 / 2,
            ("active_risks", "hit"): (1 + 0) / 2,
            ("active_risks", "recall"): (3 / 4 + 0) / 2,
            ("active_risks", "precision"): (1 + 0) / 2,
            ("recommendation", "safe_hit"): (1 / 2 + 0) / 2,
            ("recommendation", "hit"): (1 + 0) / 2,
            ("recommendation", "recall"): (1 + 0) / 2,
            ("recommendation", "hrr"): (1 / 4 + 0) / 2,
            ("recommendation", "any_harm"): 1 / 3,
            ("recommendation", "answered"): 1,
            ("recommendation", "citations"): 1 / 2,
            ("red_flags", "hit"): 0,
            ("red_flags", "recall"): 0,
            ("red_flags", "precision"): None,
        }
    )
    assert values(printed["scores"], "trivial")["patient_status", "acc"] == (1 / 2 + 1) / 2
    assert printed["scores"][0] == {
        **{"system": "local", "task": "patient_status", "metric": "acc"},
        **{"value": 0.25, "low": 0, "high": pytest.approx(0.88, abs=0.01), "n": 3, "clusters": 2},
    }
    assert printed["settings"] == {
        **{"labels": "mine", "labels_made_by": "test", "protocol": "strict", "top_k": 5},
        **{"matcher": "words", "threshold": 0.5, "judge": None, "labels_edited": False},
        "scoring_version": 2,
    }
    assert has_note(printed, "1 of 4 labelled windows were not requested")
    assert has_note(printed, "test labels, not clinicians' work")
    assert printed["coverage"]["local"]["patient_status"]["unavailable_prediction_windows"] == 13


def test_each_item_says_why_it_counted(folder):
    scores = score_run(open_run(folder / "run"), ScoreSettings(matcher="words"))
    first = scores.results["local"][0]
    assert (first.hour, first.disease_group, first.status) == (1.5, "Sepsis", "deteriorating")
    assert [(v.predicted, v.reference, v.matched) for v in first.harms.verdicts] == [
        ("Give insulin", "Heparin", False),
        ("Start heparin", "Heparin", True),
    ]
    assert all("heparin" in verdict.why for verdict in first.harms.verdicts)


def test_breakdowns_by_hour_disease_sex_and_age(score):
    rows = score("--breakdowns")["breakdowns"]
    recalls = {
        group: values(rows, "local", group=group)["active_risks", "recall"]
        for group in {row["group"] for row in rows}
    }
    assert recalls == {
        **{"0-12": 1 / 2, "12-24": 1 / 2, "Sepsis": 3 / 4, "Cardiovascular": 0},
        **{"Female": 3 / 8, "45-64": 3 / 8},
    }
    assert {row["by"] for row in rows} == {"hours", "disease_group", "sex", "age"}


def test_tokens_per_covered_window_and_the_upkeep_of_memory(score):
    printed = score()
    local, memory = (table(printed, "Tokens")[system] for system in ("local", "icu-evo"))
    covered = 2 * sum(range(4, 33, 4))  # two stays, predicted at every fourth of 32 windows
    assert local["Input per prediction"] == local["Input per covered window"] == 3000
    assert memory["Input per covered window"] == round(16 * 3000 / covered)
    assert local["Memory upkeep per prediction"] == 0 < memory["Memory upkeep per prediction"]
    assert set(table(printed, "Hypotheses")) == {"icu-evo"}


def test_a_check_made_for_a_prediction_is_not_counted_again_as_upkeep(score, folder):
    run_systems(folder / "bench", folder / "guarded", "icu-evo-guarded", scripted, until=2)
    tokens = table(score(run="guarded"), "Tokens")["icu-evo-guarded"]
    in_all = sum(open_run(folder / "guarded").summary.tokens.values())
    each = tokens["Total per prediction"] + tokens["Memory upkeep per prediction"]
    assert each == pytest.approx(in_all / tokens["Predictions"], abs=1)


def test_failures_are_counted_by_kind_and_scored_as_wrong(score, folder):
    def cut_short(request):
        return completion(request, '{"reason": "The pat', finish_reason="length")

    run_systems(folder / "bench", folder / "cut", "local", cut_short, until=2)
    printed = score(run="cut")
    assert has_note(printed, "local: 4 of 4 predictions failed (4 truncated)")
    found = values(printed["scores"], "local")
    assert found["patient_status", "acc"] == found["recommendation", "answered"] == 0
    assert found["recommendation", "hrr"] is None


def test_repeats_are_pooled_and_a_window_counts_once(score, folder):
    bench = folder / "bench"
    add_label_set(bench, "all", {STAY: [label(hour + 1.5, "stable") for hour in range(0, 16, 2)]})
    api.run(bench, out=folder / "thrice", system="random", repeats=3)
    accuracies = []
    for repeat in ("", "repeat-2", "repeat-3"):
        lines = (folder / "thrice" / repeat / "predictions/random.jsonl").read_text().splitlines()
        accuracies.append(sum(STAY in line and '"stable"' in line for line in lines) / 8)
    assert len(set(accuracies)) > 1

    printed = score("--labels", "all", run="thrice")
    assert printed["scores"][0]["value"] == pytest.approx(sum(accuracies) / 3)
    assert printed["scores"][0]["n"] == 8
    (alone,) = (own for own in printed["tables"] if own["title"] == "Each repeat alone")
    assert [row[2] for row in alone["rows"]] == accuracies


def test_rule_derived_labels_are_marked_wherever_they_show(cli, folder):
    add_label_set(folder / "bench", "rules", LABELS, Maker(kind="rules"))
    api.run(folder / "bench", out=folder / "free", system="rules")
    result = api.score(folder / "free", labels="rules", matcher="words", breakdowns=True)
    titles = [table.title for table in result.tables]
    assert [title for title in titles if "rule-derived" not in title] == ["Coverage, in windows"]
    assert any("agreement with recorded care" in title for title in titles)
    assert any("rule-based system scored on rule-derived labels" in n for n in result.notes)


def test_a_model_scored_on_its_own_labels_is_pointed_out(score, folder):
    add_label_set(folder / "bench", "oracle", LABELS, Maker(kind="model", name="openai/fake"))
    assert has_note(score("--labels", "oracle"), "openai/fake had a hand in these labels")
    assert not has_note(score("--labels", "mine"), "had a hand")


def test_a_judge_sorts_harms_once_and_later_scoring_finds_them(score):
    with serve(lambda _: {"family": "anticoagulation", "anticipatory_exception": True}) as server:
        judge = ("--judge", "openai/judge", "--base-url", server.url)
        estimate = score(*judge, "--dry-run")
        assert (estimate["judge"]["calls"], "scores" in estimate, server.requests) == (2, False, [])
        score(*judge)
    harm, _hypothesis = server.requests
    assert "Start heparin" in harm.user
    families = table(score(), "Harmful recommendations by family, as sorted by openai/judge")
    assert families == {
        "anticoagulation": {"Family": "anticoagulation", "local": 1, "icu-evo": 1, "trivial": 0}
    }


def test_a_judge_is_held_to_the_data_policy(score):
    refused = score("--judge", "python/json:dumps", expect=2)
    assert "--allow-remote python" in refused["error"]


def test_a_judge_can_decide_the_matches(cli, folder):
    with serve(lambda request: {"reason": "", "match": True}) as server:
        printed = cli(
            *("realicu", "score", "--task", "active_risks", "--labels", folder / "bench/mine"),
            *("--predictions", folder / "run/predictions/local.jsonl", "--json"),
            *("--matcher", "judge", "--judge", "openai/judge", "--base-url", server.url),
        ).json
    assert printed["summary"]["hit"] == 1  # by words, sepsis is no hit for anaemia
    assert printed["judge"]["calls"] == len(server.requests) > 0


def test_a_judges_matches_stay_in_the_run_and_need_no_model_again(cli, folder):
    def judge(request):
        matching = request.reply_type == "SameMeaning"
        return {"reason": "", "match": True} if matching else None

    words = ("score", folder / "run", "--matcher", "judge", "--json")
    with serve(judge) as server:
        asking = ("--judge", "openai/judge", "--base-url", server.url)
        estimate = cli(*words, *asking, "--dry-run").json
        assert "--judge SPEC" in cli(*words, expect=2).err
        judged = cli(*words, *asking).json
    assert estimate["judge"]["calls"] == sum(r.reply_type != "HarmFamily" for r in server.requests)
    assert values(judged["scores"], "local")["active_risks", "hit"] == 1  # 1/2 by words
    assert cli(*words).json["scores"] == judged["scores"]
    reported = api.report(folder / "run", out=folder / "report.html", with_cases=True)
    assert "judge openai/judge" in reported.data["methods"][0]

    add_label_set(folder / "bench", "other", {STAY: [label(1.5, problems=["Gout"])]})
    assert "No judge has compared all" in cli(*words, "--labels", "other", expect=2).err


def test_a_report_follows_the_latest_score_even_in_a_copy(score, folder):
    shutil.copytree(folder / "run", folder / "second")
    score("--protocol", "release", run="second")
    score("--protocol", "paper", "--threshold", "0.7")
    (folder / "second" / "scored_with.json").touch()

    def used(**given):
        runs = folder / "run", folder / "second"
        made = api.report(*runs, out=folder / "report.html", with_cases=True, **given)
        pattern = r"under the (\w+) protocol .* the matcher was .*?(0\.\d+)"
        found = (re.search(pattern, methods) for methods in made.data["methods"])
        return {(match[1], float(match[2])) for match in found}

    assert used() == {("paper", 0.7)}
    assert used(protocol="strict") == {("strict", 0.5)}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--budget", "5"), "none is asked without --judge"),
        (("--judge", "openai/x", "--repeats", "2"), "Drop --repeats"),
        (("--judge", "openai/x", "--context-tokens", "9000"), "Drop --context-tokens"),
        (("--matcher", "judge", "--threshold", "0.7"), "it has no threshold"),
    ],
)
def test_a_flag_that_could_do_nothing_is_refused(cli, made, flags, cause):
    assert cause in cli("score", made / "run", *flags, expect=2).err


def test_a_runs_file_is_not_scored_on_another_benchmarks_labels(cli, folder):
    add_label_set(benchmark(folder / "other", [stay([], name=STAY)]), "mine", LABELS)
    file = ("--predictions", folder / "run/predictions/local.jsonl", "--task", "patient_status")

    cli("realicu", "score", *file, "--labels", folder / "bench/mine")
    refused = cli("realicu", "score", *file, "--labels", folder / "other/mine", expect=2)
    assert "made on another benchmark" in refused.err


def test_the_label_set_must_be_clear(score, folder):
    add_label_set(folder / "bench", "late", {STAY: [label(2, "stable")]})
    assert "Name one with --labels: late, mine" in score(expect=2)["error"]
    assert "has no label set 'gold'" in score("--labels", "gold", expect=2)["error"]
    assert "--windows late" in score("--labels", "late", expect=2)["error"]
    for name in ("late", "mine"):
        shutil.rmtree(folder / "bench" / name)
    assert "--by rules" in score(expect=2)["error"]


def test_the_cure_for_unlabelled_windows_labels_the_runs_own(cli, folder):
    bench, run = folder / "bench", folder / "sampled"
    (bench / "few").mkdir()
    (bench / "few/windows.csv").write_text("stay,start_hour,end_hour\n301,5,5.5\n302,5,5.5\n")
    api.run(bench, out=run, system="majority", windows="few")
    refusal = cli("score", run, "--matcher", "words", "--json", expect=2).json["error"]
    cli(*shlex.split(refusal.split("`")[1])[1:])
    scores = api.score(run, labels="rules-few", matcher="words").data["scores"]
    assert max(score["n"] for score in scores) == 2


def test_scoring_again_keeps_the_labels_and_the_matcher(folder):
    add_label_set(folder / "bench", "other", LABELS)

    def used(**given):
        settings = api.score(folder / "run", **given).data["settings"]
        return settings["labels"], settings["matcher"], settings["threshold"]

    assert used(labels="other", matcher="words", threshold=0.7) == used() == ("other", "words", 0.7)
    assert used(labels="mine") == ("mine", "words", 0.7)
    assert used(protocol="paper") == ("mine", "words", 0.5)


def test_labels_made_on_another_clock_or_other_events_are_refused(score, folder):
    store = folder / "store"
    api.realicu_build(store, out=folder / "charted", stays="301,302", clock="charted")
    api.realicu_build(store, out=folder / "smaller", stays="301")
    for bench, cause in (("charted", "made on the charted clock"), ("smaller", "on other events")):
        foreign = add_label_set(folder / bench, "theirs", {STAY: LABELS[STAY]})
        assert cause in score("--labels", foreign.folder, expect=2)["error"]

    loose = write_labels(folder / "loose", {"3_303": LABELS[STAY]})
    assert "has no such stay" in score("--labels", loose, expect=2)["error"]
    write_labels(loose, LABELS)
    (loose / "3_303.json").unlink()
    assert has_note(score("--labels", loose), "of unstated origin")


def test_a_run_is_not_made_for_labels_that_it_could_never_join(cli, folder):
    add_label_set(folder / "bench", "askew", {STAY: [label(1.25, "stable")]})
    words = ("--out", folder / "new", "--system", "majority", "--windows", "askew")
    assert "not one of the 30-minute windows" in cli("run", folder / "bench", *words, expect=2).err


def test_the_authors_dataset_runs_and_scores_unchanged(cli, real_data, tmp_path):
    dataset = real_data / "realicu-release-sample/dataset"
    api.run(dataset, out=tmp_path / "run", system="majority", windows="gold")
    printed = cli("score", tmp_path / "run", "--matcher", "words", "--json").json

    accuracies, sample_ids = [], set()
    for path in dataset.glob("gold/labels/*.json"):
        windows = json.loads(path.read_text())["window_outputs"]
        said = [w["reference_labels"]["patient_assessment"]["overall"]["label"] for w in windows]
        accuracies.append(said.count("stable") / (len(said) - said.count(None)))
        sample_ids |= {window["sample_id"] for window in windows}
    assert printed["scores"][0]["value"] == pytest.approx(sum(accuracies) / 3)
    assert printed["scores"][0]["n"] == 23
    lines = (tmp_path / "run/predictions/majority.jsonl").read_text().splitlines()
    assert {json.loads(line)["sample_id"] for line in lines} == sample_ids


def test_a_real_model_can_be_the_judge_of_harms(score, llm_url):
    printed = score("--judge", "openai/small", "--base-url", llm_url, "--max-tokens", 64)
    (family,) = table(printed, "Harmful recommendations by family")
    assert family != "not sorted"
    assert printed["judge"]["outcomes"] == {"ok": 2}  # one harm, and one hypothesis


def test_the_documented_files_score_as_they_read(cli, tmp_path):
    page = (Path(__file__).parents[3] / "docs/reference/formats.md").read_text(encoding="utf-8")
    for language, name in (("json", "1_301.json"), ("jsonl", "predictions.jsonl")):
        (tmp_path / name).write_text(page.split(f"```{language}\n")[1].split("```")[0])
    printed = cli(
        *("realicu", "score", "--task", "recommendation", "--matcher", "words", "--json"),
        *("--labels", tmp_path, "--predictions", tmp_path / "predictions.jsonl"),
    ).json
    assert (printed["summary"]["recall"], printed["summary"]["hrr"]) == (1, 0)
