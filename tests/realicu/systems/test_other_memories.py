"""AgentFold, A-Mem and Evo-Memory, each with a scripted model whose memory can be foretold."""

import re

import pytest

from icubench import api
from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.realicu.dataset.prediction_files import memory_file
from icubench.records.events import Kind
from icubench.records.splits import split_of
from support.charted_stays import benchmark, event, measured, stay
from support.fake_server import serve
from support.systems import run_systems

DEV, TEST = ([n for n in range(1, 50) if split_of(n) == split] for split in ("dev", "test"))


def pulses(hours, first=100):
    """A heart rate in every window, which tells the window's index."""
    return [measured(index / 2, "heart_rate", first + index) for index in range(2 * hours)]


def rates_in(text):
    return [int(rate) for rate in re.findall(r"Heart rate (\d+)", text)]


@pytest.fixture
def bench(tmp_path):
    return benchmark(tmp_path / "bench", [stay(pulses(12), 12)])


def folding(first_block_of):
    def reply(request):
        if request.reply_type == "FoldReply":
            first = rates_in(request.user)[0]
            return first_block_of.get(first) or {"first_block": 99, "summary": f"From {first}."}
        return None

    return reply


def test_agentfold_condenses_a_step_or_consolidates_the_blocks_before_it(bench, tmp_path):
    script = {112: {"first_block": 2, "summary": "One phase."}}
    ran = run_systems(bench, tmp_path / "run", "agentfold", folding(script))

    prompt = ran.prompt("agentfold", "patient_status", 12)
    assert re.findall("Block .*", prompt) == [
        "Block 1, hours 0 to 2: From 100.",
        "Block 2, hours 2 to 8: One phase.",
        "Block 3, hours 8 to 10: From 116.",
    ]
    assert rates_in(prompt) == [120, 121, 122, 123]


def test_agentfold_gives_up_no_block_for_a_failed_blank_or_blind_summary(bench, tmp_path):
    script = {
        104: "not JSON",
        108: {"first_block": 1, "summary": " "},
        116: {"first_block": 1, "summary": "Block one was out of view."},
    }
    settings = {"shown_blocks": 3}
    ran = run_systems(bench, tmp_path / "run", "agentfold", folding(script), settings=settings)

    saved = ran.run.records(memory_file("agentfold"))
    assert [(r["block"], r["first_window"]) for r in saved] == [(n + 1, 4 * n) for n in range(5)]
    prompt = ran.prompt("agentfold", "patient_status", 12)
    assert "(2 earlier not shown)\nBlock 3, hours 4 to 6: No summary was made." in prompt
    assert ran.prediction("agentfold", "patient_status", 12).covered_windows == 16


def test_a_mem_links_and_revises_neighbours_and_a_search_follows_links(tmp_path):
    seen = {1: "Melena", 3: "Agitated", 5: "Wheeze", 7: "Hematemesis", 11.6: "Melena"}
    bench = benchmark(
        tmp_path / "bench", [stay([event(h, Kind.CHART, name) for h, name in seen.items()], 12)]
    )

    def described(context):
        return {"context": context, "keywords": [], "tags": []}

    def reply(request):
        if request.reply_type == "NoteReply":
            return described(next(name for name in seen.values() if name in request.user))
        if request.reply_type == "LinkReply":
            bleeding = "Note 4" in request.user
            revisions = [{"note": n, "description": described("Melena, a bleed")} for n in (1, 77)]
            return {"links": [1, 77] * bleeding, "revisions": revisions * bleeding}
        return None

    ran = run_systems(bench, tmp_path / "run", "a-mem", reply, settings={"shown_notes": 1})

    found, linked = ran.prompt("a-mem", "patient_status", 12).split("## Notes linked to them")
    assert "Note 1, hours 0 to 2: Melena, a bleed" in found
    assert "1:00 Bedside: [0] Melena" in found, "a revision leaves what was charted alone"
    assert re.findall(r"Note (\d+)", found + linked) == ["1", "4"]
    assert "a bleed" not in ran.prompt("a-mem", "patient_status", 8)
    assert len(ran.asked("NoteReply")) == 4, "an empty step makes no note"


def advising(discard=()):
    def reply(request):
        if request.reply_type == "RefineReply":
            return {"lesson": "Look again.", "discard": list(discard)}
        if request.reply_type == "RecommendationReply":
            action = {"name": f"Advice {rates_in(request.user)[-1]}", "reason": "", "evidence": []}
            return {"actions": [action], "red_flags": []}
        return None

    return reply


