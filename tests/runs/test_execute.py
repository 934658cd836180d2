"""The run folder: order, resuming, the cache, repeats, and what is refused."""

import asyncio
import contextlib
import errno
import os
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from icubench.core.errors import InputError, StoppedError
from icubench.core.manifest import Access, Plan
from icubench.core.stage import build_stage
from icubench.models.interface import Prompt
from icubench.runs.execute import execute
from icubench.runs.folder import open_run
from icubench.runs.judge import Judge
from icubench.runs.options import RunOptions
from support.fake_server import completion, error, ollama, serve
from support.toy_work import GOOD, Questions, Verdict, answers, in_turn, questions, run_toy, work_of


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


def test_records_keep_the_order_of_the_jobs_whoever_finishes_first(out):
    with serve(lambda request: time.sleep(0.2) if "stay0" in request.user else None) as server:
        run_toy(questions(12), out, server.url)
    assert [line["name"] for line in answers(out)] == [f"stay{number}" for number in range(12)]


def test_repeating_a_run_calls_nothing_even_if_the_server_has_moved(out):
    jobs = questions(3, steps=2, chained=True)
    with serve() as server:
        first = run_toy(jobs, out, server.url, no_cache=True)
    before = answers(out)
    with serve() as moved:
        second = run_toy(jobs, out, moved.url, concurrency=1)
    assert (first.calls, first.cached, second.calls, second.cached) == (6, 0, 0, 6)
    assert (moved.requests, answers(out), second.usage) == ([], before, first.usage)


