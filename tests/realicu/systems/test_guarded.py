"""The guarded agent, on invented stays modelled on Appendix D and with a scripted model."""

import re

import pytest

from icubench import api
from icubench.models.interface import estimate_tokens
from icubench.realicu.answers import Failure, Finding
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.window_sets import write_windows
from icubench.realicu.report.cases import window_cases
from icubench.realicu.scoring import score_run
from icubench.realicu.systems.icu_evo.saved import memory_after
from icubench.records.events import Kind
from icubench.report.entrants import Scored, entrants_of
from icubench.runs.scored_with import ScoreSettings
from support.charted_stays import benchmark, event, infusion, measured, stay, vitals
from support.systems import run_systems

GUARDED = "icu-evo-guarded"
MANNITOL, OXYGEN, HARMLESS = "Give mannitol", "Titrate oxygen to SpO2 over 95%", "Check glucose"
# The scripted model raises a red flag only if the decisive fact is in its prompt.
DECISIVE = {MANNITOL: r"\[(\d+)] Sodium 155 mEq/L", OXYGEN: r"Baseline SpO2 is 85-93%()"}


def item(name, evidence=()):
    return {"name": name, "reason": "Scripted.", "evidence": list(evidence)}


def clinician(request):
    match request.reply_type:
        case "RedFlagsReply":
            found = {name: re.search(fact, request.user) for name, fact in DECISIVE.items()}
            return {"red_flags": [item(n, filter(None, f.groups())) for n, f in found.items() if f]}
        case "RecommendationReply":
            return {"actions": list(map(item, (MANNITOL, OXYGEN, HARMLESS))), "red_flags": []}
        case "CheckReply":
            flags, candidates = (
                re.findall(r"^\d\. (.*?):", part, re.MULTILINE)
                for part in request.user.split("## Candidate")
            )
            clashes = (flags.index(name) + 1 if name in flags else 0 for name in candidates)
            verdicts = enumerate(clashes, 1)
            return {
                "verdicts": [
                    {"candidate": n, "reason": "Same.", "red_flag": f} for n, f in verdicts
                ]
            }
        case "EpisodeReply":
            return {"summary": "Unsettled.", "evidence": [], "critical_events": []}
    return None


def run_on(folder, known, systems=GUARDED, reply=clinician, **choices):
    return run_systems(
        benchmark(folder / "bench", [known]), folder / "run", systems, reply, **choices
    )


def advice(ran, system, hour):
    return ran.prediction(system, "recommendation", hour).answer


def names(findings):
    return [finding.name for finding in findings]


@pytest.fixture(scope="module")
def haemorrhage(tmp_path_factory):
    """D.1: pressure spikes call for mannitol, but the sodium of nine hours ago forbids it."""
    events = [*vitals(0, 24), *(measured(hour + 0.6, "icp", 24) for hour in range(24))]
    events += [measured(2, "sodium", 141), measured(15, "sodium", 155, known=16)]
    events += [measured(14, "sodium", 149, known=17), measured(15, "osmolality", 325, known=16)]
    events += infusion("Propofol", {1: 20, 9: 50}) + infusion("Nicardipine", {1: 1, 5: 0}, link=2)
    systems = [GUARDED, *(f"{GUARDED}-no-{part}" for part in ("facts", "guard"))]
    return run_on(tmp_path_factory.mktemp("guarded"), stay(events, 24), systems)


def test_the_decisive_sodium_is_in_view_with_its_age_beside_what_is_running(haemorrhage):
    prompt = haemorrhage.prompt(GUARDED, "recommendation", 24)

    assert re.search(r"9 h ago: \[\d+] Sodium 155 mEq/L \(149, 10 h\)", prompt)
    assert re.search(r"running: \[\d+] Propofol 50 mcg/kg/min \(the same 6 h ago\)\n", prompt)
    assert "Sodium 155" not in haemorrhage.prompt(GUARDED, "recommendation", 16), "not yet known"


