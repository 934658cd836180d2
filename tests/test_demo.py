from importlib.metadata import version

from icubench.models import encoders
from icubench.records.simulation import simulate
from support.fake_server import serve


def test_offline_the_demo_says_that_it_is_simulated_and_matches_by_words(
    cli, tmp_path, monkeypatch
):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    encoders.load_encoder.cache_clear()
    done = cli("demo", "--out", tmp_path, "--json").json
    page = (tmp_path / "report.html").read_text()
    assert "<h2>RealICU</h2>" in page
    assert "<h2>SUP-MIMIC</h2>" in page
    assert "majority <small>always gives the same answer</small>" in page
    for words in ("Simulated patients", "word overlap"):
        assert words in page
        assert any(words in note for note in done["notes"])
    assert len(done["notes"]) == 2
    cli("share", tmp_path / "runs/baselines/realicu", "--out", tmp_path / "later.json")


def test_the_demo_takes_real_data_and_a_served_model(cli, tmp_path, real_data, encoder):
    with serve(lambda request: "?" if request.reply_type == "Verification" else None) as server:
        model = ("--model", "openai/scripted", "--base-url", server.url, "--limit", 4)
        done = cli("demo", "--data", real_data / "mimic-iv-demo", *model, "--out", tmp_path)
    assert "got no readable answer" in done.out
    assert {request.reply_type for request in server.requests} == {
        *("AssessmentReply", "RecommendationReply", "Verification")
    }
    page = (tmp_path / "report.html").read_text()
    for words in ("an open demo", "all-MiniLM-L6-v2", ">bedside</td>", "openai/scripted"):
        assert words in page


def test_a_folder_that_holds_something_else_is_refused(cli, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    assert "thesis.tex" in cli("demo", "--out", tmp_path, expect=2).err


def test_real_data_is_not_downloaded_over_the_simulated_patients(cli, tmp_path, monkeypatch):
    monkeypatch.delattr("icubench.api.fetch")
    simulate(tmp_path / "source", patients=1, seed=0)
    assert "another --out" in cli("demo", "--data", "open-demo", "--out", tmp_path, expect=2).err


def test_the_demo_of_another_release_is_kept(cli, tmp_path, monkeypatch):
    out = tmp_path / "demo"
    with monkeypatch.context() as earlier:
        earlier.setattr("icubench.core.manifest.version", lambda _: "0.0.1")
        simulate(out / "source", patients=1, seed=0)
    kept = (out / "source/manifest.json").read_bytes()
    monkeypatch.setattr("icubench.api._demo._PATIENTS", 40)
    monkeypatch.setattr("icubench.api._demo._STAYS", 1)
    for _ in range(2):
        cli("demo", "--out", out, "--dry-run")
    assert (out / f"release-{version('icubench')}/realicu").is_dir()
    assert (out / "source/manifest.json").read_bytes() == kept
