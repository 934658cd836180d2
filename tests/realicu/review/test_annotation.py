"""From reviewers' answers to a label set."""

import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from icubench import api
from icubench.realicu.answers import Finding, WindowLabel
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_files import StayLabels
from icubench.realicu.dataset.label_sets import Maker, open_label_set, write_label_set
from icubench.realicu.dataset.window_sets import open_window_set
from icubench.review.assignment import assign
from icubench.review.database import Item
from support.reviewers import A, B, C, Link, entries

AGREEMENT = "Agreement before adjudication"


def exported(bench, name):
    return open_label_set(open_benchmark(bench), name)


def with_actions(link):
    return next(item for item in link.items() if link.get(f"items/{item}")["actions"])


@pytest.fixture
def oracle(bench):
    """Scripted labels under a model's name: always stable, with sepsis and an overlong red flag."""
    benchmark = open_benchmark(bench)
    windows, sepsis = open_window_set(benchmark, "sample"), (Finding("Sepsis"),)
    flags = (Finding("Avoid " * 100, "", tuple(range(300))),)
    stays = [
        StayLabels(
            stay.name,
            stay.enter,
            stay.leave,
            tuple(
                WindowLabel(
                    w.index, w.start, w.end, "stable", sepsis, (), flags, status_reason="Calm"
                )
                for w in windows.windows_of(benchmark.course(stay))
            ),
        )
        for stay in benchmark.stays
    ]
    return write_label_set(benchmark, "oracle", Maker(kind="model", name="openai/scripted"), stays)


@given(st.lists(st.integers(1, 10), min_size=1, max_size=30), st.integers(2, 8), st.integers(2, 8))
def test_every_window_gets_its_reviewers_and_stays_are_dealt_evenly(sizes, each, people):
    stays = [str(stay) for stay, size in enumerate(sizes) for _ in range(size)]
    items = [Item(number, "window", stay, "", {}) for number, stay in enumerate(stays)]
    team = assign(items, [f"reviewer-{n}" for n in range(max(each, people))], each, [])
    assert Counter(n for own in team.values() for n in own) == dict.fromkeys(
        range(len(items)), each
    )
    loads = [len(own) for own in team.values()]
    assert max(loads) - min(loads) <= max(sizes)
    for own in team.values():
        assert all(n == sizes[int(s)] for s, n in Counter(stays[i] for i in own).items())


def test_a_new_reviewer_takes_over_what_was_not_finished(bench, start):
    before = start(bench, reviewers=[A, B], matcher="words")
    before[B].answer(1, status="stable")
    before[B].answer(2, done=False)
    after = start(bench, reviewers=[A, C], matcher="words")
    assert Counter(after[A].items() + after[C].items()) == {1: 1, 2: 2, 3: 2, 4: 2, 5: 2, 6: 2}
    server, secret = after[A].url.split("/")[2], before[B].url.split("/")[3]
    assert Link(f"http://{server}/{secret}/").send("work")[0] == 403
    after[A if 1 in after[A].items() else C].answer(1, status="stable")
    export = after["coordinator"].export(name="gold")
    assert export["data"]["windows"] == 1
    assert "finished them: 5." in export["text"]
    assert start(bench).keys() == {"coordinator", A, C}


def test_reviewers_whose_exports_would_share_a_folder_are_refused(bench, cli):
    assert "too alike" in cli("review", bench, "--reviewers", "Rater A,rater-a", expect=2).err


def test_without_a_window_set_one_is_sampled(bench, start):
    shutil.rmtree(bench / "sample")
    assert len(start(bench)[A].items()) == 30


