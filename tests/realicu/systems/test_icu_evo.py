"""ICU-Evo against Algorithm 2, with scripted agents."""

import asyncio
import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from icubench import api
from icubench.core.errors import InputError
from icubench.core.templates import load_templates
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.systems.history import history_text
from icubench.realicu.systems.icu_evo.agent import IcuEvo
from icubench.realicu.systems.icu_evo.saved import hypothesis_table, rebuilt_memory
from icubench.realicu.systems.icu_evo.trends import Trends
from icubench.realicu.systems.settings import Settings
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import WINDOW, Patient, split_into_windows
from icubench.records.events import Event, Kind
from icubench.systems import memory_after
from support.batch_service import through_batches
from support.fake_server import serve
from support.raw_tables import ENTRY, RawTables, at
from support.systems import build, run_systems

ABLATED = {
    "working": "## The latest windows",
    "trends": "## Trends",
    "events": "## Critical events",
    "trajectory": "## The stay so far, episode by episode",
    "insights": "## Hypotheses",
}


def evidence(supporting=(), counter=(), trends="neither", **about):
    return {**about, "supporting": [*supporting], "counter": [*counter], "trends": trends}


# The first critical event of episode n has id 12 n + 1.
INSIGHTS = [
    {
        "updates": [evidence([1], number=7)],
        "new": [
            evidence([5, 999], hypothesis="Cites nothing critical"),
            evidence([1], hypothesis="Fluid-shy"),
            evidence([1], [2], hypothesis="Slow lungs"),
            evidence([1], hypothesis="One too many"),
        ],
    },
    {
        "updates": [evidence(counter=[13], number=1), evidence(trends="support", number=2)],
        "new": [],
    },
    {"updates": [evidence(counter=[13], number=2)], "new": []},  # an earlier period's event
]


def scripted(request):
    if request.reply_type == "HistoryReply":
        return {"summary": "Known heart failure."}
    if request.reply_type == "EpisodeReply":
        number = int(re.search(r"## This episode\nWindow (\d+)", request.user)[1]) // 6
        first = 12 * number + 1
        critical = [{"event_id": n, "reason": "turn"} for n in (first, first + 1, first + 12)]
        return {"summary": f"Story {number}.", "evidence": [first + 2], "critical_events": critical}
    if request.reply_type == "InsightReply":
        return INSIGHTS[int(re.search(r"Story (\d)", request.user)[1])]
    return None


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """Event 0 is the ICU entry. Then window n holds event n + 1, a heart rate of 60 + n."""
    raw = RawTables().stay(start=-900, hours=5).diagnosis("I509").stay(hours=20.1)
    raw.add("d_icd_diagnoses", icd_code="I509", icd_version=10, long_title="Heart failure")
    for index in range(40):
        raw.chart(220045, index / 2 + 0.1, 60 + index)
    return build(raw, tmp_path_factory.mktemp("evo"), stays=[302])


@pytest.fixture(scope="module")
def ran(bench):
    systems = ["icu-evo", *(f"icu-evo-no-{part}" for part in ABLATED)]
    return run_systems(bench, bench.parent / "run", systems, scripted, settings={"history": False})


def memory(ran, window):
    return memory_after(ran.run.folder, 302, window)


def test_each_agent_runs_every_six_hours_and_is_paid_once_for_all_ablations(ran):
    calls = [len(ran.asked(kind)) for kind in ("HistoryReply", "EpisodeReply", "InsightReply")]

    assert calls == [1, 3, 3]
    assert "Heart failure" in ran.asked("HistoryReply")[0]
    assert "Before the ICU: Known heart failure." in ran.prompt("icu-evo", "recommendation", 2)


def test_status_sees_the_episode_that_its_window_ends_and_recommendation_does_not(ran):
    assert "Hours 0 to 6: Story 0. [3]" in ran.prompt("icu-evo", "patient_status", 6)
    assert "Story 0" not in ran.prompt("icu-evo", "recommendation", 6)


def test_critical_events_are_only_added_to_and_never_invented(ran):
    kept = [[event.event_id for event in memory(ran, w).critical_events] for w in (10, 11, 39)]

    assert kept == [[], [1, 2], [1, 2, 13, 14, 25, 26]]
    assert "0:06 Bedside: [1] Heart rate 60/min (turn)" in ran.prompt(
        "icu-evo", "patient_status", 20
    )


