import subprocess
import sys

import pytest

from icubench import api
from icubench.core.manifest import Access, Plan

COMMANDS = [name for name in api.__all__ if name.islower() and name != "read_replies"]


def test_the_list_of_commands_loads_no_heavy_library():
    script = "import sys, icubench.cli; icubench.cli.main(['--help']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "realicu calibrate" in printed
    assert not {"cyclopts", "duckdb", "numpy", "pydantic", "rich"} & set(printed.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_explains_itself(cli, command):
    typed = "open-track" if command == "open_track" else command.replace("_", " ")
    assert f"icubench {typed}" in cli(*typed.split(), "--help").out


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("injest", "mean `icubench ingest`? See `icubench --help`"),
        ("realcu build", "mean `icubench realicu`?"),
        ("build store", "`icubench realicu build` or `icubench supmimic build`"),
        ("ingest raw store", "--out is missing. The folder for the store."),
        ("realicu label bench", "--by is missing. The word rules"),
        ("score", "RUN is missing. A finished run. See `icubench score --help`"),
        ("run bench --out run --until 4h", "--until is '4h'. Give a number"),
        ("run bench --out run --retries many", "Give a whole number"),
        ("realicu run bench", "`icubench run`"),
        ("run bench --out run --system local full", "with commas"),
        ("score run --protocol kind", "strict"),
    ],
)
def test_a_mistyped_command_gets_one_message_and_one_json_object(cli, typed, hint):
    refused = cli(*typed.split(), "--json", expect=2)
    assert refused.err == f"icubench: {refused.json['error']}\n"
    assert hint in refused.err


def test_a_repeated_flag_adds_to_its_list(cli, simulated_store, tmp_path):
    bench, run = tmp_path / "bench", tmp_path / "run"
    cli("realicu", "build", simulated_store, "--out", bench, "--size", 1)
    cli(
        "run", bench, "--out", run, "--system", "majority,random", "--system", "rules", "--limit", 1
    )
    assert {file.stem for file in run.glob("predictions/*")} == {"majority", "random", "rules"}


def test_a_path_that_cannot_be_written_gets_one_message(cli, simulated_store, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    out = tmp_path / "notes.txt" / "features.parquet"
    assert "notes.txt" in cli("supmimic", "features", simulated_store, "--out", out, expect=2).err


def test_help_may_come_first(cli):
    assert cli("help", "realicu", "build").out == cli("realicu", "build", "--help").out


def test_each_step_names_the_next_and_a_wrong_folder_the_right_one(cli, simulated_store, tmp_path):
    bench, run = tmp_path / "bench", tmp_path / "run"
    built = cli("realicu", "build", simulated_store, "--out", bench, "--size", 1).out
    steps = built.partition("Next: ")[2].splitlines()[0].replace("RUN", str(run)).split(", then ")
    for step in steps:
        printed = cli(*step.split()[1:]).out
    assert f"Next: icubench score {run}" in printed
    assert cli("score", tmp_path, expect=2).err.endswith(f"such as {run}.\n")
    refusal = cli("run", bench, "--out", run, "--until", 4, expect=2).err
    assert "until was not given, now 4" in refusal


def test_a_folder_made_from_other_input_does_not_list_the_settings_of_each():
    made = {"kind": "run", "access": Access.OPEN}
    windows = Plan(**made, input_fingerprint="aa", settings={"until": 4, "limit": 1})
    items = Plan(**made, input_fingerprint="bb", settings={"pairs": 5, "limit": 2})
    assert windows.differences(items) == ["input was 'aa', now 'bb'", "limit was 1, now 2"]
