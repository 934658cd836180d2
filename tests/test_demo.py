from icubench.core.errors import InputError
from icubench.models import encoders


def test_offline_the_demo_says_that_it_is_simulated_and_matches_by_words(
    cli, tmp_path, monkeypatch
):
    def offline(name):
        raise InputError("no network")

    monkeypatch.setattr(encoders, "load_encoder", offline)
    done = cli("demo", "--out", tmp_path, "--json").json
    page = (tmp_path / "report.html").read_text()
    assert "<h2>RealICU</h2>" in page
    assert "<h2>SUP-MIMIC</h2>" in page
    for words in ("Simulated patients", "word overlap"):
        assert words in page
        assert any(words in note for note in done["notes"])


def test_a_real_model_answers_real_windows_and_items(cli, tmp_path, real_data, llm_url, encoder):
    source, model = real_data / "mimic-iv-demo", ("--model", "openai/small", "--base-url", llm_url)
    cli("demo", "--data", source, *model, "--limit", 2, "--concurrency", 1, "--out", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "the open MIMIC-IV demo" in page
    assert "all-MiniLM-L6-v2" in page
    for run in tmp_path.glob("runs/*/[rs]*"):
        scores = cli("score", run, "--matcher", encoder, "--json").json["scores"]
        assert {"local", "model"} & {one["system"] for one in scores if one["value"] is not None}
        assert '"ok"' in (run / "summary.json").read_text()


def test_a_folder_that_holds_something_else_is_refused(cli, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    assert "thesis.tex" in cli("demo", "--out", tmp_path, expect=2).err
