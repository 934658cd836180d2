"""What `share` writes, and what it must never write."""

import json
import re
import shutil
from datetime import UTC, datetime

import numpy as np
import pytest

from icubench import api
from icubench.report.shared.facts import public_name
from support.fake_server import serve
from support.marked_hospital import (
    ANSWERED_BY,
    FIRST_ID,
    MARKER,
    YEAR,
    build_hospital,
    marked_reply,
    run_marked,
)
from support.supmimic_tables import write_csv
from support.tiny_encoder import write_tiny_encoder

ASSESS = "{{ record }}\nName up to {{ top_k }} problems, in our own words."


def assert_holds_nothing_marked(file):
    text = file.read_text(encoding="utf-8")
    assert MARKER not in text.lower()
    assert not re.search(rf"(?<![\w.]){FIRST_ID // 1000}\d{{3}}\b", text)
    assert not re.search(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|127\.0\.0\.1|https?:", text)
    assert not re.search(rf'[" ]({YEAR}|{datetime.now(UTC).year})["/-]', text)
    assert str(file.parent) not in text


def rows_of(run, table, system):
    return {(r["task"], r["metric"]): r for r in run[table] if r.get("system") == system}


def test_no_marker_in_a_patient_a_reply_or_a_name_gets_into_the_file(hospital, tmp_path):
    bench, run = tmp_path / f"bench-{MARKER}", tmp_path / f"run-{MARKER}"
    prompts, encoder = tmp_path / f"prompts-{MARKER}", tmp_path / f"encoder-{MARKER}"
    shutil.copytree(hospital, bench)
    prompts.mkdir()
    (prompts / "assess.j2").write_text(f"An example from our unit: {MARKER}.\n{ASSESS}")
    write_tiny_encoder(encoder)
    label_file = next((bench / f"labels-{MARKER}" / "labels").iterdir())
    label_file.write_text(label_file.read_text() + "\n")
    api.realicu_amend(bench, labels=f"labels-{MARKER}", reason=f"Dr {MARKER} disagreed")
    shutil.copytree(bench / f"labels-{MARKER}", bench / f"windows-{MARKER}")
    stays = [FIRST_ID + number for number in range(20)]
    flags = {"prompts": prompts, "stays": stays, "windows": f"windows-{MARKER}", "until": 2}
    requests = run_marked(bench, run, system="bedside", **flags)
    with serve(marked_reply) as server:
        grading = {"grade": f"openai//{MARKER}/grader", "base_url": server.url}
        api.score(run, labels=f"labels-{MARKER}", matcher=str(encoder), **grading)

    result = api.share(run, out=tmp_path / "site.json")

    assert any(f"result 0 {MARKER}" in request.user for request in requests)
    assert f"no such patient as {MARKER}" in (run / "predictions" / "bedside.jsonl").read_text()
    assert_holds_nothing_marked(tmp_path / "site.json")
    [shared] = json.loads((tmp_path / "site.json").read_text())["runs"]
    assert (shared["model"]["asked"], shared["model"]["answered_by"]) == ("asked", ANSWERED_BY)
    assert shared["systems"][0]["outcomes"].keys() == {"ok", "rejected", "unparsable"}
    assert (shared["grader"], shared["method"]["labels_edited"]) == ("grader", True)
    assert rows_of(shared, "grades", "bedside")["harm", "severe"]["standard_error"] is not None
    assert any("--with-prompts" in note for note in result.notes)


def test_no_marker_gets_in_from_supmimic(tmp_path):
    table, bench, run = (tmp_path / f"{name}-{MARKER}" for name in ("table", "bench", "run"))
    stays, random = [f"{MARKER}{number}" for number in range(80)], np.random.default_rng(0)
    rows = [[stay, f"{MARKER}{n % 2}", *random.normal(size=2)] for n, stay in enumerate(stays)]
    write_csv(table / "all.csv", ["stay_id", *(f"{MARKER}_{n}" for n in range(3))], rows)
    for number in range(2):
        write_csv(table / f"{MARKER} {number}.csv", ["stay_id"], [[s] for s in stays[number::3]])
    api.supmimic_build(table, out=bench, adapt=True, drop_top=0)
    requests = run_marked(bench, run, system="model,forest")

    api.share(run, out=tmp_path / "site.json")

    assert all(MARKER in request.user for request in requests)
    assert_holds_nothing_marked(tmp_path / "site.json")
    [shared] = json.loads((tmp_path / "site.json").read_text())["runs"]
    assert ("overall", "srs") in rows_of(shared, "skill", "model")


def test_no_marker_gets_in_from_a_probe(simulated_store, tmp_path):
    bench, probe, run = (tmp_path / f"{name}-{MARKER}" for name in ("bench", "probe", "run"))
    api.realicu_build(simulated_store, out=bench, size=4)
    api.realicu_probe(bench, kind="contraindication", out=probe)
    run_marked(probe, run, system="local")

    api.share(run, out=tmp_path / "site.json", matcher="words")

    assert_holds_nothing_marked(tmp_path / "site.json")
    text = (tmp_path / "site.json").read_text()
    cases = json.loads((probe / "manifest.json").read_text())["details"]["cases"]
    assert not [c for c in cases if c["source"].partition("_")[0] in text or c["phrase"] in text]
    assert json.loads(text)["runs"][0]["benchmark"] == "Contraindication probe"


def test_the_file_has_the_figures_that_score_gives(hospital_run, hospital_file):
    scored = api.score(hospital_run).data
    [shared] = json.loads(hospital_file.read_text())["runs"]

    for table in ("skill", "scores", "ceiling"):
        assert shared[table]
        for row in shared[table]:
            expected = rows_of(scored, table, row["system"])[row["task"], row["metric"]]
            for name in ("value", "low", "high", "n"):
                assert row[name] == pytest.approx(expected[name], abs=1e-6)
    accuracy = rows_of(shared, "scores", "random")["patient_status", "acc"]
    width = accuracy["high"] - accuracy["low"]
    assert accuracy["standard_error"] == pytest.approx(width / 4.1, rel=0.15)
    assert (shared["patients"], shared["extent"]["scored_windows"]) == (24, 48)


def test_the_same_run_gives_the_same_small_file(hospital_run, hospital_file, tmp_path):
    api.share(hospital_run, out=tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == hospital_file.read_bytes()
    assert hospital_file.stat().st_size < 60_000


def test_templates_go_in_as_written_and_only_those_that_were_used(hospital, tmp_path):
    prompts, run, out = tmp_path / "prompts", tmp_path / "run", tmp_path / "site.json"
    prompts.mkdir()
    (prompts / "assess.j2").write_text(ASSESS)
    run_marked(hospital, run, system="local", until=2, prompts=prompts)

    def templates(**flags):
        api.share(run, out=out, matcher="words", **flags)
        [texts] = json.loads(out.read_text())["templates"].values()
        return texts

    assert templates()["assess"] is None
    assert "intensive care unit" in templates()["system"]
    assert templates(with_prompts=True)["assess"] == ASSESS
    assert_holds_nothing_marked(out)
    (prompts / "assess.j2").write_text(f"{ASSESS} Be brief.")
    assert templates(with_prompts=True) == {}


@pytest.mark.parametrize(
    ("name", "public"),
    [
        ("Qwen/Qwen2.5-7B", "Qwen/Qwen2.5-7B"),
        ("./ward/model.gguf", "model.gguf"),
        ("data/ward/model/", "model"),
        (r"D:\ward\model", "model"),
        (r"\\server\ward\model", "model"),
        ("~/model", "model"),
    ],
)
def test_a_models_name_loses_its_folders(name, public):
    assert public_name(name) == public


def test_twelve_stays_of_six_patients_are_too_few(cli, tmp_path):
    bench = build_hospital(tmp_path, patients=6, stays_each=2)
    api.run(bench, out=tmp_path / "run", system="random", until=4)
    flags = ("--out", tmp_path / "site.json", "--matcher", "words")
    assert "fewer than 11 patients" in cli("share", tmp_path / "run", *flags, expect=2).err
    assert not (tmp_path / "site.json").exists()


def test_two_runs_that_differ_by_one_patient_do_not_go_together(hospital, hospital_run, tmp_path):
    stays = [FIRST_ID + number for number in range(23)]
    api.run(hospital, out=tmp_path / "fewer", system="random", until=4, stays=stays)

    result = api.share(tmp_path / "fewer", hospital_run, out=tmp_path / "site.json")

    [shared] = json.loads((tmp_path / "site.json").read_text())["runs"]
    assert shared["patients"] == 24
    assert any("would follow from the two" in note for note in result.notes)


def test_nor_do_they_on_two_benchmarks(hospital, hospital_run, tmp_path):
    store, bench = next(hospital.parent.glob("store-*")), tmp_path / "bench"
    api.realicu_build(store, out=bench, stays=[FIRST_ID + number for number in range(23)])
    api.realicu_label(bench, by="rules")
    api.run(bench, out=tmp_path / "fewer", system="random", until=4)

    result = api.share(tmp_path / "fewer", hospital_run, out=tmp_path / "x.json", matcher="words")

    assert result.data["runs"] == 1


def test_only_an_earlier_shared_file_is_replaced(cli, hospital_run, tmp_path):
    (tmp_path / "mine.json").write_text("{}")
    for name, problem in (("mine.json", "was not written by"), ("site.html", "ends in .json")):
        assert problem in cli("share", hospital_run, "--out", tmp_path / name, expect=2).err
    assert (tmp_path / "mine.json").read_text() == "{}"
