import subprocess
import sys
from collections import Counter

import pytest

from icubench import api
from icubench.core.errors import InputError
from icubench.runs.folder import open_run
from icubench.runs.options import RunOptions
from icubench.supmimic.benchmark import open_benchmark
from icubench.supmimic.scoring import score_run
from icubench.supmimic.systems import Verification
from support.fake_server import serve
from support.supmimic_tables import question, run_scripted


def test_a_request_depends_on_the_patient_and_the_diagnosis_alone(made_up, tmp_path):
    requests = run_scripted(made_up.folder, tmp_path / "run")
    benchmark = made_up.benchmark
    asked = {(item.diagnosis, item.stay_id) for item in benchmark.items}
    assert sorted(map(question, requests)) == sorted(asked)  # once each, though tasks share some
    texts, rest = dict(benchmark.texts()), set()
    for request in requests:
        diagnosis, stay = question(request)
        wording = benchmark.diagnoses[diagnosis].wording
        rest.add(request.text.replace(texts[stay], "").replace(wording, ""))
    assert len(rest) == 1
    assert all(text.count("\n") == len(benchmark.columns) for text in texts.values())


@pytest.mark.parametrize(("limit", "items"), [(1, 6), (9, 8), (36, 36), (10**6, 132)])
def test_a_limit_keeps_pairs_whole_and_covers_every_task(made_up, tmp_path, limit, items):
    api.run(made_up.folder, out=tmp_path / "run", system="forest", limit=limit)
    results = score_run(open_run(tmp_path / "run")).results["forest"]
    assert len(results) == items
    assert all(result.prediction.outcome == "ok" for result in results)
    assert {result.item.task for result in results} == {"BA", "DDT", "DCT"}
    assert set(Counter(r.item.unit for r in results if r.item.task != "BA").values()) == {2}
    basic = Counter(result.item.label for result in results if result.item.task == "BA")
    assert basic[True] == basic[False]
    assert limit < 36 or len({result.item.diagnosis for result in results}) == 6


def test_scoring_a_run_loads_nothing_of_realicu(made_up, tmp_path):
    api.run(made_up.folder, out=tmp_path / "run", system="yes", limit=8)
    script = "import sys, icubench.cli; icubench.cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "score", tmp_path / "run"]
    printed = subprocess.check_output(command, text=True)

    assert "Scores, with 95% intervals" in printed
    assert "icubench.realicu" not in printed


def test_naming_a_stay_brings_its_partner(made_up, tmp_path):
    pair = made_up.benchmark.pairs[0]
    requests = run_scripted(made_up.folder, tmp_path / "run", stays=f"7_{pair.stay_a}")
    assert (pair.diagnosis, pair.stay_b) in map(question, requests)
    assert len(requests) < 20


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"system": "local"}, "Choose from: model, yes, no, coin, forest"),
        ({"system": "yes", "stays": "1"}, "about stay 1"),
        ({"system": "yes", "set": ["k=3"]}, "no settings"),
    ],
)
def test_faulty_flags_are_refused(made_up, tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        api.run(made_up.folder, out=tmp_path / "run", **flags)


@pytest.mark.parametrize(
    ("verdict", "probability", "read"),
    [("Yes.", "0.8", ("yes", 0.8)), (False, "15%", ("no", 0.15)), ("yes", 85, ("yes", 0.85))],
)
def test_a_reply_is_read_in_any_clear_spelling(verdict, probability, read):
    reply = Verification(rationale="", verdict=verdict, probability=probability)
    assert (reply.verdict, reply.probability) == read


@pytest.mark.parametrize(("verdict", "probability"), [("maybe", 0.5), ("no", 1.5), ("no", None)])
def test_an_unclear_reply_is_not_guessed_at(verdict, probability):
    with pytest.raises(ValueError, match="validation error"):
        Verification(rationale="", verdict=verdict, probability=probability)


def test_the_sweep_builds_and_runs_each_k(cli, made_up, tmp_path):
    words = ("supmimic", "sweep", made_up.folder, "--out", tmp_path, "--top-features", "4,1")
    swept = cli(*words, "--json").json["sweep"]
    one, four = (row for row in swept if row["system"] == "forest")
    assert (one["k"], one["features_used"], one["utilisation"]) == (1, 6, 6 / 13)  # the markers
    items = made_up.benchmark.items
    assert open_benchmark(tmp_path / "k04" / "benchmark").items == items
    right = [(item.forest >= 0.5) == item.label for item in items]
    assert four["accuracy"] == pytest.approx(sum(right) / len(right))


def test_one_budget_covers_the_whole_sweep(cli, made_up, tmp_path):
    with serve() as server:
        words = ("supmimic", "sweep", made_up.folder, "--top-features", "1,9", "--limit", 12)
        words += ("--model", "openai/fake", "--base-url", server.url, "--price", "1000,0")
        words += ("--no-cache", "--concurrency", 1, "--out")
        costs = [run["cost"] for run in cli(*words, tmp_path / "a", "--json").json["runs"].values()]
        cli(*words, tmp_path / "b", "--budget", 0.8 * sum(costs), expect=3)
    assert max(costs) < 0.6 * sum(costs)  # either run alone fits


def test_the_real_model_answers_real_pairs(demo_store, llm_url, tmp_path):
    api.supmimic_build(demo_store, out=tmp_path / "bench", adapt=True, size=2)
    options = RunOptions(base_url=llm_url, concurrency=1, max_tokens=400)
    api.run(
        tmp_path / "bench", out=tmp_path / "run", model="openai/small", limit=6, options=options
    )
    outcomes = [
        r.prediction.outcome for r in score_run(open_run(tmp_path / "run")).results["model"]
    ]
    assert outcomes == ["ok"] * 6
