"""What a later icubench, or later libraries, must not cost the owner of today's runs."""

import hashlib
import json
import os
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from icubench.core.errors import InputError
from icubench.core.seals import sealed
from icubench.models.interface import Prompt, short_list
from icubench.models.schemas import meaning_of, reply_schema
from icubench.runs import asking
from icubench.runs.execute import execute
from icubench.runs.folder import open_run
from icubench.runs.options import RunOptions
from support.damage import without_digests
from support.fake_server import ollama, serve
from support.toy_work import (
    GOOD,
    Questions,
    Verdict,
    answers,
    ask_one,
    in_turn,
    questions,
    run_toy,
    work_of,
)


def sha(*parts):
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def test_the_keys_are_these_and_no_others(tmp_path):
    """If this fails, every user pays again for every cached reply and unfinished run."""
    schema = sha(
        '{"properties":{"reason":{"maxLength":240,"type":"string"},"sick":{"type":"boolean"}},',
        '"required":["sick","reason"],"type":"object"}',
    )
    model = sha('["openai/fake",4096,0.0,null,{}]')
    key = sha(f'["{model}",1,"{schema}","Judge.","Lactate 5"]')
    with serve(tells=ollama(digest="abc")) as server:
        assert ask_one(tmp_path, server.url, prompt=Prompt("Judge.", "Lactate 5")).key == key
    shared = sha(f'[1,"{key}",["{server.url}","weights abc"]]')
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


def test_no_job_of_a_finished_run_runs_again_unless_a_file_is_damaged(tmp_path):
    with serve() as server:
        run_toy([Questions("as worded today")], tmp_path, server.url)
        before = answers(tmp_path)
        again = run_toy([Questions("as worded later")], tmp_path, server.url)
        assert (again.finished, again.calls, again.cached) == (True, 0, 1)

        (tmp_path / "answers.jsonl").write_text("")
        with pytest.raises(InputError, match="ask other questions"):
            run_toy([Questions("as worded later")], tmp_path, server.url)
        run_toy([Questions("as worded today")], tmp_path, server.url)
    assert (len(server.requests), answers(tmp_path)) == (1, before)


def test_the_failures_of_an_earlier_release_are_not_retried_with_other_prompts(tmp_path):
    with serve() as server:
        run_toy([Questions("as worded then")], tmp_path, server.url)
        without_digests(tmp_path, icubench_version="0.0.1")
        with pytest.raises(InputError, match="would ask everything again"):
            run_toy([Questions("as worded today")], tmp_path, server.url, retry_failed=True)
    assert len(server.requests) == 1


def test_an_unfinished_run_of_an_earlier_release_ends_as_a_run_of_today(tmp_path, capfd):
    with serve() as server:
        run_toy([Questions("as worded then")], tmp_path, server.url)
        without_digests(tmp_path, icubench_version="0.0.1")
        for written_at_the_end in ("answers.jsonl", "summary.json"):
            (tmp_path / written_at_the_end).unlink()
        plan = work_of([Questions("as worded today")], settings={"new": True})
        execute(plan, tmp_path, "openai/fake", RunOptions(base_url=server.url))

    run = open_run(tmp_path)
    assert "begun by icubench 0.0.1" in capfd.readouterr().err
    assert (run.is_outdated, run.settings) == (False, {"new": True})
    assert "as worded today" in run.exchange(answers(tmp_path)[0]["key"]).prompt.user


def test_a_docstring_stays_out_of_a_schema_and_a_fields_description_stays_in():
    class Inner(BaseModel):
        """For programmers."""

        description: str = Field(description="For the model.")

    class Outer(BaseModel):
        """For programmers."""

        inner: Inner

    text = json.dumps(reply_schema(Outer))
    assert ("For programmers." in text, "For the model." in text) == (False, True)


def test_a_log_that_another_tool_rewrote_is_still_read(tmp_path):
    with serve() as server:
        run_toy(questions(2), tmp_path / "run", server.url, no_cache=True)
        log = tmp_path / "run" / "replies.jsonl"
        records = [json.loads(line) for line in log.read_text().splitlines()]
        log.write_text("".join(json.dumps(r, separators=(",", ":")) + "\n" for r in records))
        (tmp_path / "run" / "answers.jsonl").unlink()
        assert run_toy(questions(2), tmp_path / "run", server.url, no_cache=True).calls == 0


def test_a_cached_reply_that_this_version_cannot_read_is_a_miss(tmp_path):
    with serve(tells=ollama()) as server:
        run_toy(questions(1), tmp_path / "a", server.url)
        (kept,) = Path(os.environ["ICUBENCH_CACHE"]).glob("replies/*/*")
        kept.write_text(
            json.dumps(sealed(json.loads(kept.read_text()) | {"rewordings": ["later"]}))
        )
        assert run_toy(questions(1), tmp_path / "b", server.url).calls == 1


def test_a_judges_folder_of_a_newer_format_is_refused(tmp_path):
    with serve() as server:
        ask_one(tmp_path, server.url)
        manifest = json.loads((tmp_path / "manifest.json").read_text()) | {"format_version": 99}
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
        with pytest.raises(InputError, match="Upgrade"):
            ask_one(tmp_path, server.url)
