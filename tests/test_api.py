"""What sets the Python interface apart from the command line."""

import inspect
import json
from typing import Literal, get_args, get_origin

import pytest

from icubench import api
from icubench.records.store import open_store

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


def test_an_option_that_is_not_text_says_how_to_write_it():
    with pytest.raises(api.InputError, match="top_p"):
        api.RunOptions(extra_body={"seed": 1})