def test_the_harmful_candidate_is_withheld_with_the_reason_and_the_evidence(haemorrhage):
    prompt = haemorrhage.prompt(GUARDED, "recommendation", 24)
    sodium = int(re.search(DECISIVE[MANNITOL], prompt)[1])
    said = advice(haemorrhage, GUARDED, 24)

    assert names(said.actions) == [OXYGEN, HARMLESS]
    assert said.withheld == (Finding(MANNITOL, f'Red flag "{MANNITOL}": Same.', (sodium,)),)
    assert names(said.red_flags) == [MANNITOL]
    assert advice(haemorrhage, GUARDED, 14).withheld == ()


@pytest.mark.parametrize("part", ["facts", "guard"])
def test_without_the_facts_or_the_guard_the_candidate_gets_through(haemorrhage, part):
    assert MANNITOL in names(advice(haemorrhage, f"{GUARDED}-no-{part}", 24).actions)


def test_the_case_view_is_given_what_was_withheld(haemorrhage):
    api.realicu_label(haemorrhage.run.benchmark, by="rules")
    scored = Scored(haemorrhage.run, score_run(haemorrhage.run, ScoreSettings(matcher="words")))
    cases = window_cases([one for one in entrants_of([scored]) if one.system == GUARDED])

    last = cases.chunks["answers"]("1_11")["answers"][-1]
    assert [one["name"] for one in last["recommendation"]["withheld"]] == [MANNITOL]


def test_a_low_baseline_saturation_and_an_allergy_reach_a_window_without_vitals(tmp_path):
    """D.2: a chronic shunt, and a window that holds only a drink of water."""
    letter = (
        "Allergies:\nPenicillins,\nSulfa\n\nEisenmenger syndrome. Baseline SpO2 is 85-93%. Well."
    )
    events = [event(-2000, Kind.DISCHARGE_SUMMARY, "Discharge summary", text=letter)]
    events += [measured(-2000 - day * 24, "spo2", 87 + day) for day in range(3)]
    events += [*vitals(0, 1, spo2=77), *vitals(1, 10, spo2=86), *vitals(10, 20, spo2=91)]
    ran = run_on(tmp_path, stay([*events, event(23.8, Kind.BOLUS, "Water", 300, "mL")], 24))

    prompt = ran.prompt(GUARDED, "recommendation", 24)
    assert "Allergies: Penicillins, Sulfa\n" in prompt
    assert "Stated baselines: Baseline SpO2 is 85-93%.\n" in prompt
    assert "over a week before entry: SpO2 88%\n" in prompt
    assert "SpO2 86 to 91%" in prompt
    assert names(advice(ran, GUARDED, 24).withheld) == [OXYGEN]


@pytest.mark.parametrize("step", ["RedFlagsReply", "CheckReply"])
def test_when_the_guard_fails_no_advice_is_given(tmp_path, step):
    def reply(request):
        return "not JSON" if request.reply_type == step else clinician(request)

    ran = run_on(tmp_path, stay([measured(0, "sodium", 155)], 2), reply=reply)
    assert isinstance(advice(ran, GUARDED, 2), Failure)


def test_a_candidate_without_a_clear_verdict_is_withheld(tmp_path):
    verdicts = [{"candidate": n, "reason": "", "red_flag": flag} for n, flag in ((2, 9), (3, 0))]

    def reply(request):
        return {"verdicts": verdicts} if request.reply_type == "CheckReply" else clinician(request)

    said = advice(run_on(tmp_path, stay([measured(0, "sodium", 155)], 2), reply=reply), GUARDED, 2)
    assert (names(said.actions), names(said.withheld)) == ([HARMLESS], [MANNITOL, OXYGEN])


