from collections import Counter

import pytest

from icubench import api
from icubench.core.errors import InputError
from icubench.runs.folder import open_run
from icubench.supmimic.dataset import open_benchmark
from icubench.supmimic.scoring import score_run
from icubench.supmimic.systems import Verification
from support.fake_server import serve
from support.supmimic_tables import noisy_table, question, run_scripted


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


@pytest.mark.parametrize(("verdict", "probability"), [("maybe", 0.5), ("yes", 1.5), ("no", None)])
def test_an_unclear_reply_is_not_guessed_at(verdict, probability):
    with pytest.raises(ValueError, match="validation error"):
        Verification(rationale="", verdict=verdict, probability=probability)


def test_a_run_takes_the_templates_that_it_uses_and_no_other(made_up, tmp_path):
    (tmp_path / "verify_system.j2").write_text("You are an expert on {{ diagnosis }}.")
    request, *_ = run_scripted(made_up.folder, tmp_path / "run", prompts=tmp_path, limit=1)
    assert "expert on " + made_up.benchmark.diagnoses[question(request)[0]].title in request.text
    (tmp_path / "attribute.j2").write_text("Why?")
    with pytest.raises(InputError, match="replaces no prompt template"):
        run_scripted(made_up.folder, tmp_path / "other", prompts=tmp_path)


def test_a_sweep_pays_once_for_a_question_and_a_later_sweep_asks_anew(cli, made_up, tmp_path):
    with serve() as server:
        words = ("--top-features", "1,4", "--model", "openai/fake", "--base-url", server.url)
        cli("supmimic", "sweep", made_up.folder, "--out", tmp_path / "first", *words)
        asked = [request.text for request in server.requests]
        cli("supmimic", "sweep", made_up.folder, "--out", tmp_path / "later", *words)
    assert len(set(asked)) == len(asked) == len(server.requests) / 2


def test_the_sweep_builds_and_runs_each_k(cli, made_up, tmp_path):
    words = ("supmimic", "sweep", made_up.folder, "--out", tmp_path, "--top-features", "4,1,20,50")
    swept = cli(*words, "--json").json["sweep"]
    one, four, every = (row for row in swept if row["system"] == "forest")
    assert (one["top_features"], one["features_used"], one["utilisation"]) == (
        1,
        6,
        6 / 13,
    )  # the markers
    assert (every["top_features"], every["utilisation"]) == (13, 1)
    items = made_up.benchmark.items
    assert open_benchmark(tmp_path / "k04" / "benchmark").items == items
    right = [(item.forest >= 0.5) == item.label for item in items]
    assert four["accuracy"] == pytest.approx(sum(right) / len(right))


def test_a_sweep_finds_a_source_that_moved_with_it_and_names_one_that_is_gone(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    noisy_table(old / "table", ["428"], stays=40, positives=15)
    api.supmimic_build(old / "table", out=old / "bench", min_positives=2)
    old.rename(new)
    assert api.supmimic_sweep(new / "bench", out=new / "sweep", top_features=[2]).data["sweep"]
    (new / "table" / "428.csv").write_text("stay_id\n1000\n1001\n")
    with pytest.raises(InputError, match="has changed since"):
        api.supmimic_sweep(new / "bench", out=new / "sweep")
    (new / "table").rename(new / "elsewhere")
    with pytest.raises(InputError, match="no longer there"):
        api.supmimic_sweep(new / "bench", out=new / "sweep")


def test_one_budget_covers_the_whole_sweep_however_it_is_resumed(cli, made_up, tmp_path):
    with serve() as server:

        def sweep(sizes, budget, expect):
            words = ("supmimic", "sweep", made_up.folder, "--out", tmp_path, "--limit", 12)
            words += ("--model", "openai/fake", "--base-url", server.url, "--price", "1000,0")
            words += ("--no-cache", "--concurrency", 1, "--top-features", sizes, "--json")
            return cli(*words, "--budget", budget, expect=expect).json

        (first,) = sweep("9", 10**6, expect=0)["runs"]
        for _ in range(2):  # with a K that comes before it, and then the same again
            sweep("1,9", 1.5 * first["cost"], expect=3)
            assert first["calls"] < len(server.requests) <= 1.5 * first["calls"]
        finished = sweep("1,9", 2.3 * first["cost"], expect=0)
    assert len(server.requests) == finished["calls"] + finished["cached"]


def test_the_real_model_answers_about_a_real_patient(demo_store, llm_url, tmp_path):
    api.supmimic_build(demo_store, out=tmp_path / "bench", adapt=True, size=2)
    stay = next(item.stay_id for item in open_benchmark(tmp_path / "bench").items)
    options = {"base_url": llm_url, "concurrency": 1, "max_tokens": 600}
    api.run(tmp_path / "bench", out=tmp_path / "run", model="openai/small", stays=stay, **options)
    results = score_run(open_run(tmp_path / "run")).results["model"]
    assert {result.prediction.outcome for result in results} == {"ok"}
