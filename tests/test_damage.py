"""Whatever happens to a stored file, a command gives what it gave before, or names the file."""

import os
import random
import shutil
from pathlib import Path

import pytest

from icubench import api
from icubench.cli import main
from icubench.records.simulation import simulate
from icubench.runs.folder import open_run
from icubench.supmimic.dataset import open_benchmark
from icubench.supmimic.validation import Validation
from support.damage import DAMAGES, damage
from support.fake_server import ollama, serve
from support.reported_runs import scripted
from support.saved_work import SAVED, STAY
from support.stored_work import Work
from support.tiny_encoder import write_tiny_encoder

MODEL = "openai/scripted"
SEED = int(os.environ.get("ICUBENCH_TEST_SEED", "0"))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("damage")
    simulate(root / "raw", patients=20, seed=0)
    write_tiny_encoder(root / "encoder")
    with serve(scripted, ollama("scripted")) as server, pytest.MonkeyPatch.context() as patch:
        work = Work(root / "work", server)
        patch.setenv("ICUBENCH_CACHE", str(work.folder / "cache"))
        for make in work.makers().values():
            make()
        work.read("cached matches")
        work.judge("realicu", labels="rules")
        work.judge("sampled", labels="oracle", matcher="judge")
        work.judge("supmimic")
        work.score("sampled", labels="oracle", grade=MODEL, **work.served)
        work.score("probe", threshold=0.7)
        supmimic = open_benchmark(work.folder / "supmimic")
        verdicts = {supmimic.items[0].id: {"A": True}}
        fingerprint = supmimic.manifest.fingerprint
        Validation(benchmark=fingerprint, clinicians=True, features={}, verdicts=verdicts).save(
            supmimic
        )
        work.keep()
        yield work


@pytest.fixture
def work(made, monkeypatch):
    monkeypatch.setenv("ICUBENCH_CACHE", str(made.folder / "cache"))
    yield made
    made.restore()


# Each kind of stored file, and a reading that depends on it.
READ_BY = {
    "store/manifest.json": "store",
    "store/data/*": "store",
    "store/metadata/stays.parquet": "store",
    "store/metadata/codes.parquet": "store",
    "realicu/manifest.json": "realicu",
    "realicu/trajectories/icu_stay.parquet": "realicu",
    "realicu/trajectories/events.parquet": "new run",
    "realicu/hindsight/stays.parquet": "realicu",
    "realicu/hindsight/events.parquet": "new labels",
    "realicu/sample/manifest.json": "sampled",
    "realicu/sample/windows.csv": "new labels",
    "realicu/oracle/manifest.json": "sampled",
    "realicu/oracle/labels/*": "sampled",
    "realicu/rules/manifest.json": "realicu",
    "realicu/rules/labels/*": "realicu",
    "probe/manifest.json": "probe",
    "probe/probe/windows.csv": "probe",
    "supmimic/manifest.json": "supmimic",
    "supmimic/items.parquet": "supmimic",
    "supmimic/diagnoses.parquet": "supmimic",
    "supmimic/pairs.parquet": "cases",
    "supmimic/columns.parquet": "cases",
    "supmimic/features.parquet": "cases",
    "supmimic/texts.parquet": "texts",
    "supmimic/validation.json": "validation",
    "runs/realicu/predictions/*": "realicu",
    "runs/realicu/memory/*": "memory",
    "runs/realicu/harm_families.json": "realicu",
    "runs/realicu/anticipatory_exceptions.json": "realicu",
    "runs/sampled/judged_matches.json": "judged matches",
    "runs/sampled/grades.json": "sampled",
    "runs/probe/predictions/*": "probe",
    "runs/probe/scored_with.json": "report",
    "runs/supmimic/manifest.json": "supmimic",
    "runs/supmimic/summary.json": "supmimic",
    "runs/supmimic/predictions.jsonl": "supmimic",
    "runs/supmimic/failure_modes.json": "supmimic",
    "runs/supmimic/judge/manifest.json": "judge",
    "runs/supmimic/judge/*.jsonl": "judge",
    "cache/matches/*/*": "cached matches",
    "cache/replies/*/*": "cached replies",
    "cache/embeddings/*/*": "cached replies",
}


def damaged(work, pattern, how):
    """Damage a file that matches, or all in a cache, whose readers each use only a few."""
    draw, paths = random.Random(f"{SEED}/{pattern}/{how}"), sorted(work.folder.glob(pattern))
    chosen = paths if pattern.startswith("cache") else [draw.choice(paths)]
    others = paths if pattern.startswith("cache") and len(paths) > 1 else work.kept
    for path in chosen:
        damage(path, how, draw, [o for o in others if o.exists()] if how == "swapped" else ())
    return chosen[0]


