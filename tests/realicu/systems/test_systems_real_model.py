"""Real windows and a real, tiny model. This proves plumbing, nothing clinical."""

from icubench import api

QUIET_STAY = 32506122


def test_real_windows_get_parsed_answers_and_are_scored(demo_store, llm_url, encoder, tmp_path):
    """The systems with a memory share this predictor. On two cores each takes minutes."""
    bench, run = tmp_path / "bench", tmp_path / "run"
    api.realicu_build(demo_store, out=bench, stays=[QUIET_STAY])
    api.realicu_label(bench, by="rules")
    options = {"base_url": llm_url, "concurrency": 1}
    done = api.run(bench, out=run, system="local", model="openai/small", limit=1, **options)
    assert done.data["outcomes"] == {"ok": 2}

    scores = api.score(run, matcher=encoder).data["scores"]
    local = {(row["task"], row["metric"]): row for row in scores if row["system"] == "local"}
    assert local["patient_status", "answered"]["value"] == 1
    assert local["patient_status", "acc"]["n"] == 1