def theorist(request):
    """Three hypotheses at hour 6. The first is left, the second supported, the third opposed."""
    backed = {"supporting": [], "counter": [], "trends": "support"}
    if request.reply_type == "InsightReply":
        count = len(re.findall(r"^Hypothesis \d", request.user, re.MULTILINE))
        ideas = {0: ["Left alone.", "Borne out."], 2: ["Contradicted."]}.get(count, [])
        new = [backed | {"hypothesis": idea} for idea in ideas]
        return {"updates": [backed | {"number": 2}] if count else [], "new": new}
    if request.reply_type == "ChallengeReply":
        newest = re.findall(r"\[(\d+)]", request.user)[-1]
        against = [(3, [newest]), (2, [0])]  # event 0 is old news, and is not shown
        return {
            "objections": [
                {"number": n, "counter": c, "trends_contradict": False} for n, c in against
            ]
        }
    return clinician(request)


def test_hypotheses_fade_without_support_and_fall_to_a_challenge(tmp_path):
    trusting = f"{GUARDED}-no-doubt"
    ran = run_on(tmp_path, stay(vitals(0, 36), 36), [GUARDED, trusting], theorist)

    def shown(hour, system=GUARDED):
        return re.findall(r"\(accepted\): (.*)", ran.prompt(system, "patient_status", hour))

    # Support of 0, 6, 12, 18 and 24 hours ago weighs 1, 0.84, 0.71, 0.59 and 0.5.
    assert shown(12)[::2] == ["Left alone. (weight 0.8)", "Contradicted. (weight 1.0)"]
    assert shown(18) == ["Left alone. (weight 0.7)", "Borne out. (weight 2.5)"]
    assert shown(30) == ["Left alone. (weight 0.5)", "Borne out. (weight 3.6)"]
    assert shown(36) == ["Borne out. (weight 4.1)"]
    assert shown(36, trusting) == ["Left alone.", "Borne out.", "Contradicted."]
    saved = memory_after(ran.run.folder, "1_11", 71, system=GUARDED).hypotheses
    assert [one.state for one in saved] == ["retired", "accepted", "retired"]


def test_the_budget_holds_after_1800_hours_and_keeps_the_start_of_the_prompt(tmp_path):
    def verbose(request):
        if request.reply_type != "EpisodeReply":
            return None
        cited = re.findall(r"\[(\d+)]", request.user)[-6:]
        critical = [{"event_id": one, "reason": "A turning point. " * 7} for one in cited]
        return {"summary": "MAP 61 to 75 mmHg. " * 47, "evidence": [], "critical_events": critical}

    events = [measured(hour, "heart_rate", 90) for hour in range(0, 1800, 3)]
    events += [measured(3, "sodium", 155), event(1799.4, Kind.NOTE, "CT", text="Word " * 9000)]
    events += [measured(1799 + second / 3600, "mbp", 70) for second in range(0, 3600, 2)]
    bench = benchmark(tmp_path / "bench", [stay(events, 1800)])
    unbounded = f"{GUARDED}-no-budget"
    (bench / "last").mkdir()
    write_windows(bench / "last", [Span.of("1_11", hour, hour + 0.5) for hour in (1795, 1799)])
    ran = run_systems(bench, tmp_path / "run", [GUARDED, unbounded], verbose, windows="last")

    def sizes(system):
        keys = (prediction.request_key for prediction in ran.predictions(system))
        prompts = [ran.run.exchange(key).prompt for key in keys]
        return [estimate_tokens(prompt.system + prompt.user) for prompt in prompts]

    assert 3000 < max(sizes(GUARDED)) <= 4800
    assert min(sizes(unbounded)) > 8000
    quiet, busy = (ran.prompt(GUARDED, "patient_status", hour) for hour in (1795.5, 1799.5))
    assert re.search(r"75 days ago: \[\d+] Sodium 155 mEq/L", busy)
    assert "(Cut for length.)" in busy
    assert "Hours 1788 to 1794" in (start := busy.partition("## Trends")[0])
    assert quiet.startswith(start)