def names_file(error, path, work):
    """A swapped manifest may be named by its folder: it is whole, and says what it belongs to."""
    named = path.parent if path.name == "manifest.json" else path
    return str(named.relative_to(work.folder)) in str(error)


@pytest.mark.parametrize("pattern", READ_BY)
def test_damage_gives_the_same_result_or_names_the_file(work, pattern):
    for how in DAMAGES:
        path = damaged(work, pattern, how)
        try:
            found = work.read(READ_BY[pattern])
        except api.InputError as error:
            found = error
        if isinstance(found, api.InputError):
            assert names_file(found, path, work), (how, found)
            assert not pattern.startswith("cache")
        else:
            assert found == work.expected(READ_BY[pattern]), how
        work.restore()


@pytest.mark.parametrize(
    "name", ["manifest.json", "summary.json", "predictions/rag.jsonl", "memory/icu-evo.jsonl"]
)
def test_repeating_its_command_mends_a_run_at_no_cost(work, name):
    run, sent = work.folder / "runs" / "realicu", len(work.server.requests)
    shutil.rmtree(work.folder / "cache" / "replies")
    for how in DAMAGES:
        path = damaged(work, f"runs/realicu/{name}", how)
        if name == "manifest.json":
            path.unlink(missing_ok=True)  # as the message says
        work.makers()["runs/realicu"]()
        for output in open_run(run).summary.files:
            assert open_run(run).path(output).read_bytes() == work.kept[run / output]
    assert len(work.server.requests) == sent


@pytest.mark.parametrize("log", ["replies.jsonl", "embeddings.jsonl"])
def test_a_finished_run_with_a_damaged_log_is_neither_paid_for_nor_changed(work, log):
    run, sent = work.folder / "runs" / "realicu", len(work.server.requests)
    for how in DAMAGES:
        path = damaged(work, f"runs/realicu/{log}", how)
        assert f"{path} is damaged" in str(work.makers()["runs/realicu"]().notes)
        assert all(file.read_bytes() == work.kept[file] for file in run.glob("*/*.jsonl"))
        work.restore()
    assert len(work.server.requests) == sent


@pytest.mark.parametrize(
    ("folder", "pattern"),
    [
        ("store", "data/*"),
        ("realicu", "trajectories/events.parquet"),
        ("realicu/sample", "windows.csv"),
        ("realicu/rules", "labels/*"),
        ("realicu/oracle", "labels/*"),
        ("probe", "probe/windows.csv"),
        ("supmimic", "items.parquet"),
    ],
)
def test_repeating_a_build_makes_a_deleted_file_again_and_replaces_none(work, folder, pattern):
    make, sent = work.makers()[folder], len(work.server.requests)
    path = damaged(work, f"{folder}/{pattern}", "flipped")
    as_damaged = path.read_bytes()
    with pytest.raises(api.InputError, match=path.name):
        make()
    assert path.read_bytes() == as_damaged

    path.unlink()
    make()
    assert {file: file.read_bytes() for file in work.files()} == work.kept
    assert len(work.server.requests) == sent


@pytest.mark.parametrize(
    ("pattern", "labels", "options"),
    [
        ("realicu/harm_families.json", "rules", {"judge": MODEL}),
        ("realicu/anticipatory_exceptions.json", "rules", {"judge": MODEL}),
        ("sampled/judged_matches.json", "oracle", {"judge": MODEL, "matcher": "judge"}),
        ("sampled/grades.json", "oracle", {"grade": MODEL}),
        ("supmimic/failure_modes.json", None, {"judge": MODEL}),
    ],
)
def test_asking_again_mends_a_judges_verdicts_at_no_cost(work, pattern, labels, options):
    sent = len(work.server.requests)
    path = damaged(work, f"runs/{pattern}", "flipped")
    work.score(path.parent.name, labels=labels, no_cache=True, **options, **work.served)
    assert (path.read_bytes(), len(work.server.requests)) == (work.kept[path], sent)


@pytest.mark.parametrize("name", ["manifest.json", "summary.json"])
def test_a_report_on_a_folder_of_runs_leaves_no_damaged_run_out(work, name):
    (work.folder / "runs" / "probe" / name).unlink()
    with pytest.raises(api.InputError, match=f"{name} is missing"):
        api.report(work.folder / "runs", out=work.page)


def test_a_runs_predictions_are_checked_when_scored_as_a_file(work):
    path = damaged(work, "runs/sampled/predictions/*", "cut")
    with pytest.raises(api.InputError, match=f"{path.name} is not the file"):
        api.realicu_score(
            labels=work.folder / "realicu" / "oracle", predictions=path, task="patient_status"
        )


