"""No action of the current window reaches its recommendation prompt, by any route."""

import re

import pytest

from icubench.realicu.dataset.folder import open_benchmark
from support.raw_tables import RawTables, at
from support.systems import MODEL_SYSTEMS, build, run_systems

# What the team does from 3:30 to 4:00, each by a word that appears nowhere else.
TRACES = [
    "Vasopressin",  # started
    "7.77",  # a new rate
    "666",  # the amount of an infusion that ends
    "Phenylephrine",  # a bolus
    "Intubation",
    "Meropenem",  # ordered
    "Furosemide",  # a dose given
    "Troponin",  # drawn and resulted within the window
    "SPUTUM",  # a culture sent
    "PEEP",  # charting that follows from the intubation
    "ETT",
    "Endotracheal",
    "Albuterol",  # a drug charted at the bedside
    "Neuro Stepdown",  # a transfer
]
SETTINGS = {"assessment_every": 4, "insight_every": 4, "rag_windows": 2}


def patient(raw, *, treated):
    raw.stay(hours=6)
    for step in range(12):
        raw.chart(220045, step / 2, 80 + step)
    raw.chart(220052, 3.95, 58)  # after all that the team did
    raw.lab(50971, 3, 6.5, stored=3.6)  # drawn in the window before
    end = 3.7 if treated else 9
    raw.infusion(221662, 1, end, rate=2, amount=666)
    raw.infusion(221906, 1, end, rate=1, linkorderid=50, statusdescription="ChangeDose/Rate")
    if not treated:
        return raw
    raw.infusion(221906, end, 9, rate=7.77, linkorderid=50).infusion(222315, 3.5, 9, rate=2)
    raw.bolus(221749, 3.6, 1).procedure(224385, 3.6, 3.62).lab(51003, 3.5, 0.4, stored=3.9)
    raw.chart(220339, 3.7, 8).chart(223900, 3.7, "No Response-ETT")
    raw.chart(226732, 3.7, "Endotracheal tube")
    raw.item(224165, "MDI #1 Drug", "Respiratory").chart(224165, 3.7, "Albuterol")
    raw.add("prescriptions", drug="Meropenem", drug_type="MAIN", starttime=at(3.8), stoptime=at(9))
    raw.add(
        "emar", medication="Furosemide", event_txt="Administered", charttime=at(3.8), emar_seq=1
    )
    raw.add("transfers", eventtype="transfer", careunit="Neuro Stepdown", intime=at(3.9))
    culture = {"micro_specimen_id": 1, "spec_type_desc": "SPUTUM", "test_name": "Culture"}
    return raw.add("microbiologyevents", charttime=at(3.6), chartdate=at(-8), **culture)


def repeat_everything(request):
    """A memory agent at its leakiest: every text it writes is its whole prompt."""
    if request.reply_type in ("AssessmentReply", "RecommendationReply"):
        return None
    return {key: request.user if isinstance(v, str) else v for key, v in request.answer().items()}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    ran = {}
    for treated in (True, False):
        folder = tmp_path_factory.mktemp("masking")
        bench = build(patient(RawTables(), treated=treated), folder)
        ran[treated] = run_systems(
            bench, folder / "run", MODEL_SYSTEMS, repeat_everything, settings=SETTINGS
        )
    return ran


@pytest.mark.parametrize("system", MODEL_SYSTEMS)
def test_the_prompt_is_the_same_whatever_the_team_did(runs, system):
    treated, untreated = (runs[key].prompt(system, "recommendation", 4) for key in (True, False))

    assert [trace for trace in TRACES if trace in treated] == []
    assert treated == untreated, "not even a gap in the ids may tell"
    assert "6.5" in treated, "a result of an earlier draw is no action"


@pytest.mark.parametrize(
    ("system", "task", "hour"),
    [
        ("local", "patient_status", 4),
        ("bedside", "patient_status", 4),
        ("full", "recommendation", 6),
        ("icu-evo-no-working", "patient_status", 4),  # through the episode's summary alone
    ],
)
def test_the_actions_show_wherever_they_are_not_the_answer(runs, system, task, hour):
    prompt = runs[True].prompt(system, task, hour)
    assert [trace for trace in TRACES if trace not in prompt] == []


def test_a_citation_of_the_masked_window_is_saved_with_the_benchmarks_id(runs, tmp_path):
    def cite_the_pressure(request):
        if request.reply_type != "RecommendationReply":
            return None
        cited = [int(n) for n in re.findall(r"\[(\d+)] Mean BP", request.user)]
        action = {"name": "Give fluids", "reason": "", "evidence": cited + [n + 1 for n in cited]}
        return {"actions": [action], "red_flags": []}

    bench = runs[True].run.benchmark
    ran = run_systems(bench, tmp_path / "run", "local", cite_the_pressure)

    (pressure,) = (e for e in open_benchmark(bench).course(301).windows[7].events if e.value == 58)
    advice = ran.prediction("local", "recommendation", 4)
    assert f"[{pressure.id}]" not in ran.prompt("local", "recommendation", 4)
    assert (advice.answer.actions[0].evidence, advice.invented_citations) == ((pressure.id,), 1)


def test_release_masking_has_the_gaps_of_the_authors_code(runs, tmp_path):
    settings = {"masking": "release"}
    ran = run_systems(runs[True].run.benchmark, tmp_path / "run", "local", settings=settings)

    prompt = ran.prompt("local", "recommendation", 4)
    shown = {trace for trace in TRACES if trace in prompt}
    assert shown == {"666", "Troponin", "PEEP", "ETT", "Endotracheal", "Albuterol"}
