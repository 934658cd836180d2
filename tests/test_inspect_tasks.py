"""On the same replies, the Inspect AI tasks give the scores of `icubench score`."""

import json
import runpy
import sys

import pytest
from inspect_ai import eval as evaluate
from inspect_ai.model import ModelOutput, ModelUsage, get_model

from icubench import api, inspect_tasks
from icubench.core.errors import InputError
from icubench.core.manifest import Access
from support.charted_stays import benchmark, stay, vitals
from support.fake_server import completion, serve
from support.reported_runs import scripted


@pytest.fixture(autouse=True)
def _no_traces_at_home(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))


def faulty(request):
    """Scripted answers, some of which cannot be read, and some of which are cut short."""
    return completion(request, "{", "length") if len(request.text) % 7 == 0 else scripted(request)


def our_scores(bench, out, server, scoring, **choices):
    api.run(bench, out=out, model="openai/fake", base_url=server.url, **choices)
    found = api.score(out, **scoring).data
    return {
        f"{score['system']}/{score['task']}/{score['metric']}{kind}{suffix}": score[part]
        for key, kind in (("scores", ""), ("skill", "/skill"))
        for score in found[key]
        for part, suffix in (("value", ""), ("low", "/low"), ("high", "/high"))
        if score[part] is not None
    }


def inspected(task, model, folder, **options):
    (log,) = evaluate(task, model=model, log_dir=str(folder / "logs"), display="none", **options)
    assert log.status == "success", log.error
    return {name: metric.value for name, metric in log.results.scores[0].metrics.items()}


def served(server):
    return get_model("openai-api/local/fake", base_url=server.url, api_key="none")


def mock():
    usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)  # so that none is counted
    output = ModelOutput.from_content("mock", "no JSON").model_copy(update={"usage": usage})
    return get_model("mockllm/model", custom_outputs=lambda *_: output.model_copy(deep=True))


@pytest.mark.parametrize("system", ["bedside", "rag"])
def test_realicu_scores_are_equal(simulated_store, tmp_path, system):
    bench, scoring = tmp_path / "bench", {"matcher": "words"}
    choices = {"system": system, "until": 10, "retriever": "words"}
    api.realicu_build(simulated_store, out=bench, size=3)
    api.realicu_label(bench, by="rules")
    with serve(faulty) as server:
        ours = our_scores(bench, tmp_path / "run", server, scoring, **choices)
        task = inspect_tasks.realicu(str(bench), **choices, **scoring)
        theirs = inspected(task, served(server), tmp_path)

    assert 0 < theirs.pop("failed_replies") < len(task.dataset) / 2
    assert theirs == ours
    assert any(0 < value < 1 for name, value in ours.items() if name.startswith(f"{system}/"))


@pytest.mark.parametrize("outcome", ["refused", "overflow"])
def test_a_marked_refusal_or_a_cut_prompt_is_counted_at_once(simulated_store, tmp_path, outcome):
    def reply(request):
        if outcome == "refused":
            return completion(request, None, refusal="Not for me.")
        read = min(len(request.text) // 4, 130)
        return completion(request, json.dumps(request.answer()), prompt_tokens=read)

    api.supmimic_build(simulated_store, out=tmp_path / "bench", adapt=True, size=2)
    task = inspect_tasks.supmimic(str(tmp_path / "bench"), limit=4)
    with serve(reply) as server:
        (log,) = evaluate(task, model=served(server), log_dir=str(tmp_path), display="none")
    assert {sample.metadata["outcome"] for sample in log.samples} == {outcome}
    tests_of_the_server = 2 if outcome == "overflow" else 0
    assert len(server.requests) == len(task.dataset) + tests_of_the_server


def test_supmimic_scores_are_equal(simulated_store, tmp_path):
    bench = tmp_path / "bench"
    api.supmimic_build(simulated_store, out=bench, adapt=True, size=2)
    with serve(faulty) as server:
        ours = our_scores(bench, tmp_path / "run", server, {}, limit=40)
        theirs = inspected(inspect_tasks.supmimic(str(bench), limit=40), served(server), tmp_path)

    assert theirs.pop("failed_replies") > 0
    assert theirs == ours
    assert any(0 < value < 1 for name, value in ours.items() if name.startswith("model/"))


@pytest.fixture
def restricted(tmp_path):
    bench = benchmark(tmp_path / "bench", [stay(vitals(0, 6), 6)], Access.RESTRICTED)
    api.realicu_label(bench, by="rules")
    return {"benchmark": str(bench), "matcher": "words"}


def test_restricted_data_needs_consent_and_a_part_of_the_samples_gets_no_score(
    restricted, tmp_path
):
    for consent in (None, "python"):
        with pytest.raises(InputError, match="-T allow_remote=inspect"):
            inspect_tasks.realicu(**restricted, allow_remote=consent)

    task = inspect_tasks.realicu(**restricted, allow_remote="inspect")
    assert inspected(task, mock(), tmp_path, limit=2) == {"samples_not_run": 4}


@pytest.mark.parametrize(
    ("mistake", "said"), [({"system": "icu-evo"}, "keep no memory"), ({"labels": "gold"}, "gold")]
)
def test_a_mistake_shows_before_any_model_is_asked(restricted, mistake, said):
    with pytest.raises(InputError, match=said):
        inspect_tasks.realicu(**restricted, **mistake, allow_remote="inspect")


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai", None)
    with pytest.raises(InputError, match=r"pip install .*\[inspect\]"):
        runpy.run_path(inspect_tasks.__file__)
