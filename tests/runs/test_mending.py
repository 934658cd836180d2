"""A damaged run is mended from its replies. It never pays for more than it lost, nor changes."""

import json
from dataclasses import dataclass

import pytest

from icubench.core.errors import InputError, StoppedError
from icubench.runs.folder import open_run
from support.damage import without_digests
from support.fake_server import Response, serve
from support.toy_work import GOOD, Questions, answers, in_turn, questions, run_toy

GARBLINGS = {
    "half a line": lambda line: line[:-40],
    "a changed verdict": lambda line: line.replace(b"lactate", b"lactase"),
    "a changed key": lambda line: line.replace(b'"key": "', b'"key": "0'),
    "no JSON": lambda line: line[:90] + b"\xff\x00" + line[90:],
    "no reply": lambda line: line[:74] + b"}\n",
    "endless nesting": lambda line: line[:74] + b', "reply": ' + b"[" * 200_000 + b"\n",
}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def server():
    with serve(lambda request: GOOD) as server:
        yield server


@dataclass(frozen=True)
class Baseline:
    says: str
    name: str = "stay"
    system: str = "baseline"

    async def run(self, model, repeat):
        return {"baseline.jsonl": [{"window": n, "says": self.says} for n in range(2)]}


def keep_lines(path, count):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:count]))


@pytest.mark.parametrize("garbling", GARBLINGS)
def test_a_garbled_line_in_the_log_costs_that_one_call(out, server, garbling):
    run_toy(questions(3), out, server.url, no_cache=True)
    before, log = answers(out), out / "replies.jsonl"
    *whole, last = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join([*whole, GARBLINGS[garbling](last)]))
    assert open_run(out).exchange(json.loads(last)["key"]) is None

    (out / "answers.jsonl").unlink()
    calls = [run_toy(questions(3), out, server.url, no_cache=True).calls for _ in range(2)]
    assert (calls, answers(out)) == ([1, 0], before)


@pytest.mark.parametrize("lost", ["summary.json", "answers.jsonl", "manifest.json"])
@pytest.mark.parametrize("log_is_cut", [False, True])
def test_a_damaged_run_of_an_earlier_release_never_pays_for_new_prompts(
    out, server, lost, log_is_cut
):
    run_toy(questions(2), out, server.url)
    without_digests(out)
    (out / lost).unlink()
    keep_lines(out / "replies.jsonl", 1 if log_is_cut else 2)
    before = {path: path.read_bytes() for path in out.glob("*.jsonl")}
    with pytest.raises(InputError, match="Nothing was sent"):
        run_toy([Questions("reworded")], out, server.url)
    assert {path: path.read_bytes() for path in out.glob("*.jsonl")} == before
    assert len(server.requests) == 2


def test_an_earlier_release_has_only_its_damaged_file_mended(out, server):
    run_toy([*questions(2), Baseline("then")], out, server.url)
    before = answers(out)
    without_digests(out)
    keep_lines(out / "answers.jsonl", 1)
    with pytest.raises(InputError, match=r"no longer holds the 2 records.* with icubench"):
        answers(out)

    run_toy([*questions(2), Baseline("today")], out, server.url)
    run = open_run(out)
    assert {record["says"] for record in run.records("baseline.jsonl")} == {"then"}
    assert (answers(out), run.is_outdated, len(server.requests)) == (before, True, 2)


@pytest.mark.parametrize("has_digests", [True, False])
@pytest.mark.parametrize("lines_left", [0, 1])
def test_a_baseline_that_now_answers_differently_is_not_mended(
    out, server, has_digests, lines_left
):
    run_toy([Baseline("then")], out, server.url)
    if not has_digests:
        without_digests(out)
    keep_lines(out / "baseline.jsonl", lines_left)
    with pytest.raises(InputError, match="cannot be written again as it was"):
        run_toy([Baseline("today")], out, server.url)
    assert "today" not in (out / "baseline.jsonl").read_text()


def test_wrong_settings_do_not_stick_to_a_run_that_has_lost_its_manifest(out, server):
    run_toy(questions(2), out, server.url)
    before = answers(out)
    (out / "manifest.json").unlink()
    with pytest.raises(InputError, match="Nothing was sent"):
        run_toy(questions(2), out, server.url, temperature=1)
    with pytest.raises(InputError, match="unfinished"):
        open_run(out)
    run_toy(questions(2), out, server.url)
    assert (answers(out), len(server.requests)) == (before, 2)


def test_an_interrupted_retry_is_not_taken_for_damage(out):
    chain = questions(1, steps=2, chained=True)
    with serve(in_turn(*["?"] * 3, GOOD, GOOD, Response({}, 401), GOOD)) as server:
        run_toy(chain, out, server.url, no_cache=True)
        with pytest.raises((InputError, StoppedError)):
            run_toy(chain, out, server.url, no_cache=True, retry_failed=True)
        assert run_toy(chain, out, server.url, no_cache=True).calls == 1
    assert [answer["outcome"] for answer in answers(out)] == ["ok", "ok"]
