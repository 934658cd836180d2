"""One model never gets another's replies."""

import shutil
import sys
from types import ModuleType

import pytest

from icubench.core.errors import InputError, StoppedError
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


@pytest.mark.parametrize("is_finished", [True, False])
def test_an_edited_function_does_not_keep_its_old_replies(tmp_path, monkeypatch, is_finished):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run_with(reason, out):
        source = f"def answer(messages):\n    return {{'sick': True, 'reason': '{reason}'}}\n"
        (tmp_path / "edited_model.py").write_text(source)
        monkeypatch.delitem(sys.modules, "edited_model", raising=False)
        model = "python/edited_model:answer"
        return run_toy(questions(2), tmp_path / out, None, model, allow_remote="python")

    run_with("first", "run")
    if not is_finished:
        (tmp_path / "run" / "summary.json").unlink()
    with pytest.raises(InputError, match="Give another folder for the edited function"):
        run_with("second", "run")
    assert run_with("first", "run").calls == 0
    run_with("second", "other")
    assert reasons(tmp_path / "other") == {"second"}


FACTORY = "def make(word):\n    return lambda messages: dict(sick=True, reason=word)\n"
CELLS = {
    "a closure": FACTORY + "answer = make('EDIT')",
    "a default": "def answer(messages, word='EDIT'):\n    return dict(sick=True, reason=word)",
    "a helper's helper, beside tallies": """
N, calls, seen = len('EDIT'), 0, []
def inner(): return str(N)
def outer(): return [inner() for _ in 'a' if _ in {'a', 'b'}][0]
def answer(messages):
    global calls
    calls += 1
    seen.append(messages)
    return dict(sick=True, reason=outer())""",
    "an object": """
class Model:
    def __call__(self, messages): return dict(sick=True, reason='EDIT')
answer = Model()""",
}


@pytest.mark.parametrize("cell", CELLS)
def test_an_edit_in_a_notebook_is_noticed_and_running_a_cell_again_is_none(
    tmp_path, monkeypatch, cell
):
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))

    def run_with(word=None):
        if word:
            exec(CELLS[cell].replace("EDIT", word), vars(notebook))
        model = "python/notebook:answer"
        return run_toy(questions(2), tmp_path / "run", None, model, allow_remote="python")

    assert [run_with("one").calls, run_with().calls, run_with("one").calls] == [2, 0, 0]
    with pytest.raises(InputError, match="edited function"):
        run_with("three")


@pytest.mark.parametrize("edited", ["factory", "named"])
def test_an_edit_in_either_file_of_a_closure_is_noticed(tmp_path, monkeypatch, edited):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "factory.py").write_text(FACTORY)
    (tmp_path / "named.py").write_text("from factory import make\nanswer = make('a')\n")
    run = (questions(1), tmp_path / "run", None, "python/named:answer")
    try:
        run_toy(*run, allow_remote="python")
        with (tmp_path / f"{edited}.py").open("a") as file:
            file.write("CHANGED = True\n")
        with pytest.raises(InputError, match="edited function"):
            run_toy(*run, allow_remote="python")
    finally:
        del sys.modules["factory"], sys.modules["named"]
