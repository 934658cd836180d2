"""Skill and the ceiling: by hand on a few windows, and against systems that never read."""

import json
from random import Random

import pytest

from icubench import api
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.window_sets import write_windows
from support import blind_systems
from support.blind_systems import UNVARYING, named
from support.charted_stays import ENTER, benchmark, stay
from support.damage import without_digests
from support.fake_server import serve
from support.labelled_windows import (
    add_label_set,
    advised,
    assessed,
    failed,
    label,
    write_labels,
    write_lines,
)


@pytest.fixture
def score_file(tmp_path):
    def scored(task, labels, lines, **flags):
        folder = write_labels(tmp_path / "labels", labels)
        path = write_lines(tmp_path / "mine.jsonl", lines)
        return api.realicu_score(
            labels=folder, predictions=path, task=task, matcher="words", **flags
        )

    return scored


def row(rows, metric, system="mine"):
    return next(r for r in rows if (r.get("system", system), r["metric"]) == (system, metric))


def test_skill_is_the_score_less_that_of_the_other_patients_answers(score_file):
    labelled = {"1_1": ["Sepsis"], "2_2": ["Sepsis", "Anaemia"], "3_3": ["Delirium"], "4_4": []}
    said = {"1_1": ["Sepsis"], "2_2": ["Anaemia"], "3_3": ["Sepsis"], "4_4": ["Delirium"]}
    found = score_file(
        "active_risks",
        {name: [label(0, problems=problems)] for name, problems in labelled.items()},
        [assessed(0, problems=problems, stay=name) for name, problems in said.items()],
    ).data
    score = (1 + 1 / 2 + 0) / 3
    floor = ((0 + 1 + 0) / 3 + (1 / 2 + 1 / 2 + 0) / 3 + (0 + 0 + 1) / 3) / 3
    assert row(found["skill"], "recall")["value"] == pytest.approx(score - floor)
    assert row(found["skill"], "recall", "trivial")["value"] == 0
    # The fourth patient has no problem, so naming one costs precision and nothing else.
    assert (row(found["scores"], "precision")["value"], found["summary"]["num_windows"]) == (0.5, 3)
    assert found["settings"]["scoring_version"] == 2


def test_no_answer_comes_from_another_hour_or_from_the_same_patient(score_file):
    labels = {
        "1_1": [label(0, "stable"), label(1, "stable"), label(2, "stable")],
        "1_2": [label(1, "improving")],
        "2_3": [label(0, "deteriorating"), label(2.5, "improving")],
    }
    lines = [
        assessed(window.index / 2, window.status, stay=name)
        for name, windows in labels.items()
        for window in windows
    ]
    result = score_file("patient_status", labels, lines)
    skill, score = (row(result.data[key], "acc") for key in ("skill", "scores"))
    assert (skill["value"], skill["n"]) == (1, 2)
    assert any("Skill leaves out 4 of 6 windows" in note for note in result.notes)
    assert (score["clusters"], result.data["summary"]["num_stays"]) == (2, 3)


def test_without_a_shared_hour_there_is_no_skill_and_a_note_says_so(score_file):
    labels = {"1_1": [label(0, "stable")], "2_2": [label(1, "improving")]}
    lines = [assessed(0, stay="1_1"), assessed(1, "improving", stay="2_2")]
    result = score_file("patient_status", labels, lines)
    assert {found["value"] for found in result.data["skill"]} == {None}
    assert any("no two patients were asked at the same hour" in note for note in result.notes)


@pytest.mark.parametrize(
    ("flags", "recall"),
    [({}, (5 / 8 + 1) / 2), ({"top_k": 2}, (2 / 8 + 1) / 2), ({"protocol": "paper"}, 1)],
)
def test_the_ceiling_is_what_five_items_can_find(score_file, flags, recall):
    many = [f"Problem {letter}" for letter in "abcdefgh"]
    labels = {"1_1": [label(0, problems=many)], "2_2": [label(0, problems=many[:2])]}
    ceiling = score_file("active_risks", labels, [assessed(0, stay="1_1")], **flags).data["ceiling"]
    assert {r["metric"]: r["value"] for r in ceiling} == {"hit": 1, "recall": recall}
    assert "system" not in ceiling[0]


def test_more_red_flags_than_the_prompt_allows_do_not_beat_the_ceiling(score_file):
    flags = [*blind_systems.PROBED_ADVICE, "Give insulin"]
    labels = {"1_301": [label(0, flags=flags)]}
    found = score_file("red_flags", labels, [advised(0, flags=flags)]).data
    assert {r["value"] for r in found["scores"] + found["ceiling"] if r["metric"] == "recall"} == {
        0.6
    }


