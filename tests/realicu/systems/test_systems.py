"""What each system shows the predictor, and what becomes of the predictor's replies."""

import math
import pickle
import re

import pytest

from icubench.core.errors import InputError
from icubench.realicu.answers import Failure, Finding
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.prediction_files import prediction_file, read_predictions
from icubench.realicu.dataset.window_sets import requested_windows
from icubench.realicu.run import plan_run
from icubench.realicu.systems.catalogue import SYSTEMS
from icubench.runs.request import RunRequest
from support.charted_stays import benchmark, stay, vitals
from support.fake_server import error
from support.raw_tables import RawTables
from support.systems import build, run_systems

FINDINGS = ["crackles", "pallor", "rash", "tremor", "wheeze", "jaundice", "oedema"]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """In stay 301, window n holds event n + 1: finding n, of seven that repeat."""
    raw = RawTables().stay(hours=8.2, age=91).item(229999, "Finding")
    for index in range(16):
        if index != 11:
            raw.chart(229999, index / 2 + 0.1, FINDINGS[index % 7])
    raw.bolus(221906, 1.7, 1)
    raw.stay(2, hours=4)
    return build(raw, tmp_path_factory.mktemp("systems"))


def windows_in(prompt):
    return [int(h) * 2 + (m == "30") for h, m in re.findall(r"Window (\d+):(\d\d)", prompt)]


def event_id(bench, name):
    windows = open_benchmark(bench).course(301).windows
    return next(e.id for w in windows for e in w.events if name in (e.name, e.text))


@pytest.fixture(scope="module")
def ran(bench):
    return run_systems(
        bench, bench.parent / "run", "local,full,rag", settings={"rag_windows": 2}, stays="301"
    )


def test_both_tasks_are_predicted_at_every_fourth_window(ran):
    asked = [(p.start_hour, p.end_hour, p.task) for p in ran.predictions("local")]
    tasks = ("recommendation", "patient_status")
    assert asked == [(hour - 0.5, hour, task) for hour in (2, 4, 6, 8) for task in tasks]


@pytest.mark.parametrize(
    ("system", "hour", "shown", "covered"),
    [
        ("local", 8, [15], 1),
        ("full", 8, [*range(11), *range(12, 16)], 16),
        ("rag", 8, [1, 8, 15], 3),  # the two with the same finding
        ("rag", 6, [9, 10, 11], 3),  # an empty window gives nothing to search by
    ],
)
@pytest.mark.parametrize("task", ["patient_status", "recommendation"])
def test_the_windows_that_a_system_shows(ran, task, system, hour, shown, covered):
    assert windows_in(ran.prompt(system, task, hour)) == shown
    assert ran.prediction(system, task, hour).covered_windows == covered


def test_full_truncated_fits_the_context_even_at_a_token_a_digit_and_says_so(tmp_path):
    def tokens(text):
        return len(re.findall(r"[A-Za-z]+| (?=\d)|\S", text))

    bench = benchmark(tmp_path / "bench", [stay(vitals(0, 100), 100)])
    options = {"context_tokens": 5000, "max_tokens": 1000}
    ran = run_systems(bench, tmp_path / "run", "full-truncated", options=options)

    assert 3200 < max(tokens(request.text) for request in ran.requests) <= 4000
    prompt = ran.prompt("full-truncated", "patient_status", 100)
    left_out = float(re.search(r"first ([\d.]+) hours are left out", prompt)[1])
    assert windows_in(prompt) == [*range(2 * math.ceil(left_out), 200, 2), 199]
    assert (
        ran.prediction("full-truncated", "patient_status", 100).covered_windows
        == 200 - 2 * left_out
    )


def test_a_choice_that_no_system_of_the_run_uses_is_pointed_out(cli, bench, tmp_path):
    flags = ("--context-tokens", 9000, "--set", "rag_windows=3,masking=release")
    said = cli("run", bench, "--out", tmp_path / "run", "--system", "majority", *flags).err

    assert "(majority) uses --context-tokens, the setting rag_windows." in said


def test_a_prompt_gives_no_date_no_id_and_no_hidden_age(ran):
    prompt = ran.prompt("full", "patient_status", 8)
    assert prompt.startswith("Patient: female, aged 90+.")
    assert not re.search("2150|301", prompt)


def test_an_overflow_is_a_counted_failure_of_that_window_alone(bench, tmp_path):
    def small_context(request):
        if len(windows_in(request.user)) > 8:
            return error(400, "maximum context length exceeded", code="context_length_exceeded")
        return None

    ran = run_systems(bench, tmp_path / "run", "full", small_context, stays="301")

    failures = [p for p in ran.predictions("full") if isinstance(p.answer, Failure)]
    assert [(p.end_hour, p.answer.kind) for p in failures] == [
        (hour, "overflow") for hour in (6, 6, 8, 8)
    ]