def test_systems_that_ask_the_same_pay_once_and_each_gets_the_tokens(out):
    with serve() as server:
        summary = run_toy([Questions("stay", system=name) for name in "ab"], out, server.url)
    (request,) = server.requests
    assert [(usage.system, usage.input_tokens) for usage in summary.usage] == [
        ("a", len(request.text) // 4),
        ("b", len(request.text) // 4),
    ]


def test_the_cache_frees_other_runs_but_not_repeats_settings_or_servers(tmp_path):
    jobs = questions(2)
    with serve(tells=ollama()) as server, serve(tells=ollama()) as other:
        paid = run_toy(jobs, tmp_path / "a", server.url, price="1,1")
        free = run_toy(jobs, tmp_path / "b", server.url, price="1,1")
        assert (free.calls, free.cached, free.cost, free.usage) == (0, 2, 0, paid.usage)
        sent = open_run(tmp_path / "b").exchange(answers(tmp_path / "b")[0]["key"]).sent
        assert sent in [request.body for request in server.requests]
        assert run_toy(jobs, tmp_path / "c", server.url, repeats=3).calls == 4
        assert run_toy(jobs, tmp_path / "d", server.url, temperature=1).calls == 2
        assert run_toy(jobs, tmp_path / "e", server.url, no_cache=True).calls == 2
        assert run_toy(jobs, tmp_path / "f", other.url).calls == 2


def test_each_repeat_has_its_own_replies(out):
    replies = [{"sick": True, "reason": reason} for reason in ("first", "second")]
    with serve(in_turn(*replies)) as server:
        run_toy(questions(1), out, server.url, repeats=2, concurrency=1)
    assert [answers(out, repeat)[0]["reason"] for repeat in (1, 2)] == ["first", "second"]


def test_a_filtered_reply_is_not_shared_and_a_damaged_cache_is_a_miss(tmp_path):
    with serve(in_turn(error(400, "No.", code="content_filter"), GOOD), ollama()) as server:
        run_toy(questions(1), tmp_path / "a", server.url)
        assert run_toy(questions(1), tmp_path / "b", server.url).outcomes == {"ok": 1}
        (kept,) = Path(os.environ["ICUBENCH_CACHE"]).glob("replies/*/*")
        kept.write_bytes(kept.read_bytes()[:50])
        assert run_toy(questions(1), tmp_path / "c", server.url).calls == 1


def test_retry_failed_redoes_the_failures_alone(out):
    def flawed(request):
        if "stay1" in request.user:
            return completion(request, "{", "length")
        return "No JSON." if "stay2" in request.user else None

    with serve(flawed) as server:
        run_toy(questions(3), out, server.url)
        server.reply = in_turn(GOOD)
        failed = {"ok": 1, "truncated": 1, "unparsable": 1}
        assert run_toy(questions(3), out, server.url).outcomes == failed
        retried = run_toy(questions(3), out, server.url, retry_failed=True)
        assert (retried.calls, retried.outcomes) == (2, {"ok": 3})
        assert run_toy(questions(3), out, server.url).outcomes == {"ok": 3}


def test_changed_settings_are_refused_with_the_difference(out):
    with serve() as server:
        run_toy(questions(1), out, server.url)
        with pytest.raises(InputError, match=r"temperature was 0\.0, now 0\.7"):
            run_toy(questions(1), out, server.url, temperature=0.7)
    assert len(answers(out)) == 1


def test_the_order_of_the_systems_is_no_change(out):
    jobs = [Questions("a", system="one"), Questions("b", system="two")]
    with serve() as server:
        run_toy(jobs, out, server.url)
        assert run_toy(jobs[::-1], out, server.url).calls == 0


def test_a_misspelt_model_can_be_corrected_in_the_same_folder(out):
    with serve(in_turn(error(404, "No such model."), GOOD)) as server:
        with pytest.raises(InputError):
            run_toy(questions(1), out, server.url, "openai/fkae")
        run_toy(questions(1), out, server.url)
    assert open_run(out).model == "openai/fake"


def test_a_folder_of_other_files_is_left_alone(out):
    out.mkdir()
    (out / "replies.jsonl").write_text('{"mine": 1}\n')
    with serve() as server, pytest.raises(InputError, match="other files"):
        run_toy(questions(1), out, server.url)
    assert [path.name for path in out.iterdir()] == ["replies.jsonl"]


def test_a_second_writer_is_turned_away(out):
    refusals = []

    def meanwhile(request):
        try:
            run_toy(questions(1), out, server.url)
        except InputError as refusal:
            refusals.append(str(refusal))

    with serve(meanwhile) as server:
        assert run_toy(questions(1), out, server.url).calls == 1
    assert refusals[0].startswith("Another icubench process")


@dataclass(frozen=True)
class Careless(Questions):
    async def run(self, model, repeat):
        with contextlib.suppress(Exception):
            return await super().run(model, repeat)
        return {}


@pytest.mark.parametrize("job", [Questions, Careless])
def test_a_stopped_run_never_opens_as_a_whole_one(out, job):
    with serve(in_turn(GOOD, error(402, "Pay."))) as server, pytest.raises(StoppedError):
        run_toy([job("a"), job("b"), job("c")], out, server.url, concurrency=1)
    with pytest.raises(InputError, match="unfinished"):
        open_run(out)


@dataclass(frozen=True)
class Mistaken(Questions):
    async def run(self, model, repeat):
        await asyncio.sleep(0.05)
        raise InputError("The template is wrong.")


def test_a_jobs_own_error_is_not_hidden_by_the_calls_that_it_stops(out):
    with serve(in_turn(error(429, "Wait.", {"Retry-After": "60"}))) as server:
        with pytest.raises(InputError, match="template"):
            run_toy([Questions("a"), Mistaken("b")], out, server.url)
        assert len(server.requests) <= 1


def test_a_reply_that_met_a_full_disk_is_found_in_the_cache(out, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with serve() as server:
        with monkeypatch.context() as patch:
            patch.setattr("icubench.runs.log.Log.add", full)
            with pytest.raises(StoppedError, match="is full"):
                run_toy(questions(4), out, server.url, concurrency=1)
        assert run_toy(questions(4), out, server.url).finished
    assert len(server.requests) == 4


def test_the_benchmark_is_found_after_a_move_and_never_mistaken(tmp_path):
    def benchmark(folder, seed):
        plan = Plan(kind="supmimic", access=Access.OPEN, input_fingerprint="", seed=seed)
        build_stage(folder, plan, lambda _: {})
        return folder

    work = replace(work_of(questions(1)), benchmark=benchmark(tmp_path / "old" / "bench", 1))
    with serve() as server:
        execute(work, tmp_path / "old" / "run", "openai/fake", RunOptions(base_url=server.url))
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert open_run(moved / "run").benchmark == moved / "bench"
    (moved / "runs").mkdir()
    deeper = shutil.copytree(moved / "run", moved / "runs" / "run")
    assert open_run(deeper).benchmark == moved / "bench"
    shutil.rmtree(moved / "bench")
    benchmark(moved / "bench", 2)
    with pytest.raises(InputError, match="no longer at"):
        _ = open_run(moved / "run").benchmark


def test_a_judge_answers_in_order_and_keeps_one_account(tmp_path):
    prompts = [Prompt("", word) for word in ("one", "two", "three")]
    with serve(lambda request: {"sick": True, "reason": request.user.split()[0]}) as server:
        judge = Judge("openai/fake", RunOptions(base_url=server.url), Access.RESTRICTED, tmp_path)
        judge.ask_all(prompts[:2], Verdict, "match")
        verdicts = judge.ask_all(prompts, Verdict, "harm")
    assert [answer.value.reason for answer in verdicts] == ["one", "two", "three"]
    assert (judge.summary.calls, judge.summary.cached, len(server.requests)) == (3, 2, 3)


@dataclass(frozen=True)
class Retrieval(Questions):
    async def run(self, model, repeat):
        return {"answers.jsonl": [{"vectors": (await model.embed(["a", "b", "a"])).tolist()}]}


def test_an_endpoints_vectors_are_unit_length_and_fetched_once(tmp_path):
    work = work_of([Retrieval("x"), Retrieval("y")], retriever="openai/vectors")
    with serve(tells=ollama("vectors")) as server:
        for name, dry_run in (("dry", True), ("a", False), ("b", False)):
            options = RunOptions(base_url=server.url, dry_run=dry_run)
            execute(work, tmp_path / name, "openai/fake", options)
    assert [request.body for request in server.requests] == [
        {"model": "vectors", "input": ["a", "b"]}
    ]
    first, second, third = answers(tmp_path / "a")[0]["vectors"]
    assert first == third != second
    assert np.linalg.norm(first) == pytest.approx(1)
    assert answers(tmp_path / "a") == answers(tmp_path / "b")


def test_vectors_of_unknown_weights_are_not_shared(tmp_path):
    work = work_of([Retrieval("x")], retriever="openai/vectors")
    with serve() as server:
        for name in "ab":
            execute(work, tmp_path / name, "openai/fake", RunOptions(base_url=server.url))
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "refusal", [error(500, "input is too large to process"), error(400, "Bad input.")]
)
def test_a_text_that_is_too_long_to_embed_is_shortened(out, refusal):
    class Long(Questions):
        async def run(self, model, repeat):
            vectors = await model.embed(["short", "long " * 900, "brief"])
            return {"answers.jsonl": [{"count": len(vectors)}]}

    def small(request):
        return refusal if max(map(len, request.body["input"])) > 500 else None

    with serve(small) as server:
        work = work_of([Long("x")], retriever="openai/vectors")
        execute(work, out, "openai/fake", RunOptions(base_url=server.url))
    served = [text for r in server.requests if not small(r) for text in r.body["input"]]
    assert answers(out) == [{"count": 3}]
    assert (served[0], served[2], 375 <= len(served[1]) <= 500) == ("short", "brief", True)


def test_a_run_resumes_after_its_embeddings_endpoint_has_moved(out):
    with serve() as first, serve() as second:
        for server in (first, second):
            work = work_of([Retrieval("x")], retriever=f"openai/vectors@{server.url}")
            execute(work, out, "openai/fake", RunOptions(base_url=server.url))
    assert (len(first.requests), second.requests) == (1, [])
