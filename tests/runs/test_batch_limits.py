"""A batch file holds no more than a budget or a provider allows."""

import json
from pathlib import Path

import pytest

from icubench.core.errors import StoppedError
from icubench.core.manifest import read_manifest
from icubench.runs import batch_files
from icubench.runs.folder import paid_for
from icubench.runs.run_batches import RunBatches
from support.fake_server import Request, respond
from support.toy_work import Questions, run_toy, work_of


def replies_to(requests):
    with (replies := requests.with_suffix(".replies")).open("w") as file:
        for line in map(json.loads, requests.read_text().splitlines()):
            response = {"body": respond(Request("", {}, line["body"])).body}
            print(json.dumps({"custom_id": line["custom_id"], "response": response}), file=file)
    return replies


def toy_batches(out, count, **options):
    jobs = [Questions(f"stay{number}") for number in range(count)]
    run_toy(jobs, out, "http://127.0.0.1:1", dry_run=True, **options)
    return RunBatches(work_of(jobs), out, read_manifest(out, "run"), "batch")


def test_files_hold_no_more_than_the_budget_can_pay_for(tmp_path):
    # At worst, a request costs a cent for each of its 100 output tokens.
    out, options = tmp_path / "run", {"price": "0,10000", "max_tokens": 100}
    with pytest.raises(StoppedError, match="larger --budget"):
        toy_batches(out, 9, budget=0.01, **options).export(tmp_path / "none.jsonl", None)
    assert not (tmp_path / "none.jsonl").exists()

    batches = toy_batches(out, 9, budget=3.5, **options)
    first, again = (batches.export(tmp_path / name, None) for name in ("first", "again"))
    assert (first.requests, first.over_budget, again.requests, again.repeated) == (3, 6, 3, 3)
    batches.import_(replies_to(tmp_path / "first"))
    assert batches.export(tmp_path / "next", None).requests == int(3.5 - paid_for(out)) > 0


@pytest.mark.parametrize(("limit", "value"), [("MOST_REQUESTS", 4), ("MOST_BYTES", 3000)])
def test_files_are_split_at_a_providers_limits(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(batch_files, limit, value)
    batches = toy_batches(tmp_path / "run", 9)
    files = [Path(file) for file in batches.export(tmp_path / "asked.jsonl", None).files]

    assert [file.name for file in files] == [
        "asked.jsonl",
        "asked.part2.jsonl",
        "asked.part3.jsonl",
    ]
    assert max(file.stat().st_size for file in files) <= 3000
    lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert [line["body"]["store"] for line in lines] == [False] * 9
    imported = [batches.import_(replies_to(file)) for file in files]
    assert [done.open_requests for done in imported] == [5, 1, 0]


def test_a_budget_holds_for_requests_that_went_out_before_it_was_set(tmp_path):
    out, options = tmp_path / "run", {"price": "0,10000", "max_tokens": 100}
    assert toy_batches(out, 9, **options).export(tmp_path / "all", None).requests == 9
    exported = toy_batches(out, 9, budget=2.5, **options).export(tmp_path / "some", None)
    assert (exported.requests, exported.over_budget) == (2, 7)


def test_a_file_that_two_models_answered_gives_the_replies_of_the_first(tmp_path):
    batches = toy_batches(out := tmp_path / "run", 5, price="0,10000")
    batches.export(tmp_path / "asked", None)
    replies = replies_to(tmp_path / "asked")
    lines = replies.read_text().splitlines(keepends=True)
    lines[1] = lines[1].replace('"model": "fake"', '"model": "successor"')
    replies.write_text("".join(lines))

    with pytest.raises(StoppedError, match=r"fake gave .* successor gave 1 .* 4 others were saved"):
        batches.import_(replies)
    paid = paid_for(out)
    with pytest.raises(StoppedError, match="successor"):
        batches.import_(replies)
    assert paid_for(out) == paid
    assert batches.export(tmp_path / "again", None).requests == 1
    assert batches.import_(replies_to(tmp_path / "again")).summary.answered_by == "fake"