@pytest.mark.parametrize(
    ("pattern", "what"),
    [
        ("store/data/*", "store"),
        ("store/metadata/stays.parquet", "store"),
        ("realicu/trajectories/*", "new run"),
        ("realicu/hindsight/stays.parquet", "realicu"),
        ("realicu/rules/labels/*", "realicu"),
        ("realicu/sample/windows.csv", "new labels"),
        ("supmimic/items.parquet", "supmimic"),
        ("runs/realicu/predictions/*", "realicu"),
        ("runs/supmimic/predictions.jsonl", "supmimic"),
        ("runs/supmimic/summary.json", "supmimic"),
    ],
)
def test_the_first_releases_folders_are_checked_by_their_counts(made, tmp_path, pattern, what):
    shutil.unpack_archive(SAVED / "0.1.0.zip", tmp_path / "work")
    work = Work(tmp_path / "work", made.server)
    work.keep()
    for how in ("deleted", "cut"):
        path = damaged(work, pattern, how)
        with pytest.raises(api.InputError) as refusal:
            work.read(what)
        assert str(Path(*path.relative_to(work.folder).parts[:2])) in str(refusal.value)
        work.restore()


def test_edited_labels_are_refused_until_amended_and_then_say_so(work, cli):
    realicu, run = work.folder / "realicu", work.folder / "runs" / "realicu"
    kept, dropped = sorted(realicu.glob("rules/labels/*"))
    kept.write_text(kept.read_text().replace('"stable"', '"improving"'))
    dropped.unlink()
    scoring = ("score", run, "--labels", "rules", "--matcher", "words", "--json")
    assert f"icubench realicu amend {realicu} --labels rules" in cli(*scoring, expect=2).err

    amend = ("realicu", "amend", realicu, "--labels", "rules", "--json", "--reason")
    assert len(cli(*amend, "second opinion").json["changed"]) == 2
    assert cli(*amend, "nothing new").json["edits"] == ["second opinion"]
    scored = cli(*scoring).json
    report = api.report(run, out=work.page)
    said = "rule-derived, and edited afterwards (second opinion)"
    assert scored["settings"]["labels_edited"]
    assert said in str(scored["notes"])
    assert said in str(report.data["methods"])

    dropped.write_bytes(work.kept[dropped])
    assert f"{dropped.name} has been added" in cli(*scoring, expect=2).err
    (realicu / "rules" / "manifest.json").unlink()
    assert "manifest.json is missing" in cli(*scoring, expect=2).err


def test_a_report_follows_a_score_whose_settings_could_not_be_saved_in_the_run(work, monkeypatch):
    run, page = work.folder / "runs" / "realicu", work.page
    (run / "scored_with.json").unlink()
    (run / "scored_with.json").mkdir()  # which stops even a user whom no permission stops
    try:
        work.score("realicu", labels="rules", protocol="paper", top_k=1)
        report = api.report(run, out=page)
        monkeypatch.setenv("ICUBENCH_CACHE", str(run / "summary.json"))
        with pytest.raises(api.InputError, match="a report would use other settings"):
            work.score("realicu", labels="rules")
    finally:
        (run / "scored_with.json").rmdir()
    assert "paper protocol" in report.data["methods"][0]
    assert "Hit@1" in str([table.columns for table in report.tables])


def test_only_the_shard_that_is_read_is_checked(tmp_path, work, monkeypatch):
    monkeypatch.setattr("icubench.records.ingest.pipeline.PATIENTS_PER_SHARD", 10)
    monkeypatch.setattr("icubench.records.ingest.spill.PATIENTS_PER_SHARD", 10)
    api.ingest(work.folder.with_name("raw"), out=tmp_path / "store")
    damage(tmp_path / "store" / "data" / "0001.parquet", "flipped", random.Random(SEED))
    assert api.timeline(tmp_path / "store", stay=STAY, until=2).data["events"] == work.read("store")
    with pytest.raises(api.InputError, match=r"0001\.parquet is not the file"):
        api.supmimic_features(tmp_path / "store", out=tmp_path / "features.parquet")


@pytest.mark.parametrize("most_bytes", [0, 300])
@pytest.mark.parametrize(
    "command",
    [
        "ingest ../raw --out new",
        f"realicu build store --stays {STAY} --out new",
        "realicu label realicu --by rules --name again",
        "realicu probe realicu --kind contraindication --size 1 --out new",
        "supmimic export supmimic --out new",
        "run realicu --system majority --out new",
        "score runs/probe --matcher words",
        "review realicu --windows sample --reviewers A,B --port 0",
    ],
)
def test_a_file_size_limit_is_a_stop_with_its_cure(work, command, most_bytes, monkeypatch, capsys):
    resource = pytest.importorskip("resource")
    monkeypatch.chdir(work.folder)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, usual[1]))
    try:
        code = main(command.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        shutil.rmtree("new", ignore_errors=True)
    assert (code, "ulimit -f" in capsys.readouterr().err) == (3, True)
