"""A run's own predictions file reads as it does with every check."""

import json

import pytest

from icubench.core.errors import InputError
from icubench.realicu.answers import Assessment, Failure, Finding, Prediction, Recommendation
from icubench.realicu.dataset.prediction_files import (
    prediction_record,
    read_predictions,
    read_run_predictions,
)

FINDINGS = (Finding(" Sepsis ", " fièvre ", (3, 17)), Finding(" "), Finding("Shock"))
MADE = [
    Prediction("1_2", 0, 0.5, "patient_status", Assessment("stable", "Well. ", (1,), FINDINGS)),
    Prediction("1_2", 0, 0.5, "recommendation", Recommendation(FINDINGS, FINDINGS, FINDINGS[:1])),
    Prediction("1_2", 1, 1.5, "patient_status", Failure("refused", ""), 2, 30, -1, 4, "key"),
]


def written(folder, made, old="", new=""):
    text = "".join(json.dumps(prediction_record(prediction)) + "\n" for prediction in made)
    (path := folder / "local.jsonl").write_text(text.replace(old, new))
    return path


@pytest.mark.parametrize("name", ["Shock", r"Shock \ud83d"])
def test_both_readers_agree(tmp_path, name):
    path = written(tmp_path, MADE, "Shock", name)
    found = read_run_predictions(path)
    assert found == read_predictions(path)
    assert found[0].answer.problems[0] == Finding("Sepsis", "fièvre", (3, 17))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"stable"', '"stabel"'),
        ('"recommendation"', '"advice"'),
        ('"error": null', '"error": {"type": "", "message": "x"}'),
        ('"start_hour": 1, "end_hour": 1.5', '"start_hour": 0, "end_hour": 0.5'),
        ('"usage"', "usage"),
    ],
)
def test_a_garbled_line_is_named(tmp_path, old, new):
    with pytest.raises(InputError, match=r"local\.jsonl, line \d"):
        read_run_predictions(written(tmp_path, MADE, old, new))