def test_agreement_is_measured_on_finished_answers_before_adjudication(bench, start):
    links = start(bench, matcher="words")
    ours = ["stable", "stable", "improving", "deteriorating", "stable"]
    theirs = ["stable", "improving", "improving", "deteriorating", "deteriorating"]
    for item, (a, b) in enumerate(zip(ours, theirs, strict=True), start=1):
        links[A].answer(item, status=a, problems=entries("Sepsis", "Delirium", " "))
        links[B].answer(item, status=b, problems=entries("sepsis"))
    links[A].answer(6, status="stable")
    links[B].answer(6, status="improving", done=False)

    status, problems, *_ = before = links["coordinator"].tables()[AGREEMENT]
    assert float(status[2].split()[0]) == pytest.approx(cohen_kappa_score(ours, theirs), abs=1e-3)
    assert (status[3:], problems[1].split()[0], problems[4]) == (
        ["5", "3 of 5"],
        "0.667",
        "5 of 10",
    )
    links["coordinator"].answer(2, status="stable")
    assert links["coordinator"].tables()[AGREEMENT] == before


def test_disputes_are_dropped_or_adjudicated(bench, start):
    links = start(bench, matcher="words")
    coordinator, item = links["coordinator"], with_actions(links[A])
    missed = [{"name": "Give antibiotics", "evidence": [3]}]
    links[A].answer(item, status="stable", problems=entries("Sepsis", "Delirium"), missed=missed)
    draft = {"after": 0, "done": False, "body": coordinator.get(f"items/{item}")["blank"]}
    assert coordinator.send(f"items/{item}", draft, "PUT")[0] == 422  # too early
    theirs = {"problems": entries("Sepsis"), "missed": missed, "grade": "potentially_harmful"}
    links[B].answer(item, status="improving", **theirs)

    [dispute] = coordinator.get("results")["disputes"]
    assert dispute["about"] == ["Patient status", "Actions taken", "Acute problems"]
    offered = coordinator.get(f"items/{item}")
    given_by = {entry["name"]: entry["by"] for entry in offered["suggestions"]["problems"]}
    assert given_by == {"Sepsis": f"{A}, {B}", "Delirium": A}
    assert offered["blank"]["missed"] == missed
    coordinator.answer(item, status="deteriorating", grade="acceptable")

    def label(name, **choices):
        coordinator.export(name=name, **choices)
        [only] = exported(bench, name).windows.values()
        return only.status, [one.name for one in only.problems], len(only.actions)

    assert label("dropped") == (None, ["Sepsis"], 1)
    ruled = ("deteriorating", ["Sepsis"], 1 + len(offered["actions"]))
    assert label("ruled", adjudicated=True) == ruled
    assert "is taken" in coordinator.send("export", {"name": "ruled"}, "POST")[1]
    assert "cannot name a set" in coordinator.send("export", {"name": "a/b"}, "POST")[1]

    links[B].answer(item, status="insufficient_data", **theirs)  # the ruling is now out of date
    assert not coordinator.get("results")["disputes"][0]["settled"]
    assert label("later", adjudicated=True) == (None, ["Sepsis"], 1)


def test_a_ruling_outlives_a_remark_and_never_lapses_unseen(bench, start):
    links = start(bench, matcher="words")
    coordinator = links["coordinator"]
    for name in (A, B):
        links[name].answer(1, status="stable")
    coordinator.answer(1, status="deteriorating")

    def outcome(name):
        text = coordinator.export(name=name, adjudicated=True)["text"]
        [dispute], [label] = (
            coordinator.get("results")["disputes"],
            exported(bench, name).windows.values(),
        )
        return label.status, dispute["settled"], dispute["reopened"], "not used" in text

    links[A].answer(1, status="stable", reason="On second thoughts, just the same")
    assert outcome("remarked") == ("deteriorating", True, False, False)
    for name in (A, B):
        links[name].answer(1, status="stable", problems=entries("Sepsis"))
    assert outcome("changed") == ("stable", False, True, True)
    [offered] = coordinator.get("items/1")["suggestions"]["problems"]
    assert offered["name"] == "Sepsis"
    links[B].answer(1, done=False)
    assert coordinator.get("results")["disputes"][0]["reopened"]


