"""SUP-MIMIC validation, matcher calibration and reading a run."""

import json
import random
import re
import shlex
import shutil
from collections import Counter
from itertools import combinations
from urllib.parse import urlencode

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from playwright.sync_api import expect
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from icubench import api
from icubench.core.kappa import cohen_kappa, fleiss_kappa
from icubench.core.stats import point_value
from icubench.realicu.dataset.folder import open_benchmark as open_realicu
from icubench.supmimic.dataset import open_benchmark
from icubench.supmimic.validation import CATEGORIES
from support.fake_server import serve
from support.labelled_windows import add_label_set, label
from support.reported_runs import HOSTILE, scripted
from support.reviewers import A, B, C
from support.supmimic_tables import write_csv

SAID = ["Sepsis", "Aching knuckle joints", "Swollen aching toes", "Itchy scalp", "Flaky nails"]


@pytest.fixture(scope="module")
def _built(simulated_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("supmimic") / "supmimic"
    api.supmimic_build(simulated_store, out=folder, adapt=True, size=4)
    return folder


@pytest.fixture
def supmimic(_built, tmp_path):
    return shutil.copytree(_built, tmp_path / "supmimic")


@pytest.fixture
def run(bench, tmp_path):
    api.realicu_label(bench, by="rules", windows="sample")
    with serve(scripted) as server:
        asking = {"model": "openai/scripted", "base_url": server.url}
        api.run(bench, out=tmp_path / "run", system="local", windows="sample", **asking)
    api.score(tmp_path / "run", matcher="words")
    return tmp_path / "run"


def say(link, item, yes):
    link.answer(item, choices={"answer": "yes" if yes else "no"})


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=2, max_size=40))
def test_kappas_agree_with_statsmodels_and_scikit_learn(table):
    columns = dict(zip((A, B, C), zip(*table, strict=True), strict=True))
    assume(all(len(set(column)) > 1 for column in columns.values()))
    rated = [(str(n % 3), dict(zip(columns, row, strict=True))) for n, row in enumerate(table)]
    rated.append(("0", {A: 0}))  # one rater alone counts for nothing
    expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(table)[0])
    assert point_value(fleiss_kappa(rated)) == pytest.approx(expected)
    for a, b in combinations(columns, 2):
        expected = cohen_kappa_score(columns[a], columns[b])
        assert point_value(cohen_kappa(rated, a, b)) == pytest.approx(expected)


def test_a_feature_that_case_files_were_mined_on_but_do_not_show_is_not_rated(tmp_path, start):
    header = ["case_id", "gender", "los", "sofa", "gender_encoded", "diseased"]
    for name in ("Gout", "Sepsis"):
        folder = tmp_path / "cases" / name
        write_csv(folder / "A_class_basic_assessment.csv", header, [["a", "F", 2, 3, 0, 1]])
        write_csv(folder / "selected_features.csv", ["feature"], [[n] for n in header[2:5]])
    api.supmimic_build(tmp_path / "cases", out=tmp_path / "bench")

    link = start(tmp_path / "bench")[A]

    [item] = link.items("features")
    assert [feature["name"] for feature in link.get(f"items/{item}")["features"]] == ["sofa"]


def test_kappa_is_undefined_where_all_say_one_thing():
    assert point_value(fleiss_kappa([("x", {A: 1, B: 1}), ("y", {A: 1, B: 1})])) is None


def test_a_blind_reviewer_gets_the_models_text_and_nothing_else(supmimic, start):
    links, benchmark = start(supmimic), open_benchmark(supmimic)
    listed, texts = links[A].get("work")["items"], {text for _, text in benchmark.texts()}
    sorted_for = {item["title"] for item in listed if item["view"] == "features"}
    patients = [item for item in listed if item["view"] == "patient"]
    assert sorted_for
    assert sorted_for.isdisjoint(item["subject"] for item in patients)
    numbers = Counter()
    for item in patients:
        numbers[item["subject"]] += 1
        shown = links[A].get(f"items/{item['id']}")
        assert shown.pop("text") in texts
        assert shown == {
            **{"id": item["id"], "view": "patient", "subject": item["subject"], "state": "new"},
            **{"title": f"Patient {numbers[item['subject']]}", "saved_at": None, "answer": None},
            "blank": {"choices": {}, "comment": "", "evidence": []},
        }
        assert links[A].send(f"items/{item['id']}/record")[0] == 422
    tasks = [links["coordinator"].get(f"items/{i['id']}")["truth"]["task"] for i in patients]
    assert set(tasks) == {"BA", "DDT", "DCT"}
    assert tasks[:4] != ["DDT"] * 4  # the order in which they are drawn