def test_a_hypothesis_is_accepted_only_while_support_exceeds_counter_evidence(ran):
    def bank(window):
        return {h.text: (h.state, h.margin) for h in memory(ran, window).hypotheses}

    def shown(hour):
        return re.findall(
            r"Hypothesis \d \(\w+\): (.*)", ran.prompt("icu-evo", "patient_status", hour)
        )

    assert bank(11) == {"Fluid-shy": ("accepted", 1), "Slow lungs": ("rejected", 0)}
    assert bank(23) == bank(35) == {"Fluid-shy": ("retired", 0), "Slow lungs": ("accepted", 1)}
    assert (shown(6), shown(12)) == (["Fluid-shy"], ["Slow lungs"])
    assert "Hypothesis 1 (retired): Fluid-shy" in ran.asked("InsightReply")[2]


def test_a_snapshot_holds_the_five_memories_and_the_history(ran):
    snapshot = memory(ran, 12)

    assert snapshot.history == "Known heart failure."
    assert [window.index for window in snapshot.working] == [10, 11, 12]
    assert snapshot.trends.endswith("range 60 to 72, n=13")
    assert [(e.first_window, e.last_window, e.summary) for e in snapshot.episodes] == [
        (0, 11, "Story 0.")
    ]
    assert snapshot.hypotheses[1].counter.event_ids == (2,)


def test_a_memory_that_the_run_never_had_is_refused(ran):
    with pytest.raises(InputError, match="observed 40 windows"):
        memory(ran, 40)
    with pytest.raises(InputError, match="no ICU-Evo memory of 'local'"):
        memory_after(ran.run.folder, 302, 11, system="local")


def test_hypothesis_statistics(ran):
    table = hypothesis_table(ran.run, {})

    assert dict(zip(table.columns, table.rows[0], strict=True)) == {
        "system": "icu-evo",
        "stays": 1,
        "hypotheses per stay": 2,
        "accepted": 1,
        "retired": 1,
        "rejected": 0,
        "ever countered": 2,
        "discarded": 4,  # no such number, no valid citation (twice), a third new one
        "invented citations in upkeep": 6,  # one for each episode, and 5, 999 and 13
        "judged": 0,
        "anticipatory share": None,
    }


def test_a_judge_marks_anticipatory_exceptions_and_the_run_keeps_them(ran, bench, tmp_path):
    api.realicu_label(bench, by="rules")

    def scored(reply=None, **flags):
        with serve(reply) as server:
            asking = {"base_url": server.url, "no_cache": True, **flags} if flags else {}
            result = api.score(ran.run.folder, matcher="words", **asking)
        rows = [row[-2:] for t in result.tables if "judged" in t.columns for row in t.rows]
        asked = [r.user for r in server.requests if r.reply_type == "Anticipation"]
        return {tuple(row) for row in rows}, asked, " ".join(result.notes)

    def verdict(request):
        return {"anticipatory_exception": "Fluid-shy" in request.user}

    def fails_on_one(request):
        return "no JSON" if "Slow lungs" in request.user else verdict(request)

    assert scored(fails_on_one, judge="openai/judge")[0] == {(1, 1)}  # a failure is not a no
    shares, asked, _ = scored(verdict, judge="openai/other")
    assert shares == {(2, 0.5)}
    assert sorted(asked) == ['Hypothesis: "Fluid-shy"', 'Hypothesis: "Slow lungs"']  # of 6 systems

    scored(judge="openai/third", dry_run=True)
    shares, asked, notes = scored()
    assert (shares, asked) == ({(2, 0.5)}, [])
    assert "Anticipatory exceptions are model-labelled by openai/other" in notes

    def in_a_batch(request):
        return {"anticipatory_exception": True} if "Hypothesis" in request.user else None

    with serve() as server:
        judge = {"matcher": "words", "judge": "openai/batched", "base_url": server.url}
        api.score(ran.run.folder, **judge, dry_run=True)
        through_batches(ran.run.folder / "judge", tmp_path, in_a_batch, allow_remote="batch")
        api.score(ran.run.folder, **judge)
    assert not server.requests
    assert scored()[0] == {(2, 1)}