def test_ids_that_were_not_shown_are_dropped_and_counted(bench, tmp_path):
    shown, earlier, hidden = (event_id(bench, n) for n in ("tremor", "rash", "Norepinephrine"))
    item = {"name": " Sepsis ", "reason": "", "evidence": [f"[{shown}]", earlier, hidden, 9999]}
    nameless = item | {"name": " "}

    def reply(request):
        if request.reply_type == "RecommendationReply":
            return {"actions": [item, nameless], "red_flags": []}
        return {"reason": "", "evidence": ["trend"], "status": "stable", "problems": [item]}

    ran = run_systems(bench, tmp_path / "run", "local", reply, stays="301", until=2)

    advice, status = ran.predictions("local")
    assert (advice.answer.actions, advice.invented_citations) == (
        (Finding("Sepsis", "", (shown,)),),
        3,
    )
    assert (status.answer.problems[0].evidence, status.invented_citations) == ((shown, hidden), 3)


def test_baselines_need_no_model_and_random_follows_the_seed(cli, bench, tmp_path):
    def answers(name, seed, system):
        done = cli("run", bench, "--out", tmp_path / name, "--seed", seed, "--json")
        assert done.json["calls"] == 0
        return [p.answer for p in read_predictions(tmp_path / name / prediction_file(system))]

    assert answers("a", 1, "random") == answers("b", 1, "random") != answers("c", 2, "random")
    assert {answer.status for answer in answers("a", 1, "majority")[1::2]} == {"stable"}


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({}, {"1_301": [2, 4, 6, 8], "2_302": [2, 4]}),
        ({"until": 3.9}, {"1_301": [2], "2_302": [2]}),
        ({"until": 4, "stays": ["302"]}, {"2_302": [2, 4]}),
        ({"limit": 2, "until": 2}, {"1_301": [2], "2_302": [2]}),
        ({"limit": 9}, {"1_301": [2, 4, 6, 8], "2_302": [2, 4]}),
        ({"limit": 5, "is_of_first_release": True}, {"1_301": [2, 4, 6, 8], "2_302": [2]}),
    ],
)
def test_the_requested_windows_follow_from_a_runs_settings(bench, choices, expected):
    requested = requested_windows(
        open_benchmark(bench), plan_run(bench, RunRequest(**choices)).settings
    )
    assert {name: [s.end_hour for s in spans] for name, spans in requested.items()} == expected


def test_a_window_set_is_predicted_and_may_not_change_afterwards(bench, tmp_path):
    listed = bench / "chosen" / "windows.csv"
    listed.parent.mkdir()
    listed.write_text("stay,start_hour,end_hour\n301,0,0.5\n301,2.5,3\n")
    ran = run_systems(bench, tmp_path / "run", "full", windows="chosen")

    assert [p.end_hour for p in ran.predictions("full")] == [0.5, 0.5, 3, 3]
    assert windows_in(ran.prompt("full", "recommendation", 3)) == [*range(6)]
    listed.write_text("stay,start_hour,end_hour\n301,0,0.5\n")
    with pytest.raises(InputError, match="has changed since the run"):
        requested_windows(open_benchmark(bench), ran.run.settings)


def test_every_job_can_be_sent_to_another_process(bench):
    jobs = list(plan_run(bench, RunRequest(systems=tuple(SYSTEMS), stays=("301",))).jobs())
    assert pickle.loads(pickle.dumps(jobs)) == jobs


def test_a_users_template_replaces_the_shipped_one(bench, tmp_path):
    (tmp_path / "assess.j2").write_text("{{ record }}\nName {{ top_k }} problems, in French.")
    ran = run_systems(bench, tmp_path / "run", "local", prompts=tmp_path, stays="301", until=2)

    assert "\nName 5 problems, in French.\n" in ran.prompt("local", "patient_status", 2)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--system", "icu_evo"], "Give one of majority"),
        (["--set", "rag_window=3"], "mean rag_windows? RealICU's settings are: masking"),
        (["--set", "record_tokens=3"], "no setting 'record_tokens'"),
        (["--set", "rag_windows=0"], "greater than 0"),
        (["--until", "1"], "first prediction is at hour 2"),
    ],
)
def test_a_wrong_choice_is_explained(cli, bench, tmp_path, flags, said):
    assert said in cli("run", bench, "--out", tmp_path / "run", *flags, expect=2).err


def test_a_run_on_the_authors_dataset_is_told_of_their_windows(cli, real_data, tmp_path):
    run = ("run", real_data / "realicu-release-sample" / "dataset", "--system", "majority")

    told = cli(*run, "--out", tmp_path / "fourth").err
    assert "14 in 18 have no label. To predict labelled ones, give --windows gold" in told
    assert "--windows" not in cli(*run, "--out", tmp_path / "gold", "--windows", "gold").err


def test_the_authors_short_last_window_is_predicted_without_showing_its_end(real_data, tmp_path):
    dataset = real_data / "realicu-release-sample" / "dataset"
    ran = run_systems(dataset, tmp_path / "run", "icu-evo", windows="gold", stays="39000102")

    assert "The current window is 9:00 to 9:30." in ran.prompt("icu-evo", "patient_status", 9.25)