def test_an_action_whose_name_is_cleared_keeps_its_recorded_wording(bench, start):
    links = start(bench, matcher="words")
    item = with_actions(links[A])
    actions = links[A].get(f"items/{item}")["blank"]["actions"]
    for name in (A, B):
        cleared = [action | {"name": " "} for action in actions]
        links[name].answer(item, status="stable", actions=cleared, grade="acceptable")
    links["coordinator"].export(name="gold")
    [label] = exported(bench, "gold").windows.values()
    assert {a.event_id: a.name for a in label.actions} == {a["id"]: a["name"] for a in actions}


def test_labels_are_clinicians_only_when_vouched_for_and_no_trial(bench, start):
    def finished(**flags):
        links = start(bench, matcher="words", **flags)
        assert links[A].get("items/1")["answer"] is None
        for name in (A, B):
            links[name].answer(1, status="stable")
        return links["coordinator"]

    trial = finished(trial=True)
    assert trial.send("export", {"name": "gold", "clinicians": True}, "POST")[0] == 422
    real = finished()
    real.export(name="unsaid")
    real.export(name="gold", clinicians=True, each_reviewer=True)
    assert "not clinicians' work" in exported(bench, "unsaid").maker.description
    assert "made by clinicians" in exported(bench, "gold").maker.description
    agreed = api.realicu_agree(bench, f"gold-{A}", f"gold-{B}", matcher="words")
    assert agreed.data["keep_rates"]["patient_status"]["kept"] == 1


def test_the_oracle_is_hidden_and_measured_against_the_export(bench, oracle, start):
    links = start(bench, matcher="words")
    assert links[A].get("items/1")["blank"]["status"] is None
    for item in (1, 2):
        for name in (A, B):
            links[name].answer(item, status="stable", problems=entries("Sepsis", "Delirium"))
    [[who, status, problems, *_]] = links["coordinator"].export(name="gold")["tables"][0]["rows"]
    assert "openai/scripted" in who
    assert (status.split()[0], problems.split()[0]) == ("1.000", "0.667")


def test_prefilled_labels_say_so_and_do_not_validate_the_oracle(bench, oracle, start, cli):
    links = start(bench, matcher="words", prefill="oracle")
    form = links[A].get("items/1")["blank"]
    assert (form["status"], form["problems"], form["reason"]) == ("stable", entries("Sepsis"), "")
    for name in (A, B):
        links[name].answer(1)
    result = links["coordinator"].export(name="gold")
    assert (result["tables"], "gets no F1" in result["notes"][0]) == ([], True)
    assert "pre-filled by openai/scripted" in exported(bench, "gold").maker.description
    start.stop()
    assert "prefill was 'oracle', now not given" in cli("review", bench, expect=2).err


def test_recorded_actions_are_worded_as_orders(bench, start):
    link = start(bench)[A]
    questions = [link.get(f"items/{item}") for item in link.items()]
    worded = {
        (shown.partition(":")[0], action["name"].split()[0])
        for question in questions
        for shown, action in zip(question["actions"], question["blank"]["actions"], strict=True)
    }
    assert ("Given", "Give") in worded
    assert {verb for kind, verb in worded if kind.startswith("Rate")} <= {"Increase", "Decrease"}


def test_the_authors_dataset_can_be_labelled_again(real_data, tmp_path, start):
    bench = shutil.copytree(real_data / "realicu-release-sample/dataset", tmp_path / "dataset")
    bench.chmod(0o700)
    links = start(bench, windows="gold", matcher="words")
    assert links[A].get("items/1")["blank"]["status"] is None
    assert links[A].get("items/1/record")["curves"]
    for name in (A, B):
        links[name].answer(1, status="improving")
    links["coordinator"].export(name="ours")
    [(span, label)] = exported(bench, "ours").windows.items()
    assert (span in exported(bench, "gold").windows, label.status) == (True, "improving")