@pytest.mark.parametrize("part", ABLATED)
def test_an_ablation_leaves_out_one_memory_and_nothing_else(ran, part):
    def sections(system):
        return set(ran.prompt(system, "patient_status", 14).split("\n\n"))

    whole, ablated = sections("icu-evo"), sections(f"icu-evo-no-{part}")
    (missing,) = whole - ablated
    assert missing.startswith(ABLATED[part])
    assert ablated < whole


def test_a_system_resumed_from_a_saved_state_shows_what_the_run_showed(ran):
    course = open_benchmark(ran.run.benchmark).course(302)
    tools = Tools(None, load_templates("icubench.realicu"), Settings(history=False), Random(0))
    system = IcuEvo(course.patient, tools)
    system.memory = rebuilt_memory(ran.run, 302, 37, "icu-evo", repeat=1)

    async def carry_on():
        for window in course.windows[38:]:
            await system.observe(window)
        return await system.show(window)

    assert ran.prompt("icu-evo", "patient_status", 20).startswith(asyncio.run(carry_on()).text)


def test_a_prompt_shows_a_bounded_part_of_a_memory_that_is_kept_whole(bench, tmp_path):
    settings = {"shown_episodes": 1, "shown_critical_events": 3, "working_windows": 2}
    ran = run_systems(bench, tmp_path / "run", "icu-evo", scripted, settings=settings)

    prompt = ran.prompt("icu-evo", "patient_status", 20)
    assert "(2 earlier not shown)\nHours 12 to 18: Story 2." in prompt
    assert re.search(r"\(3 earlier not shown\)\n.*\[14].*\n.*\[25].*\n.*\[26]", prompt)
    assert re.findall(r"Window (\S+)", prompt) == ["19:00", "19:30"]
    assert len(memory(ran, 39).episodes) == 3


def test_failed_upkeep_is_counted_and_leaves_a_gap_not_a_made_up_summary(bench, tmp_path):
    def garbled(request):
        return "no" if request.reply_type == "EpisodeReply" else None

    ran = run_systems(bench, tmp_path / "run", "icu-evo", garbled, until=6)

    assert "Hours 0 to 6: No summary was made." in ran.prompt("icu-evo", "patient_status", 6)
    assert ran.run.summary.outcomes["unparsable"] == 1


def test_trends_cover_the_stay_and_the_window(ran):
    prompt = ran.prompt("icu-evo", "patient_status", 8)

    assert "1 h periods from 0:00" in prompt
    assert "(/min): 60.5 62.5 64.5 66.5 68.5 70.5 72.5 74.5; range 60 to 75, n=16" in prompt
    assert "The current window\nHeart rate (/min): 75\n" in prompt


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 9), st.integers(1, 20)), min_size=1))
def test_each_piece_is_the_mean_of_what_was_drawn_in_it(results):
    events = [
        Event(at(drawn / 2), at((drawn + delay) / 2), Kind.LAB, "", value, concept="lactate")
        for drawn, delay, value in results
    ]
    end = max(event.available for event in events) + WINDOW
    trends = Trends.of(split_into_windows(events, ENTRY, end))

    expected = {}
    for event in events:
        expected.setdefault((event.time - ENTRY) // trends.width, []).append(event.value)
    means = {place: piece.mean for place, piece in trends.signals["lactate"].items()}
    assert means == {place: sum(values) / len(values) for place, values in expected.items()}
    assert max(means) < trends.length <= 12


def test_history_keeps_the_newest_within_its_budget_and_says_what_it_left_out():
    def earlier(hour, kind, name, **fields):
        return Event(at(hour), at(hour), kind, name, **fields)

    events = (
        *(earlier(-900 + n, Kind.DISCHARGE_SUMMARY, "", text=f"Letter {n}") for n in range(3)),
        earlier(-50, Kind.NOTE, "CT", text="long " * 500),
        earlier(-9, Kind.DEMOGRAPHIC, "Insurance", text="Medicaid"),
        earlier(-5, Kind.LAB, "Lactate", value=1.3),
        earlier(-1, Kind.LAB, "Lactate", value=3.6),
    )
    lines = history_text(Patient(ENTRY, 60, "F", events), tokens=100).splitlines()

    assert [line.split(": ")[-1] for line in lines] == [
        "(2 entries are left out for length)",
        "Letter 1; Letter 2",
        "Lactate 3.6",
    ]
