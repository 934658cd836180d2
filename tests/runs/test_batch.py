"""Batch files: exported, answered elsewhere, and imported."""

import asyncio
import json
import shutil
from collections import Counter

import pytest

from icubench.core.manifest import read_manifest
from icubench.models.interface import Prompt
from icubench.realicu.dataset.folder import open_benchmark
from icubench.runs.folder import open_run
from icubench.runs.run_batches import RunBatches
from support.fake_server import Request, respond, serve
from support.toy_work import Questions, Verdict, run_toy, work_of


def answered(requests_file):
    """What a batch service would return, in another order."""
    lines = [json.loads(line) for line in requests_file.read_text().splitlines()]
    return [
        {
            "custom_id": line["custom_id"],
            "response": {"status_code": 200, "body": respond(Request("", {}, line["body"])).body},
            "error": None,
        }
        for line in reversed(lines)
    ]


def save(lines, path):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture
def begin(cli, realicu_bench):
    first_stay = open_benchmark(realicu_bench).stays[0].name

    def run(out, system, *more):
        with serve() as server:
            size = ("--limit", 3) if system == "local" else ("--stays", first_stay, "--until", 14)
            words = ("--system", system, *size, "--retriever", "words", "--no-cache", *more)
            model = ("--model", "openai/fake", "--base-url", server.url)
            return cli("run", realicu_bench, "--out", out, *model, *words, "--json").json

    return run


@pytest.mark.parametrize(("system", "in_one_file"), [("local", True), ("icu-evo", False)])
def test_batches_give_a_live_runs_predictions(cli, tmp_path, begin, system, in_one_file):
    live, out = begin(tmp_path / "live", system), tmp_path / "run"
    begin(out, system, "--dry-run")
    sizes = []
    while len(sizes) < 20 and not (out / "summary.json").exists():
        file = tmp_path / f"requests{len(sizes)}.jsonl"
        sizes.append(cli("batch", "export", out, file, "--json").json["requests"])
        cli("batch", "import", out, save(answered(file), tmp_path / "replies.jsonl"))
    assert (len(sizes) == 1) == in_one_file
    assert sum(sizes) == live["calls"]  # nothing was asked on a memory that was not yet there
    name = f"predictions/{system}.jsonl"
    assert list(open_run(out).records(name)) == list(open_run(tmp_path / "live").records(name))


class RarelySwayed(Questions):
    """Its last question changes with a real reply, but not with a made-up one or with none."""

    async def run(self, model, repeat):
        def ask(text):
            return model.ask(Prompt("", f"{self.name} {text}"), Verdict, purpose="verdict")

        aside = asyncio.create_task(ask("aside"))
        first = await ask("first")
        await asyncio.gather(
            aside, ask(f"last {first.value is not None and not first.value.reason}")
        )
        return {}


def test_what_follows_an_open_request_waits_for_its_reply(tmp_path):
    jobs, out, file = (
        [RarelySwayed(f"stay{n}") for n in range(20)],
        tmp_path / "run",
        tmp_path / "f",
    )
    run_toy(jobs, out, "http://127.0.0.1:1/v1", dry_run=True)
    RunBatches(work_of(jobs), out, read_manifest(out, "run"), "batch").export(file, None)
    lines = map(json.loads, file.read_text().splitlines())
    asked = Counter(line["body"]["messages"][-1]["content"].split()[1] for line in lines)
    assert asked == {"first": 20, "aside": 20}


@pytest.fixture
def exported(cli, tmp_path, begin):
    begin(tmp_path / "run", "local", "--dry-run")
    cli("batch", "export", tmp_path / "run", tmp_path / "requests.jsonl")
    return tmp_path / "run", tmp_path / "requests.jsonl"


def test_the_file_is_in_openais_format_and_never_overwritten(cli, exported):
    line = json.loads(exported[1].read_text().splitlines()[0])
    assert (line["method"], line["url"]) == ("POST", "/v1/chat/completions")
    assert len(line["custom_id"]) <= 64
    assert line["body"]["model"] == "fake"
    assert "already exists" in cli("batch", "export", *exported, expect=2).err


def test_a_second_export_says_that_it_repeats_the_first(cli, tmp_path, exported):
    again = cli("batch", "export", exported[0], tmp_path / "again.jsonl", "--limit", 4, "--json")
    assert [again.json[key] for key in ("requests", "repeated", "waiting")] == [4, 4, 2]
    assert "twice" in again.json["notes"][1]


def test_failed_lines_stay_open_unless_the_request_is_at_fault(cli, tmp_path, begin, exported):
    out, lines = exported[0], answered(exported[1])
    lines[0] |= {"response": None, "error": {"code": "batch_expired"}}
    too_long = {"error": {"code": "context_length_exceeded"}}
    lines[1]["response"] = {"status_code": 400, "body": too_long}
    file = save(lines, tmp_path / "replies.jsonl")
    first, again = (cli("batch", "import", out, file, "--json").json for _ in range(2))
    assert (first["imported"], first["errors"], first["open"], again["imported"]) == (5, 1, 1, 0)
    finished = begin(out, "local")
    assert (finished["calls"], finished["outcomes"]) == (1, {"ok": 5, "overflow": 1})


def test_a_wrong_file_is_refused_whole(cli, tmp_path, exported):
    out, lines = exported[0], answered(exported[1])
    foreign = save([*lines, lines[0] | {"custom_id": "x"}], tmp_path / "foreign.jsonl")
    cut = tmp_path / "cut.jsonl"
    cut.write_text(foreign.read_text()[:-30])
    for file, cause in (
        (foreign, "no such request"),
        (cut, "line 7"),
        (exported[1], "not a batch"),
    ):
        assert cause in cli("batch", "import", out, file, expect=2).err
    assert not (out / "replies.jsonl").exists()


def test_restricted_data_needs_consent_to_leave_in_a_file(cli, tmp_path, realicu_bench):
    bench, out, file = tmp_path / "bench", tmp_path / "run", tmp_path / "requests.jsonl"
    # The authors' layout, which nothing vouches for.
    shutil.copytree(realicu_bench / "trajectories", bench / "trajectories")
    model = ("--model", "openai/fake", "--base-url", "http://127.0.0.1:1/v1")
    cli("run", bench, "--out", out, *model, "--limit", 2, "--dry-run")
    assert "--allow-remote batch" in cli("batch", "export", out, file, expect=2).err
    assert not file.exists()
    cli("batch", "export", out, file, "--allow-remote", "batch", "--limit", 3)
    assert len(file.read_text().splitlines()) == 3
