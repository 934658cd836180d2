"""`--system package.module:Class`."""

import sys
import types
from pathlib import Path

import pytest

from icubench.realicu.dataset.prediction_files import memory_file, prediction_file, read_predictions
from support.raw_tables import RawTables
from support.systems import build, run_systems

ROOT = Path(__file__).parents[3]
EXAMPLE = "examples.handover:Handover"

SELF_ANSWERING = """
from icubench.systems import Assessment, Finding, Recommendation, System

class Own(System):
    needs_model = False

    async def assess(self, window):
        return Assessment("stable", evidence=tuple(range(10)))

    async def recommend(self, window):
        return Recommendation((Finding("Wait", evidence=tuple(range(10))),))
"""

REVISING = """
from icubench.systems import Recommendation, System, predict_recommendation

class Own(System):
    async def recommend(self, window):
        draft = await predict_recommendation(self.tools, await self.show(window))
        return Recommendation([action for action in draft.actions if action.evidence])
"""


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """Events 0 (entry) and 1 come early, 2 and the action 3 in the first predicted window."""
    raw = RawTables().stay(hours=4).chart(220045, 1, 71).chart(220045, 1.6, 72)
    raw.bolus(221906, 1.7, 1).chart(220045, 3, 73)
    return build(raw, tmp_path_factory.mktemp("own"))


@pytest.fixture
def own(tmp_path, monkeypatch):
    """Write a module into the current folder, and give the name of its class `Own`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "unused")  # so that the path is restored afterwards

    def write(source):
        (tmp_path / f"{tmp_path.name}.py").write_text(source)
        return f"{tmp_path.name}:Own"

    return write


def test_the_example_runs_resumes_and_is_scored(cli, bench, tmp_path, monkeypatch):
    def reply(request):
        return (
            {"text": f"Saw {request.user.count('Heart rate')}."}
            if "Note:" in request.user
            else None
        )

    monkeypatch.chdir(ROOT)
    ran = run_systems(bench, tmp_path / "run", EXAMPLE, reply)

    assert len((ROOT / "examples" / "handover.py").read_text().splitlines()) <= 30
    assert "Just admitted." in ran.prompt(EXAMPLE, "recommendation", 2)
    assert "Saw 2." in ran.prompt(EXAMPLE, "patient_status", 2)
    assert list(ran.run.records(memory_file(EXAMPLE))) == [
        {"stay": "1_301", "window": 3, "note": "Saw 2."},
        {"stay": "1_301", "window": 7, "note": "Saw 1."},
    ]
    assert run_systems(bench, tmp_path / "run", EXAMPLE, reply).requests == []
    cli("realicu", "label", bench, "--by", "rules")
    scores = cli("score", tmp_path / "run", "--matcher", "words", "--json").json["scores"]
    assert EXAMPLE in {score["system"] for score in scores}


def test_a_system_that_answers_for_itself_may_cite_only_what_it_was_handed(cli, bench, own):
    name = own(SELF_ANSWERING)
    cli("run", bench, "--out", "run", "--system", name)

    advice, status, *_ = read_predictions(Path("run") / prediction_file(name))
    assert (advice.answer.actions[0].evidence, advice.invented_citations) == ((0, 1, 2), 7)
    assert (status.answer.evidence, status.invented_citations) == ((0, 1, 2, 3), 6)


def test_one_run_never_mixes_two_versions_of_a_system(cli, bench, own):
    cli("run", bench, "--out", "run", "--system", own(SELF_ANSWERING))
    changed = own(SELF_ANSWERING.replace("Wait", "Act"))

    assert "before a change" in cli("run", bench, "--out", "run", "--system", changed, expect=2).err
    cli("run", bench, "--out", "run", "--system", changed, "--same-code")
    cli("run", bench, "--out", "run", "--system", changed)


def test_an_edit_to_a_systems_helper_is_noticed_too(cli, bench, own):
    Path("own_advice.py").write_text("ADVICE = 'Wait'")
    name = own("from own_advice import ADVICE" + SELF_ANSWERING.replace('"Wait"', "ADVICE"))
    cli("run", bench, "--out", "run", "--system", name)
    Path("own_advice.py").write_text("ADVICE = 'Act'")

    assert "module own_advice" in cli("run", bench, "--out", "run", "--system", name, expect=2).err


def test_an_edit_to_a_class_without_a_file_is_noticed_too(cli, bench, tmp_path, monkeypatch):
    def run(source, expect):
        notebook = types.ModuleType("notebook_cells")
        monkeypatch.setitem(sys.modules, notebook.__name__, notebook)
        exec(source, vars(notebook))
        flags = ("--out", tmp_path / "run", "--system", "notebook_cells:Own")
        return cli("run", bench, *flags, expect=expect).err

    run(SELF_ANSWERING, expect=0)
    run("\n\n" + SELF_ANSWERING, expect=0)
    assert "Own.recommend" in run(SELF_ANSWERING.replace("Wait", "Act"), expect=2)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("class Own: ...", "subclass of icubench.systems.System"),
        (SELF_ANSWERING.replace("async def assess", "def assess"), "async def"),
        (SELF_ANSWERING.replace("return Assessment", "Assessment"), "NoneType for patient_status"),
        (SELF_ANSWERING.replace('"stable"', '"fine"'), "status 'fine'"),
        (SELF_ANSWERING.replace("def recommend", "def advise"), "needs_model"),
        (SELF_ANSWERING.replace("(Finding(", "(dict(name="), "not a Finding"),
        (SELF_ANSWERING.replace("),))", ") for _ in 'ab'))"), "generator as actions"),
        (SELF_ANSWERING.replace("return A", "self.tools.save(mean=1e999); return A"), "finite"),
    ],
    ids=["import", "class", "plain", "nothing", "status", "view", "item", "generator", "inf"],
)
def test_a_mistake_in_a_system_is_explained(cli, bench, own, source, said):
    assert said in cli("run", bench, "--out", "run", "--system", own(source), expect=2).err


def test_a_system_may_ask_the_predictor_and_revise_its_answer(bench, own):
    actions = [{"name": name, "reason": "", "evidence": [n]} for n, name in [(2, "A"), (99, "B")]]

    def reply(request):
        is_advice = request.reply_type == "RecommendationReply"
        return {"actions": actions, "red_flags": []} if is_advice else None

    name = own(REVISING)
    advice = run_systems(bench, Path("run"), name, reply).prediction(name, "recommendation", 2)

    assert [action.name for action in advice.answer.actions] == ["A"]
    assert (advice.invented_citations, advice.input_tokens > 0) == (1, True)
