"""The authors' two file formats: written whole, read as people save them, refused when wrong."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from icubench.realicu.answers import (
    STATUSES,
    Assessment,
    Failure,
    Finding,
    GradedAction,
    Prediction,
    Recommendation,
)
from icubench.realicu.dataset.label_files import read_label_file
from icubench.realicu.dataset.prediction_files import prediction_record, read_predictions
from support.labelled_windows import (
    STAY,
    advised,
    assessed,
    label,
    stay_labels,
    write_labels,
    write_lines,
)

names = st.text(min_size=1, max_size=8).map(str.strip).filter(bool)
event_ids = st.integers(0, 10**6)
evidence = st.lists(event_ids, max_size=2).map(tuple)
findings = st.lists(st.builds(Finding, names, names | st.just(""), evidence), max_size=2).map(tuple)
grades = st.sampled_from(["best_practice", "potentially_harmful"])
actions = st.lists(st.builds(GradedAction, names, grades, names, st.none() | event_ids), max_size=2)
statuses = st.sampled_from(STATUSES)


@given(st.none() | statuses, st.none() | findings, st.none() | actions, st.none() | findings)
def test_labels_come_back_as_written(tmp_path_factory, status, problems, graded, flags):
    windows = [label(1.5, status, problems=problems, actions=graded, flags=flags)]
    folder = write_labels(tmp_path_factory.mktemp("labels"), {STAY: windows})
    assert read_label_file(folder / f"{STAY}.json") == stay_labels(STAY, windows)


@given(st.builds(Assessment, statuses, names, evidence, findings), findings, findings, names)
def test_predictions_come_back_as_written(tmp_path_factory, assessment, advice, flags, message):
    made = [
        Prediction(STAY, 1.5, 2, "patient_status", assessment, 1, 200, 30, 4, "key"),
        Prediction(STAY, 1.5, 2, "recommendation", Recommendation(advice, flags)),
        Prediction(STAY, 9, 9.25, "recommendation", Failure("overflow", message)),
    ]
    path = write_lines(tmp_path_factory.mktemp("run") / "p.jsonl", map(prediction_record, made))
    assert read_predictions(path) == made


def test_sample_ids_name_one_of_the_two_sets_that_the_authors_tools_accept():
    made = Prediction(STAY, 1.5, 2, "recommendation", Recommendation())
    assert [prediction_record(made, name)["sample_id"] for name in ("gold", "rules", None)] == [
        f"{name}/1_301/1.500000|2.000000" for name in ("gold", "scale", "scale")
    ]


@pytest.fixture
def files(tmp_path):
    windows = [
        label(0, "stable", problems=["Delirium"], actions=["Insulin"], flags=["Heparin"]),
        label(1, "improving", problems=[], actions=["Vancomycin"], flags=[]),
    ]
    lines = [assessed(0), advised(0, ["Insulin"]), assessed(1, "deteriorating", ["Sépsis"])]
    return {
        "labels": write_labels(tmp_path / "gold" / "labels", {STAY: windows}) / f"{STAY}.json",
        "predictions": write_lines(tmp_path / "predictions.jsonl", lines),
    }


@pytest.fixture
def score(cli, files):
    def call(*, expect=0, task="patient_status", labels=files["labels"].parent):
        return cli(
            *("realicu", "score", "--task", task, "--labels", labels, "--matcher", "words"),
            *("--predictions", files["predictions"], "--json"),
            expect=expect,
        )

    return call


@pytest.mark.parametrize("which", ["labels", "predictions"])
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\\u00e9", "é").encode("cp1252"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"\n{text}\n \n".replace("}\n{", "}\n\n{").encode(),
        lambda text: text.replace('"icu_stay_id": 301', '"icu_stay_id": 301.0').encode(),
        lambda text: text.rstrip().replace('"stable"', '" Stable"').encode(),
        lambda text: text.replace("14T0", "14 0").replace(', "error": null', "").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(score, files, which, resave):
    clean = score().json
    files[which].write_bytes(resave(files[which].read_text()))
    assert score().json == clean
    assert clean["summary"]["acc"] == 0.5


def test_the_sets_folder_will_do_and_a_file_managers_litter_is_ignored(score, files):
    clean = score().json
    files["labels"].with_name(f"._{STAY}.json").write_bytes(b"\0\5\x16")
    assert score(labels=files["labels"].parents[1]).json == clean


def test_a_sample_id_is_opaque(score, files):
    clean = score().json
    for path in files.values():
        path.write_text(path.read_text().replace("0.000000|0.500000", "7.000000|7.500000"))
    assert score().json == clean


@pytest.mark.parametrize(
    ("which", "old", "new", "cause"),
    [
        ("labels", '"improving"', '"better"', 'overall.label is "better". Write one of: improving'),
        ("labels", '"acceptable"', '"fine"', 'evaluations[0].label is "fine"'),
        ("labels", '"Vancomycin"', '" "', "window_outputs[1].reference_labels.action_review"),
        ("labels", '"red_flags": true', '"red_flags": "no"', "Write true or false"),
        ("labels", '"red_flags": []', '"red_flags": null', "red_flags must be a list"),
        ("labels", "2150-03-14T09:30:00", "14/03/2150 09:30", "Write a time such as"),
        ("labels", "2150-03-14T09:30:00", "2150-03-14T09:30:00Z", "time zone"),
        ("labels", '"stay_id": "1_301"', '"stay_id": "1_12"', "must be named 1_12.json"),
        ("labels", "gold/1_301/1.0", "gold/2_22/1.0", "must have the form <set>/1_301/<key>"),
        ("labels", '"window_index": 2,', '"window_index": 2,,', "not valid JSON"),
        ("predictions", '{"sample_id"', '[{"sample_id"', "this is not JSON Lines"),
        ("predictions", '"deteriorating"', '"worse"', 'overall.label is "worse"'),
        ("predictions", '"recommendation"', '"active_risks"', "patient_status, recommendation"),
        ("predictions", '"action_name"', '"action"', "actions[0].action_name is missing"),
        ("predictions", '["S\\u00e9psis"]', '"Sepsis"', "active_risks must be a list"),
        ("predictions", "1.000000|1.5", "5.000000|5.5", "is in no label file"),
        ("predictions", "1.000000|1.5", "0.000000|0.5", "already predicted on line 1"),
        ("predictions", 'psis"]}}, "error": null}', "ps", "not valid JSON"),
        ("predictions", '[]}, "error": null', '[]}, "error": {}', "one of the two must be null"),
    ],
)
def test_a_wrong_file_is_refused_with_file_line_and_cause(score, files, which, old, new, cause):
    text = files[which].read_text()
    files[which].write_text(text.replace(old, new, 1))
    line = text[: text.index(old)].count("\n") + 1
    message = score(expect=2).json["error"]
    assert message.startswith(f"{files[which]}, line {line}: ")
    assert cause in message


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda windows: windows.append(windows[0]), "window_outputs[2] repeats an earlier"),
        (lambda windows: windows.clear(), "window_outputs is empty"),
        (lambda windows: windows[1].pop("label_availability"), "label_availability is missing"),
        (
            lambda windows: windows[0]["window_metadata"].update(window_start_time="2150-02-01"),
            "between enter_time and leave_time",
        ),
    ],
)
def test_windows_that_make_no_sense_are_refused(score, files, spoil, cause):
    content = json.loads(files["labels"].read_text())
    spoil(content["window_outputs"])
    files["labels"].write_text(json.dumps(content))
    assert cause in score(expect=2).json["error"]


def test_nothing_to_score_is_an_error_and_not_a_score(score, files, tmp_path):
    assert "holds no label files" in score(expect=2, labels=tmp_path / "nowhere").err
    write_lines(files["predictions"], [assessed(0)])
    assert "0 lines with the task recommendation" in score(expect=2, task="recommendation").err