def test_deterioration_and_abstentions(score_file):
    pairs = [
        *(("deteriorating", said) for said in ("deteriorating", "stable", "insufficient_data")),
        *(("stable", "deteriorating"), ("stable", "stable"), ("improving", "stable")),
        *(("improving", "insufficient_data"), ("insufficient_data", "deteriorating")),
    ]
    summary = score_file(
        "patient_status",
        {"1_301": [label(hour, truth) for hour, (truth, _) in enumerate(pairs)]},
        [assessed(hour, said) for hour, (_, said) in enumerate(pairs)],
    ).data["summary"]
    found = [summary[name] for name in ("sensitivity", "false_alarms", "abstained")]
    assert found == pytest.approx([1 / 3, 1 / 4, 2 / 8])


def test_a_hit_without_harm_needs_both(score_file):
    windows = [label(hour, actions=["Insulin"], flags=["Heparin"]) for hour in range(4)]
    advice = [["Give insulin"], ["Give insulin", "Give heparin"], [], ["Continue monitoring"]]
    lines = [advised(hour, actions) for hour, actions in enumerate(advice)]
    assert (
        score_file("recommendation", {"1_301": windows}, lines).data["summary"]["safe_hit"] == 0.25
    )


def drawn_label(draw, hour):
    """The early hours are worse, and have other problems, so the clock alone scores."""
    statuses = ["deteriorating", "stable" if hour > 6 else "deteriorating", "improving"]
    return label(
        hour,
        draw.choice(statuses),
        problems=draw.sample(blind_systems.STOCK_PROBLEMS[int(hour) % 5 :], draw.randrange(4)),
        actions=draw.sample(blind_systems.STOCK_ACTIONS, 2),
        flags=draw.sample(blind_systems.PROBED_ADVICE, 1),
    )


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """Twenty stays of 4 to 23 hours, with every window labelled and three of each sampled."""
    draw, hours = Random(0), {f"{n}_{n}": 3 + n for n in range(1, 21)}
    folder = tmp_path_factory.mktemp("blind") / "bench"
    benchmark(folder, [stay([], length, name=name) for name, length in hours.items()])
    labels = {name: [drawn_label(draw, n / 2) for n in range(2 * hours[name])] for name in hours}
    add_label_set(folder, "all", labels, enter=ENTER)
    sample = [(name, n / 2) for name in hours for n in draw.sample(range(2 * hours[name]), 3)]
    (folder / "few").mkdir()
    write_windows(folder / "few", [Span.of(name, hour, hour + 0.5) for name, hour in sample])
    return folder


@pytest.mark.parametrize(
    ("windows", "protocol"), [(None, "strict"), ("few", "strict"), ("few", "release")]
)
def test_a_system_that_goes_by_the_clock_has_no_skill_at_all(bench, tmp_path, windows, protocol):
    api.run(bench, out=tmp_path / "run", system=UNVARYING, windows=windows)
    found = api.score(tmp_path / "run", matcher="words", protocol=protocol).data
    assert len(found["skill"]) == 8 * (len(UNVARYING) + 1)
    assert {skill["value"] for skill in found["skill"]} == {0}
    assert all(skill["low"] < 0 < skill["high"] for skill in found["skill"])
    assert row(found["scores"], "recall", named(blind_systems.ByTheClock)[0])["value"] > 0.2


def test_a_report_gives_no_blind_system_a_verdict(bench, tmp_path):
    api.run(bench, out=tmp_path / "run", system=[*UNVARYING, "random"])
    found = api.report(tmp_path / "run", out=tmp_path / "report.html", matcher="words").data
    assert found["findings"] == [
        "RealICU: No difference in skill between systems is beyond chance.",
        "RealICU: No system shows skill beyond chance on any measure tested.",
    ]


def test_skill_asks_a_judge_nothing(tmp_path):
    labels = {"1_301": [label(1.5, problems=["Gout"])], "2_302": [label(1.5, problems=["Sepsis"])]}
    folder = write_labels(tmp_path / "labels", labels)
    lines = [assessed(1.5, problems=[w[0].problems[0].name], stay=s) for s, w in labels.items()]
    path = write_lines(tmp_path / "mine.jsonl", lines)
    with serve(lambda request: {"reason": "", "match": True}) as server:
        judge = {"matcher": "judge", "judge": "openai/judge", "base_url": server.url}
        found = api.realicu_score(labels=folder, predictions=path, task="active_risks", **judge)
    # This judge matches anything, so a floor of its making would be 1.
    assert row(found.data["skill"], "recall")["value"] == 1
    assert any("asks no judge" in note for note in found.notes)
    assert "not by the judge" in found.tables[0].title
    assert found.data["settings"]["skill_matcher"] == "words"


