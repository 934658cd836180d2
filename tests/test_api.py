"""What sets the Python interface apart from the command line."""

import inspect
import json
from dataclasses import fields
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest

from icubench import api
from icubench.records.store import open_store
from icubench.runs.options import RunOptions
from support.fake_server import serve

FUNCTIONS = [getattr(api, name) for name in api.__all__ if name.islower()]


def takes_listed_words(parameter):
    annotation = parameter.annotation
    return any(get_origin(part) is Literal for part in (annotation, *get_args(annotation)))


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (function, name)
        for function in FUNCTIONS
        for name, parameter in inspect.signature(function).parameters.items()
        if takes_listed_words(parameter)
    ],
)
def test_a_misspelt_word_is_refused_before_any_work(function, name):
    with pytest.raises(api.InputError, match=f"{name} is 'availble'. Give one of: "):
        function(**{name: "availble"})


def test_a_result_holds_and_prints_what_its_command_does(cli, simulated_store, tmp_path):
    stay = open_store(simulated_store).stays[0].stay_id
    result = api.realicu_build(simulated_store, out=tmp_path / "bench", stays=[stay])
    words = ("realicu", "build", simulated_store, "--out", tmp_path / "bench", "--stays", stay)
    assert cli(*words).out == f"{result}\n"
    assert cli(*words, "--json").json == json.loads(json.dumps(result.data)) | {
        "notes": result.notes
    }
    assert result.tables[0].to_pandas()["stays"].sum() == 1


def test_every_model_flag_is_a_typed_keyword():
    assert list(api.ModelOptions.__annotations__) == [field.name for field in fields(RunOptions)]


def test_model_options_may_be_python_values(simulated_store, tmp_path):
    api.realicu_build(simulated_store, out=tmp_path / "bench", size=1)
    with serve() as server:
        options = {"base_url": [server.url], "extra_body": {"top_p": 0.5}, "price": (0, 1e6)}
        done = api.run(
            tmp_path / "bench", out=tmp_path / "run", model="openai/m", limit=1, **options
        )
    assert [request.body["top_p"] for request in server.requests] == [0.5, 0.5]
    assert done.data["cost"] == pytest.approx(done.data["tokens"]["output"])


@pytest.mark.parametrize(
    ("call", "cure"),
    [
        (lambda: api.run("bench", out="run", system=["local", Path]), "'pathlib.*:Path'"),
        (lambda: api.run("bench", out="run", model=json.loads), "'python/json:loads'"),
        (lambda: api.report("run-1", ["run-2"], out="report.html"), "runs was given a list"),
    ],
)
def test_an_object_in_place_of_a_name_or_path_is_explained(call, cure):
    with pytest.raises(api.InputError, match=cure):
        call()
