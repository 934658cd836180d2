"""A log keeps shared text twice, not once for each call, and still gives back every body."""

import json
import random
from dataclasses import dataclass

import pytest

from icubench import api
from icubench.core.files import digest
from icubench.core.manifest import read_manifest, save_manifest
from icubench.models.exchange import Request
from icubench.models.interface import Prompt, estimate_tokens
from icubench.models.schemas import meaning_of, reply_schema
from icubench.runs.exchanges import ExchangeLog
from icubench.runs.folder import open_run
from icubench.runs.keys import request_key
from support.fake_server import serve
from support.toy_work import GOOD, Verdict, answers, questions, run_toy

ODD_TEXT = ["\n", "\\n", "\\", '"', " ", "é", "\x7f", "\0", "😀", "\ud800", "[7] Lactate 3.8"]


def chart(lines):
    draw = random.Random(0)
    return [f"{n}:00 " + " ".join(str(draw.random()) for _ in range(8)) for n in range(lines)]


@dataclass(frozen=True)
class WholeStay:
    steps: int
    name: str = "stay"
    system: str = "toy"

    async def run(self, model, repeat):
        lines, keys = chart(10 * self.steps), []
        for step in range(1, self.steps + 1):
            prompt = Prompt("Judge.", "\n".join(lines[: 10 * step]))
            keys.append({"key": (await model.ask(prompt, Verdict, purpose="verdict")).key})
        return {"answers.jsonl": keys}


def logged(path, texts):
    log = ExchangeLog(path)
    for number, text in enumerate(texts):
        log.add(f"k{number}", {"sent": {"text": text}, "received": [text[:9]]})
    return path


def test_the_bodies_come_back_as_the_server_had_them(tmp_path):
    with serve(lambda _: GOOD) as server:
        run_toy([WholeStay(30)], tmp_path / "run", server.url)
    calls = list(api.read_replies(tmp_path / "run"))
    assert [call["sent"] for call in calls] == [request.body for request in server.requests]
    assert {call["received"]["choices"][0]["message"]["content"] for call in calls} == {GOOD}
    assert list(api.read_replies(tmp_path / "run", key=calls[7]["key"])) == [calls[7]]
    assert not list(api.read_replies(tmp_path / "run", key="unknown"))
    with pytest.raises(api.InputError, match="does not exist"):
        api.read_replies(tmp_path)


@pytest.mark.parametrize("shown", [slice(None), slice(-400, None)], ids=["all", "the latest"])
def test_a_log_grows_in_step_with_the_stay(tmp_path, shown):
    lines = chart(2000)

    def size(steps):
        texts = ("\n".join(lines[: 10 * step][shown]) for step in range(1, steps + 1))
        return logged(tmp_path / str(steps), texts).stat().st_size

    assert size(200) < 15 * size(20)


def test_any_text_comes_back(tmp_path):
    draw = random.Random(1)
    texts = ["".join(draw.choices(ODD_TEXT, k=draw.choice([0, 9, 30_000]))) for _ in range(12)]
    texts += ["x" * 900_000, *(f"{n:02000}\n" * 40 for n in range(60))]
    calls = api.read_replies(logged(tmp_path / "log", texts * 3))
    assert [call["sent"]["text"] for call in calls] == texts * 3


def test_a_garbled_line_costs_no_other_call_its_reply_or_its_prompt(tmp_path):
    with serve(lambda _: GOOD) as server:
        run_toy([WholeStay(24)], out := tmp_path / "run", server.url)
    whole, lines = (
        list(api.read_replies(out)),
        (out / "replies.jsonl").read_bytes().splitlines(True),
    )
    assert json.loads(lines[-1])["bodies"]["depth"]
    for number, line in enumerate(lines):
        garbled = [*lines[:number], line[:-90] + line[-80:], *lines[number + 1 :]]
        (tmp_path / "log").write_bytes(b"".join(garbled))
        assert list(api.read_replies(tmp_path / "log")) == whole[:number] + whole[number + 1 :]


def test_replies_outlive_the_text_of_their_requests(tmp_path):
    with serve(lambda _: GOOD) as server:
        run_toy([WholeStay(9)], out := tmp_path / "run", server.url)
        before, lines = answers(out), (out / "replies.jsonl").read_bytes().splitlines(True)
        (out / "replies.jsonl").write_bytes(b"".join(lines[4:]))
        assert [call["sent"] for call in api.read_replies(out)] == [None] * 5
        assert open_run(out).exchange(before[-1]["key"]) is None
        (out / "answers.jsonl").unlink()
        assert run_toy([WholeStay(9)], out, server.url).calls == 4
    assert answers(out) == before
    assert "0:00 " in open_run(out).exchange(before[-1]["key"]).prompt.user


def test_a_log_of_format_1_is_resumed_and_then_marked_as_format_2(tmp_path):
    out, jobs = tmp_path / "run", questions(3)
    with serve(lambda _: GOOD) as server:
        run_toy(jobs, out, server.url)
        first = next(api.read_replies(out))
        (out / "replies.jsonl").write_text(json.dumps(first) + "\n")
        for name in ("answers.jsonl", "summary.json"):
            (out / name).unlink()
        unfinished = {"format_version": 1, "files": {}}
        save_manifest(out, read_manifest(out, "run").model_copy(update=unfinished))
        assert run_toy(jobs, out, server.url).calls == 2
    assert read_manifest(out, "run").format_version == 2
    assert next(api.read_replies(out)) == first
    assert all(open_run(out).exchange(answer["key"]).prompt.user for answer in answers(out))


@pytest.mark.parametrize("length", [0, 5, 16_384, 50_000])
def test_a_key_is_the_digest_of_its_parts_however_long_the_prompt(length):
    text = "".join(random.Random(length).choices(ODD_TEXT, k=length))[:length]
    schema = digest(meaning_of(reply_schema(Verdict)))
    for user in (text, text + "more"):
        request = Request(Prompt('Say "é"]', user), Verdict)
        assert request_key("m", request, 2) == digest(["m", 2, schema, 'Say "é"]', user])


def test_a_long_text_is_counted_as_its_parts_are():
    """In each part: 3 digits, a sign and the space before a number, and 4 other characters."""
    for lead in range(0, 36, 4):  # so that a block ends at every place in a part
        assert estimate_tokens("x" * lead + "MAP 105;x" * 4000) == lead // 4 + 6 * 4000