def test_the_reviewers_accuracy_and_kappas_reach_the_report(supmimic, start, tmp_path):
    links, draw = start(supmimic, reviewers=[A, B, C], trial=True), random.Random(0)
    coordinator, sortings = links["coordinator"], []
    for item in links[A].items("features"):
        names = [feature["name"] for feature in links[A].get(f"items/{item}")["features"]]
        given = {who: draw.choices(CATEGORIES, k=len(names)) for who in (A, B, C)}
        sortings += zip(*given.values(), strict=True)
        for who, own in given.items():
            links[who].answer(item, choices=dict(zip(names, own, strict=True)))
    labels = {n: coordinator.get(f"items/{n}")["truth"]["label"] for n in links[A].items("patient")}
    for item, truth in labels.items():
        for who in (A, B, C):
            say(links[who], item, truth != (who == C))
    coordinator.export()

    api.run(supmimic, out=tmp_path / "run", system="forest")
    report = api.report(tmp_path / "run", out=tmp_path / "report.html")
    tables = {table.title.removeprefix("SUP-MIMIC: "): table.rows for table in report.tables}
    accuracy = {row[0]: (row[1], row[-1]) for row in tables["Accuracy on the reviewed items"]}
    assert accuracy["test reviewers (not clinicians)"] == (pytest.approx(2 / 3), len(labels))
    assert accuracy["yes"] == (pytest.approx(sum(labels.values()) / len(labels)), len(labels))
    kappas = {tuple(row[:2]): row[2] for row in tables["Agreement between reviewers"]}
    expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(sortings)[0])
    assert kappas["Features", "All (Fleiss)"] == pytest.approx(expected)
    assert kappas["Blind diagnoses", f"{A} and {B} (Cohen)"] == pytest.approx(1)


def test_reviewers_name_the_features_behind_a_verdict(supmimic, start, tab):
    links = start(supmimic, reviewers=[A, B], trial=True)
    item, age = links[A].items("patient")[0], "Patient: Age"
    page = tab(f"{links[A].url}#item/{item}")
    lines = page.locator(".first-day input")
    expect(lines.first).to_be_visible()
    lines.evaluate_all("boxes => boxes.forEach((box) => box.click())")
    page.get_by_label(re.compile("^Age:")).uncheck()
    count = lines.count()
    page.keyboard.press("y")
    expect(page.locator(".item-bar b")).to_have_text("Patient 2")
    others = links[A].get(f"items/{item}")["answer"]["body"]["evidence"]
    assert age not in others
    assert len(others) == count - 1  # each line has a name of its own, which the server knows

    links[A].answer(item, choices={"answer": "yes"}, evidence=[others[0], age])
    links[B].answer(item, choices={"answer": "no"}, evidence=[age, age])
    unknown = {"after": 1, "done": False, "body": {"evidence": ["Patient: Shoe size"]}}
    assert links[B].send(f"items/{item}", unknown, "PUT")[0] == 422

    title = "Features named most often behind a verdict"
    shown = [row[1:] for row in links["coordinator"].tables()[title]]
    assert shown == [[age, "1", "1"], [others[0], "1", "0"]]
    page = tab(f"{links['coordinator'].url}#item/{item}")
    expect(page.get_by_text(f"{B} named: {age}")).to_be_visible()
    links["coordinator"].export()
    saved = json.loads((supmimic / "validation-test.json").read_text())
    assert [*saved["evidence"].values()] == [{A: [others[0], age], B: [age]}]


def test_a_newcomer_gets_every_item_that_all_must_answer(supmimic, start):
    link = start(supmimic, reviewers=[A, B])[B]
    say(link, link.items("patient")[0], True)
    everything, links = link.items(), start(supmimic, reviewers=[A, C])
    assert links[A].items() == links[C].items() == everything


def test_test_answers_do_not_replace_clinicians(supmimic, start):
    for flags in ({"trial": False}, {"trial": True}):
        links = start(supmimic, **flags)
        say(links[A], links[A].items("patient")[0], True)
        links["coordinator"].export(clinicians=not flags["trial"])
    assert json.loads((supmimic / "validation.json").read_text())["clinicians"]


@pytest.fixture
def worded_run(bench, tmp_path):
    """Its problems share some of their words with the labels, and the tables know few of them."""
    labelled = ["Sepsis", "Aching swollen knuckle joints", "Flaky itchy scalp"]

    def reply(request):
        problems = [{"name": name, "reason": "", "evidence": []} for name in SAID]
        answer = {"reason": "", "evidence": [], "status": "stable", "problems": problems}
        return answer if request.reply_type == "AssessmentReply" else None

    stay = open_realicu(bench).stays[0]
    windows = {stay.name: [label(1.5, "stable", problems=labelled)]}
    add_label_set(bench, "worded", windows, enter=stay.enter)
    with serve(reply) as server:
        asking = {"model": "openai/scripted", "base_url": server.url}
        api.run(bench, out=tmp_path / "run", system="local", windows="worded", **asking)
    return tmp_path / "run"


