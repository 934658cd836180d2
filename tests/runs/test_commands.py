"""`icubench run` and `icubench experiment`, as a user types them."""

import re
from pathlib import Path

import pytest

from icubench import api
from icubench.realicu.systems.catalogue import SYSTEMS
from icubench.runs.experiment_file import read_experiment
from icubench.runs.folder import open_run
from icubench.supmimic import systems as supmimic
from support.fake_server import serve

GRID = """
benchmark = "{bench}"
out = "runs"
system = ["local", "full"]
set = "demographics=false"
baselines = ["majority"]
repeats = 2
limit = 2
base-url = "{url}"
price = [0, 100]

[[models]]
model = "openai/org/small"
size = 7
group = "Medical"

[[models]]
model = "openai/big"
name = "large"
max_tokens = 999
set = {{ masking = "release" }}
extra_body = {{ top_p = 0.9 }}
"""


def test_run_prints_its_accounts(cli, realicu_bench, tmp_path):
    with serve() as server:
        words = ("--model", "openai/fake", "--base-url", server.url, "--limit", 3, "--json")
        printed = cli("run", realicu_bench, "--out", tmp_path / "run", *words).json
    assert (printed["calls"], printed["cached"], printed["outcomes"]) == (6, 0, {"ok": 6})
    assert printed["tokens"]["input"] == sum(len(request.text) // 4 for request in server.requests)
    assert printed["cost"] is None
    assert "Simulated" in printed["notes"][-1]


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (["--system", "local"], "--model"),
        (["--model", "gpt-4o"], "openai/NAME"),
        (["--model", "openai/m", "--base-url", "127.0.0.1:8000"], "http://"),
        (["--model", "azure/m"], "AZURE_OPENAI_ENDPOINT"),
        (["--model", "hf/m", "--price", "cheap"], "0.15,0.60"),
        (["--model", "hf/m", "--extra-body", "top_p=1"], "JSON object"),
        (["--base-url", "http://127.0.0.1:1/v1"], "--model"),
        (["--concurrency", "0"], "above 0"),
        (["--budget", "nan"], "0 or more"),
        (["--limit", "0"], "above 0"),
        (["--set", "top_k"], "NAME=VALUE"),
        (["--ray", "auto"], "HOST:PORT"),
    ],
)
def test_a_mistake_gets_its_cure(cli, realicu_bench, tmp_path, words, cure):
    assert cure in cli("run", realicu_bench, "--out", tmp_path / "run", *words, expect=2).err


@pytest.fixture
def grid(realicu_bench, tmp_path):
    with serve() as server:
        (file := tmp_path / "grid.toml").write_text(
            GRID.format(bench=realicu_bench, url=server.url)
        )
        yield file, server


def test_an_experiment_runs_its_grid_and_resumes(cli, tmp_path, grid):
    file, server = grid
    estimate, first, again = (
        cli("experiment", file, "--json", *more).json for more in (["--dry-run"], [], [])
    )
    assert [run["name"] for run in first["runs"]] == ["baselines", "small", "large"]
    assert (estimate["calls"], first["calls"], again["calls"]) == (len(server.requests),) * 2 + (0,)
    small = open_run(tmp_path / "runs" / "small")
    assert (small.model, small.model_size, small.model_group) == ("openai/org/small", 7, "medical")
    assert (small.systems, small.repeats) == (("local", "full"), 2)
    large = open_run(tmp_path / "runs" / "large")
    assert (large.settings["demographics"], large.settings["masking"]) == (False, "release")
    sent = {(r.body["model"], r.body["max_tokens"], r.body.get("top_p")) for r in server.requests}
    assert sent == {("org/small", 4096, None), ("big", 999, 0.9)}


def test_an_experiments_budget_covers_its_runs_together(cli, tmp_path, grid):
    file, server = grid
    first = cli("experiment", file, "--only", "large", "--json").json
    stopped = cli("experiment", file, "--budget", first["cost"] * 1.5, expect=3)
    assert "budget" in stopped.err
    assert first["calls"] < len(server.requests) < 2 * first["calls"]


@pytest.mark.parametrize(
    ("last_lines", "cause"),
    [
        ("temprature = 1", "large: temprature"),
        ("repeats = 'two'", "large: repeats"),
        ("system = ['lokal']", "lokal"),
        ("systems = ['local']", "Did you mean system?"),
        ("retriever = 'no such model'\nsystem = 'rag'", "large: Cannot load the embedding model"),
        (
            "[[models]]\nmodel = 'anthropic/m'\nbase-url = 'https://api.anthropic.com'",
            "needs a key",
        ),
        ("[[models]]\nmodel = 'python/absent:f'\nbase-url = ''", "Cannot load absent:f"),
        ("allow-remote = 'models.invalid'", "--allow-remote with the command"),
        ("[[models]]\nmodel = 'openai/large'", "two runs are called large"),
        ("[[models]]\nsize = 3", "has no model"),
        ("size =", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_last_model_shows_before_any_call(cli, grid, last_lines, cause):
    file, server = grid
    file.write_text(file.read_text() + last_lines)
    assert cause in cli("experiment", file, expect=2).err
    assert not server.requests


def test_a_changed_setting_of_the_last_model_shows_before_any_call(cli, grid):
    file, server = grid
    calls = cli("experiment", file, "--only", "large", "--json").json["calls"]
    file.write_text(file.read_text() + "temperature = 1")
    assert "temperature was 0.0, now 1.0" in cli("experiment", file, expect=2).err
    assert len(server.requests) == calls


def test_the_help_names_every_system():
    named = set(re.findall(r"[\w-]+", api.run.__doc__))
    assert {name for name in (*SYSTEMS, *supmimic.SYSTEMS) if "-no-" not in name} <= named


def test_the_papers_experiments_name_what_exists():
    examples = Path(__file__).parents[2] / "examples"
    realicu, pairs = (
        read_experiment(examples / name, {"benchmark": "bench", "out": "runs"}).entries
        for name in ("realicu.toml", "supmimic.toml")
    )
    assert {name for entry in realicu for name in entry.system} <= set(SYSTEMS)
    models = [entry for entry in pairs if entry.model]
    assert (len(realicu), len(models)) == (4, 13)
    assert {entry.options.repeats for entry in models} == {5}
