"""What each release stored still opens, whole, and what a later version stores is refused."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from icubench import api
from support.fake_server import serve
from support.saved_work import RUNS, SAVED, STAY, ask, build, read, reviewing

RELEASES = sorted(path.stem for path in SAVED.glob("*.zip"))
WITH_EARLIER_PROMPTS = {"0.1.0"}
without_digests = pytest.mark.parametrize("saved", ["0.1.0"], indirect=True)
with_a_shared_file = pytest.mark.parametrize(
    "saved", sorted({*RELEASES} - {"0.1.0"}), indirect=True
)


@pytest.fixture(params=RELEASES)
def saved(request, tmp_path):
    folder = tmp_path / request.param
    shutil.unpack_archive(SAVED / f"{request.param}.zip", folder)
    return folder


def assert_holds(found, expected, where="read"):
    """A later version may add keys."""
    if isinstance(expected, dict):
        assert expected.keys() <= found.keys(), where
        for key, value in expected.items():
            assert_holds(found[key], value, f"{where} > {key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for one, value in zip(found, expected, strict=True):
            assert_holds(one, value, where)
    else:
        assert found == pytest.approx(expected), where


def test_every_release_is_kept():
    assert {"0.1.0", "0.2.0"} <= {*RELEASES}


def test_it_reads_as_it_did(saved):
    assert_holds(read(saved), json.loads((SAVED / f"{saved.name}.json").read_text()))


def test_work_goes_on_from_it(saved):
    manifests = {path: path.read_bytes() for path in saved.rglob("manifest.json")}
    build(saved)
    assert {path: path.read_bytes() for path in manifests} == manifests

    api.realicu_build(saved / "store", out=saved / "charted", stays=[STAY], clock="charted")
    api.run(saved / "realicu", out=saved / "new", system="majority", until=8)
    runs = [saved / "new", *(saved / "runs" / name for name in RUNS)]
    report = api.report(*runs, out=saved / "report.html", matcher="words")
    cells = {cell for table in report.tables for row in table.rows for cell in row}
    assert {"local", "icu-evo", "majority"} <= cells
    assert len(report.data["methods"]) == len(RUNS)
    is_named = f"the systems and prompts of icubench {saved.name}" in str(report.data["methods"])
    assert is_named == (saved.name in WITH_EARLIER_PROMPTS)


@with_a_shared_file
def test_its_shared_file_is_reported(saved):
    report = api.report(saved / "shared.json", out=saved / "report.html")
    cells = {cell for table in report.tables for row in table.rows for cell in row}
    assert {"North", "scripted", "icu-evo · scripted"} <= cells
    for run in json.loads((saved / "shared.json").read_text())["runs"]:
        assert (run["skill"] or run["grades"])[0]["value"] in cells


@without_digests
def test_negative_tokens_that_a_server_reported_change_no_score(saved):
    run, scoring = saved / "runs" / "realicu", {"labels": "rules", "matcher": "words"}
    before = api.score(run, **scoring).data["scores"]
    for path in [run / "summary.json", run / "replies.jsonl", *run.glob("predictions/*")]:
        path.write_text(re.sub(r'(put_tokens": ?)\d+', r"\1-1", path.read_text()))
    assert api.score(run, **scoring).data["scores"] == before
    assert api.report(run, out=saved / "report.html").tables


@without_digests
@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("supmimic/predictions.jsonl", "verdict"),
        ("supmimic/predictions.jsonl", "stay_id"),
        ("realicu/memory/icu-evo.jsonl", "step"),
        ("realicu/memory/icu-evo.jsonl", "stay"),
    ],
)
def test_a_changed_key_in_its_records_is_named(saved, name, key):
    path = saved / "runs" / name
    path.write_text(path.read_text().replace(f'"{key}":', f'"{key[:-1]}x":', 1))
    with pytest.raises(api.InputError, match=f"{path.name} has a garbled record on line 1"):
        api.report(saved / "runs" / name.partition("/")[0], out=saved / "report.html")


def test_repeating_its_finished_runs_sends_nothing_and_changes_no_answer(saved):
    def contents():
        return {path: path.read_bytes() for path in saved.rglob("*.jsonl")}

    before = contents()
    shutil.rmtree(saved / "realicu" / "oracle")  # the Oracle's labels come back from its replies
    with serve() as server:
        ask(saved, server.url)
        ask(saved, server.url)
    exported = api.batch_export(saved / "runs" / "realicu", saved / "batch.jsonl")

    assert (server.requests, exported.data["requests"]) == ([], 0)
    assert contents() == before
    test_it_reads_as_it_did(saved)


@pytest.mark.parametrize(
    ("folder", "command"),
    [
        ("store", f"timeline store --stay {STAY}"),
        ("realicu", "run realicu --out new"),
        ("realicu/sample", "run realicu --out new --windows sample"),
        ("realicu/rules", "score runs/realicu --labels rules --matcher words"),
        ("supmimic", "run supmimic --out new"),
        ("runs/supmimic", "score runs/supmimic"),
    ],
)
def test_a_folder_in_a_newer_format_is_refused(saved, folder, command, cli, monkeypatch):
    manifest = saved / folder / "manifest.json"
    manifest.write_text('{"format_version": 99, "all else": "has changed"}')
    monkeypatch.chdir(saved)
    message = cli(*command.split(), expect=2).err
    assert "format version 99" in message
    assert "Upgrade icubench" in message


def test_a_review_in_a_newer_format_is_refused_and_left_alone(saved):
    (database,) = saved.glob("realicu/reviews/*.sqlite")
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 99")
    content = database.read_bytes()
    with pytest.raises(api.InputError, match="Upgrade icubench"), reviewing(saved):
        pass
    assert database.read_bytes() == content