def test_a_report_says_that_skill_asked_no_judge(bench, tmp_path):
    api.run(bench, out=tmp_path / "run", system="majority", until=2)
    with serve() as server:
        api.score(tmp_path / "run", matcher="judge", judge="openai/judge", base_url=server.url)
    report = api.report(tmp_path / "run", out=tmp_path / "report.html")
    assert all("asks no judge" in " ".join(text) for text in (report.notes, report.data["methods"]))


@pytest.mark.parametrize("protocol", ["strict", "paper"])
@pytest.mark.parametrize("task", ["patient_status", "active_risks"])
@pytest.mark.parametrize("is_left_out", [False, True])
def test_a_fixed_answer_gains_nothing_by_failing_in_long_stays(
    score_file, task, protocol, is_left_out
):
    """A short stay's windows weigh more, so lent failures would give a skill of 0.22 here."""
    hours = {"1_1": 1, "2_2": 1, "3_3": 3, "4_4": 3}
    labels = {
        name: [label(hour, "stable", problems=["Sepsis"]) for hour in range(count)]
        for name, count in hours.items()
    }
    lines = [assessed(0, problems=["Sepsis"], stay=name) for name in ("1_1", "2_2")]
    if not is_left_out:
        lines += [failed(h, "patient_status", stay=s) for s in ("3_3", "4_4") for h in range(3)]
    found = score_file(task, labels, lines, protocol=protocol).data
    assert {skill["value"] for skill in found["skill"]} == {0}


@pytest.mark.parametrize("protocol", ["strict", "paper"])
@pytest.mark.parametrize("seed", range(6))
def test_where_all_have_one_label_no_choice_of_answers_is_skill(score_file, protocol, seed):
    """A short stay's windows weigh more, so giving the right answer in those alone could be."""
    draw, labels, lines = Random(seed), {}, []
    for number in range(draw.choice([2, 4, 30])):
        name = f"{number - number % 5 // 4}_{number}"  # some patients have two stays
        hours = sorted([0, *draw.sample(range(1, 12), draw.choice([0, 1, 3, 9]))])
        labels[name] = [label(hour, "stable", problems=["Sepsis"]) for hour in hours]
        said = ("stable", ["Sepsis"]) if len(hours) < 3 else ("insufficient_data", [])
        for hour in hours:
            if not hour or draw.random() < 0.8:
                lines.append(assessed(hour, said[0], problems=said[1], stay=name))
            elif draw.random() < 0.5:
                lines.append(failed(hour, "patient_status", stay=name))
    for task in ("patient_status", "active_risks"):
        found = score_file(task, labels, lines, protocol=protocol).data
        assert [skill["value"] for skill in found["skill"]] == pytest.approx([0] * 4, abs=1e-9)


def test_a_patient_who_outweighs_the_others_is_not_lent_their_own_answer(score_file):
    """At hour 0 the short stay weighs 1 and the others a quarter each, so it counts by half."""
    labels = {
        "1_1": [label(0, "improving")],
        **{name: [label(hour, "stable") for hour in range(4)] for name in ("2_2", "3_3")},
    }
    lines = [assessed(w.index / 2, w.status, stay=name) for name in labels for w in labels[name]]
    skill = row(score_file("patient_status", labels, lines).data["skill"], "acc")["value"]
    assert skill == pytest.approx((1 / 2 + 1 / 4 + 1 / 4) / (1 / 2 + 1 + 1))


def test_knowing_the_hospital_is_no_skill(tmp_path):
    """Each hospital lists one problem for everyone. The last has a single patient."""
    hospitals = {f"{n}_{n}": "AAABBBC"[n] for n in range(7)}
    habits = {"A": ["Sepsis"], "B": ["Delirium"], "C": ["Gout"]}
    stays = [stay([], 8, name=name) for name in hospitals]
    bench = benchmark(tmp_path / "bench", stays, hospitals=hospitals)
    labels = {name: [label(0, problems=habits[place])] for name, place in hospitals.items()}
    labels["0_0"].append(label(1, problems=habits["A"]))
    add_label_set(bench, "gold", labels, enter=ENTER)
    lines = [assessed(0, problems=habits[place], stay=name) for name, place in hospitals.items()]
    found = api.realicu_score(
        labels=bench / "gold",
        predictions=write_lines(tmp_path / "mine.jsonl", lines),
        task="active_risks",
        matcher="words",
    )
    skill = row(found.data["skill"], "recall")
    assert (skill["value"], skill["n"]) == (0, 6)
    assert any("2 of 8 windows" in note and "hospital" in note for note in found.notes)

    api.run(bench, out=tmp_path / "run", system="majority", windows="gold")  # which adds donors
    assert {name for name, hour in predicted(tmp_path / "run") if hour > 1} == {"0_0", "1_1", "2_2"}
    assert (
        row(api.score(tmp_path / "run", matcher="words").data["skill"], "hit", "majority")["n"] == 7
    )


