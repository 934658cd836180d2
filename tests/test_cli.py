import subprocess
import sys

import pytest

from icubench import api

COMMANDS = [name for name in api.__all__ if name.islower()]


def test_the_list_of_commands_loads_no_heavy_library():
    script = "import sys, icubench.cli; icubench.cli.main(['--help']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "realicu calibrate" in printed
    assert not {"cyclopts", "duckdb", "numpy", "pydantic", "rich"} & set(printed.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_explains_itself(cli, command):
    assert f"icubench {command.replace('_', ' ')}" in cli(*command.split("_"), "--help").out


@pytest.mark.parametrize("words", [["injest"], ["ingest"], ["score", "run", "--protocol", "kind"]])
def test_a_mistyped_command_gets_one_message_and_one_json_object(cli, words):
    refused = cli(*words, "--json", expect=2)
    assert refused.err == f"icubench: {refused.json['error']}\n"


def test_a_path_that_cannot_be_written_gets_one_message(cli, simulated_store, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    out = tmp_path / "notes.txt" / "features.parquet"
    assert "notes.txt" in cli("supmimic", "features", simulated_store, "--out", out, expect=2).err
