"""What a later icubench, or later libraries, must not cost the owner of today's runs."""

import hashlib
import json
import os
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel

from icubench.core.errors import InputError
from icubench.models.interface import Prompt, short_list
from icubench.models.schemas import meaning_of, reply_schema
from icubench.runs import asking
from icubench.runs.folder import open_run
from support.fake_server import serve
from support.toy_work import GOOD, Questions, Verdict, answers, ask_one, in_turn, questions, run_toy


def sha(*parts):
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def test_the_keys_are_these_and_no_others(tmp_path):
    """If this fails, every user pays again for every cached reply and unfinished run."""
    schema = sha(
        '{"properties":{"reason":{"maxLength":80,"type":"string"},"sick":{"type":"boolean"}},',
        '"required":["sick","reason"],"type":"object"}',
    )
    model = sha('["openai/fake",4096,0.0,null,{}]')
    key = sha(f'["{model}",1,"{schema}","Judge.","Lactate 5"]')
    with serve() as server:
        assert ask_one(tmp_path, server.url, prompt=Prompt("Judge.", "Lactate 5")).key == key
    shared = sha(f'[1,"{key}",["{server.url}"]]')
    assert Path(os.environ["ICUBENCH_CACHE"], "replies", shared[:2], shared).is_file()


def test_a_key_follows_what_a_schema_means_and_not_its_spelling():
    class Nested(BaseModel):
        kind: Literal["only"]
        verdicts: Annotated[list[Verdict], short_list(2)]
        by_name: dict[str, Verdict]

    schema = reply_schema(Nested)
    assert "$ref" not in json.dumps(schema)
    fields = schema["properties"] | {"kind": {"enum": ["only"], "examples": []}}
    assert meaning_of(schema | {"properties": fields}) == meaning_of(schema)
    assert meaning_of(reply_schema(Nested, limits=False)) != meaning_of(schema)


def test_a_second_try_is_found_again_when_the_complaint_is_reworded(tmp_path, monkeypatch):
    with serve(in_turn('{"sick": true}', GOOD)) as server:
        ask_one(tmp_path, server.url)
        monkeypatch.setattr(asking, "_AGAIN", " Try {number}: {problem}")
        assert ask_one(tmp_path, server.url).outcome == "ok"
    assert len(server.requests) == 2


def test_a_finished_run_is_not_paid_for_again_when_its_prompts_are_reworded(tmp_path):
    out = tmp_path / "run"
    with serve() as server:
        run_toy([Questions("as worded today")], out, server.url)
        manifest = json.loads((out / "manifest.json").read_text()) | {"icubench_version": "0.0.1"}
        (out / "manifest.json").write_text(json.dumps(manifest))
        before = answers(out)
        with pytest.raises(InputError, match="ask other questions"):
            run_toy([Questions("as worded later")], out, server.url)
    assert (len(server.requests), answers(out)) == (1, before)
    assert open_run(out).manifest.icubench_version == "0.0.1"
    assert "as worded today" in open_run(out).exchange(before[0]["key"]).prompt.user


def test_a_log_that_another_tool_rewrote_is_still_read(tmp_path):
    with serve() as server:
        run_toy(questions(2), tmp_path / "run", server.url, no_cache=True)
        log = tmp_path / "run" / "replies.jsonl"
        records = [json.loads(line) | {"later": 1} for line in log.read_text().splitlines()]
        log.write_text("".join(json.dumps(r, separators=(",", ":")) + "\n" for r in records))
        assert run_toy(questions(2), tmp_path / "run", server.url, no_cache=True).calls == 0


def test_a_cached_reply_that_this_version_cannot_read_is_a_miss(tmp_path):
    with serve() as server:
        run_toy(questions(1), tmp_path / "a", server.url)
        (kept,) = Path(os.environ["ICUBENCH_CACHE"]).glob("replies/*/*")
        kept.write_text(json.dumps(json.loads(kept.read_text()) | {"rewordings": ["later"]}))
        assert run_toy(questions(1), tmp_path / "b", server.url).calls == 1


def test_a_judges_folder_of_a_newer_format_is_refused(tmp_path):
    with serve() as server:
        ask_one(tmp_path, server.url)
        manifest = json.loads((tmp_path / "manifest.json").read_text()) | {"format_version": 99}
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
        with pytest.raises(InputError, match="Upgrade"):
            ask_one(tmp_path, server.url)
