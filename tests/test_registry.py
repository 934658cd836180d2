"""A benchmark is one file and one line of the registry."""

import pytest

from icubench import registry
from support import toy_benchmark
from support.fake_server import serve


@pytest.fixture
def toy(tmp_path):
    return toy_benchmark.build(tmp_path / "toy", {"a": 60, "b": 95, "c": 120, "d": 140})


def test_a_new_benchmark_is_run_scored_and_reported(toy, cli, tmp_path, monkeypatch):
    line = "support.toy_benchmark:Pulses"
    monkeypatch.setattr(registry, "BENCHMARKS", [*registry.BENCHMARKS, line])
    run, page = tmp_path / "run", tmp_path / "report.html"

    with serve(lambda request: {"is_fast": "60" not in request.user}) as server:
        cli("run", toy, "--out", run, "--model", "openai/fake", "--base-url", server.url)
    [score] = cli("score", run, "--json").json["scores"]
    [table] = cli("report", run, "--out", page, "--json").json["tables"]

    assert (score["metric"], score["value"], score["n"]) == ("accuracy", 0.75, 4)  # wrong at 95
    assert table["rows"][0][:2] == ["openai/fake", 0.75]
    assert "Pulses" in page.read_text(encoding="utf-8")


def test_a_folder_of_no_listed_benchmark_is_refused(toy, cli, tmp_path):
    refused = cli("run", toy, "--out", tmp_path / "run", expect=2)
    assert "holds a toy folder. Give the folder of a RealICU benchmark" in refused.err