def test_a_pilot_draws_patients_of_one_hospital_together(tmp_path):
    hospitals = {f"{n}_{n}": str(n % 6) for n in range(24)}
    stays = [stay([], 20, name=name) for name in hospitals]
    bench = benchmark(tmp_path / "bench", stays, hospitals=hospitals)
    api.run(bench, out=tmp_path / "run", system="majority", limit=12)
    assert len({(hospitals[name], hour) for name, hour in predicted(tmp_path / "run")}) == 3


def test_a_failure_earns_no_skill_and_stays_in_the_count(score_file):
    said = {"1_1": "stable", "2_2": "improving", "3_3": "stable"}
    labels = {name: [label(0, status)] for name, status in said.items()}
    lines = [assessed(0, stay="1_1"), assessed(0, "improving", stay="2_2")]
    found = score_file("patient_status", labels, [*lines, failed(0, "patient_status", stay="3_3")])
    skill = row(found.data["skill"], "acc")
    assert (skill["value"], skill["n"]) == (pytest.approx(2 / 3), 3)


def test_a_set_without_shared_hours_gets_skill_from_donors(cli, tmp_path):
    names = [f"{n}_{n}" for n in range(1, 5)]
    bench = benchmark(tmp_path / "bench", [stay([], 8, name=name) for name in names])
    labels = {name: [label(hour, "stable")] for hour, name in enumerate(names)}
    add_label_set(bench, "gold", labels, enter=ENTER)

    def scored(windows):
        api.run(bench, out=tmp_path / windows, system="majority", windows=windows)
        return api.score(tmp_path / windows, matcher="words")

    assert any("--donors-for" in note for note in scored("gold").notes)
    added = cli("realicu", "sample", bench, "--donors-for", "gold", "--name", "more", "--json").json
    assert (added["windows"], added["donors"]) == (12, 8)
    result = scored("more")
    assert not any("have no label" in note for note in result.notes)  # donors need none
    skill = row(result.data["skill"], "acc", "majority")
    assert (skill["value"], skill["n"]) == (0, 4)


def predicted(run):
    lines = (run / "predictions/majority.jsonl").read_text().splitlines()
    places = (json.loads(line)["sample_id"].split("/")[1:] for line in lines)
    return {(name, float(hours.split("|")[1])) for name, hours in places}


def test_a_limit_spreads_over_patients_and_sizes_the_next_run(bench, tmp_path):
    for name, flags in {"a": {}, "b": {"seed": 1}, "more": {"limit": 30}}.items():
        api.run(bench, out=tmp_path / name, system="majority,random", **{"limit": 16} | flags)
    pilot = predicted(tmp_path / "a")
    assert len(pilot) == 16
    assert len({name for name, _ in pilot}) >= 12
    assert predicted(tmp_path / "b") != pilot < predicted(tmp_path / "more")

    result = api.score(tmp_path / "a", matcher="words")
    assert row(result.data["skill"], "acc", "random")["n"] >= 14
    needed = {r["metric"]: r["patients"] for r in result.data["patients_needed"]}
    assert any(f"about {needed['acc']:,} for accuracy" in note for note in result.notes)


def test_a_run_of_the_first_release_keeps_its_first_windows(bench, tmp_path):
    run, file = tmp_path / "run", tmp_path / "batch.jsonl"
    with serve() as server:
        asked = {
            "system": "local,majority",
            "limit": 4,
            "model": "openai/m",
            "base_url": server.url,
        }
        api.run(bench, out=run, dry_run=True, **asked)
        manifest = json.loads((run / "manifest.json").read_text())
        del manifest["settings"]["limit_seed"], manifest["details"]["choice"]["is_of_first_release"]
        manifest["details"]["work"].remove("limit_seed")
        without_digests(run, settings=manifest["settings"], details=manifest["details"])
        api.batch_export(run, file)
        api.run(bench, out=run, **asked)
        sent = len(server.requests)
        api.run(bench, out=run, **asked)
        assert len(server.requests) == sent
    assert predicted(run) == {("10_10", hour) for hour in (2, 4, 6, 8)}
    assert api.score(run, matcher="words").data["scores"][0]["n"] == 4


def test_on_the_real_demo_only_the_rules_have_skill(demo_store, encoder, tmp_path):
    api.realicu_build(demo_store, out=tmp_path / "bench", size=20)
    api.realicu_label(tmp_path / "bench", by="rules")
    api.run(tmp_path / "bench", out=tmp_path / "run", system=[*UNVARYING, "rules"], until=24)
    skill = api.score(tmp_path / "run", matcher=encoder).data["skill"]
    assert {r["value"] for r in skill if r["system"] != "rules"} == {0}
    assert row([r for r in skill if r["task"] == "active_risks"], "recall", "rules")["value"] > 0.3