@pytest.mark.parametrize("protocol", ["strict", "paper"])
def test_pairs_that_a_threshold_decides_give_the_sweep_of_the_offered_command(
    worded_run, start, cli, protocol
):
    links = start(worded_run, calibrate=True, matcher="words", threshold=0.4, protocol=protocol)
    questions = {item: links[A].get(f"items/{item}") for item in links[A].items()}
    assert not any("match" in key or "score" in key for q in questions.values() for key in q)
    for item, question in questions.items():
        ours, theirs = ({*question[side].lower().split()} for side in ("predicted", "reference"))
        assert "sepsis" not in ours & theirs  # equal phrases match at any threshold
        assert question["predicted"] in SAID
        say(links[A], item, ours < theirs)
        say(links[B], item, ours < theirs)

    shown = links["coordinator"].tables()["Threshold sweep"]
    assert len({row[-1] for row in shown}) > 1
    [command] = links["coordinator"].export()["data"]["commands"]
    again = cli(*shlex.split(command)[1:], "--json").json
    assert [again[key] for key in ("matcher", "threshold", "protocol")] == ["words", 0.4, protocol]
    assert [row[-1] for row in shown] == [f"{at['f1']:.3f}" for at in again["sweep"]]

    say(links[A], 1, True)
    say(links[B], 1, False)
    assert f"Saved {len(questions) - 1} pairs" in links["coordinator"].export()["text"]


def test_no_threshold_is_named_where_none_changes_anything(bench, tmp_path, start):
    (tmp_path / "pairs.csv").write_text(
        "a,b,match\nGive Lasix,Start furosemide,1\nGive insulin,Stop insulin,0"
    )
    flat = api.realicu_calibrate(tmp_path / "pairs.csv", matcher="words")
    assert (flat.data["best_threshold"], "cannot choose one" in flat.text) == (None, True)

    api.realicu_label(bench, by="rules", windows="sample")
    api.run(bench, out=tmp_path / "run", system="rules", windows="sample")
    link = start(tmp_path / "run", calibrate=True, matcher="words")[A]
    pairs = [link.get(f"items/{item}") for item in link.items()]
    assert pairs  # which the matcher's tables decide
    assert all(pair["predicted"] != pair["reference"] for pair in pairs)


def test_a_slow_double_click_answers_one_pair(worded_run, start, tab):
    link = start(worded_run, calibrate=True, matcher="words")[A]
    page = tab(link.url + "#item/1")
    box = page.get_by_role("button", name="Yes").bounding_box()
    for _ in range(2):
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        page.wait_for_function("() => document.querySelector('.item-bar b').innerText == 'Pair 2'")
    expect(page.get_by_role("button", name="Yes")).to_have_attribute("aria-pressed", "false")
    assert [item["state"] for item in link.get("work")["items"][:2]] == ["done", "new"]


def test_a_run_is_read_case_by_case(run, start, tab):
    [link] = start(run).values()
    index = link.get("cases?name=index")["cases"]
    assert Counter(case[0] for case in index) == {"local": 6, "trivial": 6}
    assert link.send("cases?" + urlencode({"name": "record/absent"}))[0] == 404

    page = tab(link.url)
    page.locator("tbody a").first.click()
    expect(page.locator(".timeline .curve").first).to_be_attached()
    expect(page.get_by_text(HOSTILE).first).to_be_visible()
    page.get_by_text("Status and problems: prompt and reply").click()
    expect(page.get_by_text("Exact reply").first).to_be_visible()


def test_a_supmimic_run_is_read_too(supmimic, start, tmp_path):
    api.run(supmimic, out=tmp_path / "run", system="forest")
    [link] = start(tmp_path / "run").values()
    index = link.get("cases?name=index")
    assert index["view"] == "pair"
    assert link.get(f"cases?name=record/{index['cases'][0][1]}")["patients"]


def test_a_probe_run_is_read_too(simulated_store, start, tmp_path, cli):
    bench, probe, run = (tmp_path / name for name in ("bench", "probe", "run"))
    api.realicu_build(simulated_store, out=bench, size=4)
    api.realicu_probe(bench, kind="contraindication", out=probe, size=1)
    api.run(probe, out=run, system="rules")
    [link] = start(run, matcher="words").values()
    who, stay, *_ = link.get("cases?name=index")["cases"][0]
    [answer] = link.get(f"cases?name=answers/{stay}")["answers"]
    assert (who, [*answer["windows"][0]["edited"]["lists"]]) == ("rules", ["Actions", "Red flags"])
    assert "needs no labels" in cli("review", probe, expect=2).err


def test_features_and_patients_take_one_key_each(supmimic, start, tab):
    link = start(supmimic, size=1)[A]
    page = tab(link.url + "#item/1")
    expect(page.locator(".row.current")).to_be_visible()
    keys = [number % 4 for number in range(page.locator(".row").count())]
    page.keyboard.type("".join(str(key + 1) for key in keys))
    page.keyboard.press("Control+Enter")
    for number, key in ((1, "y"), (2, "n")):
        expect(page.locator(".item-bar b")).to_have_text(f"Patient {number}")
        page.keyboard.press(key)
    expect(page.locator(".item-bar b")).to_have_text("Patient 3")
    answers = [
        list(link.get(f"items/{n}")["answer"]["body"]["choices"].values()) for n in (1, 2, 3)
    ]
    assert answers == [[CATEGORIES[key] for key in keys], ["yes"], ["no"]]
