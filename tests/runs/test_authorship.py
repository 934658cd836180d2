"""One model never gets another's replies."""

import shutil

import pytest

from icubench.core.errors import StoppedError
from icubench.runs.folder import open_run, paid_for
from support.fake_server import Response, completion, error, ollama, respond, serve
from support.toy_work import GOOD, answers, in_turn, questions, run_toy


def answered_by(name):
    said = GOOD.replace("lactate", name)
    return lambda request: Response(completion(request, said).body | {"model": name})


def reasons(run):
    return {answer["reason"] for answer in answers(run)}


def test_new_weights_under_an_old_name_and_address_are_asked(tmp_path):
    with serve(in_turn(GOOD, GOOD.replace("lactate", "new"))) as server:
        for run in ("old", "new"):
            run_toy(questions(1), tmp_path / run, server.url)
    assert reasons(tmp_path / "new") == {"new"}


def test_runs_share_replies_while_the_digest_of_the_weights_is_the_same(tmp_path):
    with serve(tells=ollama(digest="a" * 64)) as server:
        calls = [run_toy(questions(3), tmp_path / run, server.url).calls for run in "12"]
        server.tells = ollama(digest="b" * 64)
        changed = run_toy(questions(3), tmp_path / "3", server.url)
    assert [*calls, changed.calls] == [3, 0, 3]
    assert changed.answered_by == f"fake ({'b' * 12})"


def test_a_change_of_model_stops_the_run_and_names_both(tmp_path):
    run, options = tmp_path / "run", {"concurrency": 1, "price": "1e6,0"}
    first, second = answered_by("small-2026"), answered_by("large-2027")
    with serve(in_turn(first, first, second, second, first)) as server:
        for _ in range(2):  # resuming does not forget who answered
            with pytest.raises(StoppedError, match=r"small-2026 gave .* now large-2027 answers"):
                run_toy(questions(4), run, server.url, **options)
        summary = run_toy(questions(4), run, server.url, **options)
    assert (summary.answered_by, reasons(run)) == ("small-2026", {"small-2026"})
    assert open_run(run).summary.answered_by == "small-2026"
    assert paid_for(run) == sum(len(request.text) // 4 for request in server.requests)


def test_the_methods_name_who_answered_and_no_folder(cli, realicu_bench, tmp_path):
    def reply(request):
        return Response(respond(request).body | {"model": "/srv/models/real-7b.gguf"})

    bench = shutil.copytree(realicu_bench, tmp_path / "bench")
    cli("realicu", "label", bench, "--by", "rules")
    with serve(reply) as server:
        model = ("--model", "openai/alias", "--base-url", server.url)
        cli("run", bench, "--out", tmp_path / "run", "--until", 2, *model)
    report = ("--out", tmp_path / "report.html", "--matcher", "words", "--json")
    [methods] = cli("report", tmp_path / "run", *report).json["methods"]
    assert "openai/alias (answered by real-7b.gguf, " in methods


def test_weights_that_change_under_one_name_stop_the_run(tmp_path):
    def pulling(request):
        if len(server.requests) == 2:
            server.tells = ollama(digest="b" * 64)

    with serve(pulling, ollama(digest="a" * 64)) as server:
        with pytest.raises(StoppedError, match=r"\(aaaaaaaaaaaa\) gave .* \(bbbbbbbbbbbb\)"):
            run_toy(questions(3), tmp_path / "run", server.url, concurrency=1)
        server.tells = ollama(digest="a" * 64)
        assert run_toy(questions(3), tmp_path / "other", server.url).calls == 2


def test_a_restart_with_other_weights_stops_the_run(tmp_path):
    def serving(path):
        return {"/v1/models": {"data": [{"id": "fake", "max_model_len": 9000, "root": path}]}}

    def restarting(request):
        if len(server.requests) == 2:
            server.tells = serving("/models/step-2000")
            return error(502, "Bad gateway")
        return None

    with (
        serve(restarting, serving("/models/step-1000")) as server,
        pytest.raises(StoppedError, match=r"step-1000.*step-2000"),
    ):
        run_toy(questions(3), tmp_path / "run", server.url, concurrency=1)