def test_evo_memory_recalls_a_task_with_its_answer_and_what_followed(tmp_path):
    given = event(1.7, Kind.BOLUS, "Metoprolol", 5, "mg")
    bench = benchmark(tmp_path / "bench", [stay([*pulses(4), given], 4)])
    ran = run_systems(bench, tmp_path / "run", "evo-memory", advising())

    prompt = ran.prompt("evo-memory", "recommendation", 4)
    assert "Seen: Heart rate 103/min\n" in prompt
    assert "Actions: Advice 103.\nThe team then: Given Metoprolol 5 mg\n" in prompt
    assert "Found afterwards: Heart rate 106/min\n\n## Lesson\nLook again." in prompt


@pytest.mark.parametrize(
    ("discard", "settings", "kept"),
    [
        ((), {}, [103, 107, 111, 115, 119]),
        ((), {"kept_experiences": 2}, [115, 119]),
        ((2,), {}, [103]),
    ],
)
def test_evo_memory_prunes_and_discards(bench, tmp_path, discard, settings, kept):
    settings = settings | {"shown_experiences": 9}
    ran = run_systems(bench, tmp_path / "run", "evo-memory", advising(discard), settings=settings)

    prompt = ran.prompt("evo-memory", "recommendation", 12)
    assert [int(rate) for rate in re.findall(r"Seen: Heart rate (\d+)", prompt)] == kept


@pytest.mark.parametrize("system", ["agentfold", "a-mem", "evo-memory", "icu-evo-guarded"])
def test_a_memory_does_not_depend_on_which_windows_are_predicted(bench, tmp_path, system):
    api.realicu_sample(bench, name="few", windows=5, per_stay=5)
    api.realicu_sample(bench, name="many", windows=24, per_stay=24)
    few, many = (run_systems(bench, tmp_path / s, system, windows=s) for s in ("few", "many"))

    assert 0 < len(few.predictions(system)) < len(many.predictions(system))
    assert set(few.predictions(system)) <= set(many.predictions(system))


def cohort(folder, subjects, access=Access.SIMULATED, first=100):
    stays = [stay(pulses(6, first), 6, name=f"{subject}_{subject + 500}") for subject in subjects]
    return benchmark(folder, stays, access)


def bank(folder, subjects, access=Access.SIMULATED, system="evo-memory"):
    run_systems(cohort(folder / "dev", subjects, access, 50), folder / "bank", system, advising())
    return {"experience_bank": folder / "bank"}


def test_a_bank_is_frozen_so_that_no_stay_changes_another(tmp_path):
    settings, bench = bank(tmp_path, DEV[:1]), cohort(tmp_path / "test", TEST[:2])
    ran = run_systems(bench, tmp_path / "run", "evo-memory", advising([1]), settings=settings)

    for refined in ran.asked("RefineReply"):
        assert re.findall(r"Seen: Heart rate (\d+)", refined) == ["53", "57"]
    assert len(ran.asked("RefineReply")) == 3
    assert list(ran.run.records(memory_file("evo-memory"))) == []


@pytest.mark.parametrize(
    ("subjects", "made", "said"),
    [
        (DEV[:2], {}, "shares 1 of its patients"),
        (TEST[:1], {}, "patients of the test split"),
        (DEV[:1], {"system": "local"}, "holds no experience"),
        (DEV[:1], {"access": Access.OPEN}, "never mixed"),
    ],
)
def test_an_unfit_bank_is_refused(tmp_path, subjects, made, said):
    settings, bench = bank(tmp_path, subjects, **made), cohort(tmp_path / "test", DEV[1:2])
    with pytest.raises(InputError, match=said):
        run_systems(bench, tmp_path / "run", "evo-memory", settings=settings)


def test_a_restricted_bank_restricts_a_run_on_open_data_and_its_report(tmp_path):
    folder = bank(tmp_path, DEV[:1], Access.RESTRICTED)["experience_bank"]
    bench = cohort(tmp_path / "test", TEST[:1], Access.OPEN)
    choice = {"system": "evo-memory", "retriever": "words", "set": f"experience_bank={folder}"}
    with pytest.raises(InputError, match="--allow-remote python"):
        api.run(bench, out=tmp_path / "run", model="python/json:dumps", **choice)

    with serve() as server:
        options = {"base_url": server.url}
        api.run(bench, out=tmp_path / "run", model="openai/fake", **options, **choice)
    api.realicu_label(bench, by="rules")
    with pytest.raises(InputError, match="fewer than 11 patients of restricted data"):
        api.report(tmp_path / "run", out=tmp_path / "report.html", matcher="words")
