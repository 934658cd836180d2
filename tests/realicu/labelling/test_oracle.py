import json
import re
import sys
from types import ModuleType

import pytest

from icubench import api
from icubench.core.errors import InputError, StoppedError
from icubench.core.manifest import Access
from icubench.models.interface import estimate_tokens
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_sets import open_label_set
from icubench.records.events import Kind
from support.charted_stays import benchmark, event, infusion, measured, stay, vitals
from support.fake_server import Request, error, respond, serve

STABLE = {
    **dict.fromkeys(("hemodynamics", "respiratory", "renal_metabolic", "neurology"), "stable"),
    **{"reason": "Calm.", "status": "stable", "evidence": []},
    **{"problems": [], "recorded_actions": [], "missed_actions": [], "red_flags": []},
}


@pytest.fixture
def bench(tmp_path):
    events = [
        *vitals(0, 6),
        *infusion("Norepinephrine", {1.6: 0.1}),
        *(event(1.7, Kind.BOLUS, name, 20) for name in ("Metoprolol", "GT Flush", "Senna")),
        measured(5, "lactate", 7.7),
        event(30, Kind.DIAGNOSIS, "Mesenteric ischaemia", 1),
    ]
    return benchmark(tmp_path / "bench", [stay(events, 6, died=True, summary="Dead bowel.")])


def ask(bench, reply=lambda request: STABLE, *, windows=None, prompts=None, **options):
    with serve(reply) as server:
        chosen = dict(base_url=server.url, no_cache=True, retries=0, **options)
        result = api.realicu_label(
            bench, by="openai/fake", windows=windows, prompts=prompts, **chosen
        )
    return result, server.requests


def labels(bench, name="oracle"):
    return open_label_set(open_benchmark(bench), name)


def shared_start(requests):
    first, last = min(r.text for r in requests), max(r.text for r in requests)
    return first[: next(n for n, letter in enumerate(first) if letter != last[n])]


def id_of(name, text):
    return int(re.search(rf"\[(\d+)\] {name}", text)[1])


def own_windows(bench, *start_hours):
    (bench / "own").mkdir()
    rows = "".join(f"1_11,{hour},{hour + 0.5}\n" for hour in start_hours)
    (bench / "own/windows.csv").write_text("stay,start_hour,end_hour\n" + rows)
    return "own"


def test_the_oracle_sees_the_whole_stay_and_its_end_before_the_window(bench):
    _, requests = ask(bench)
    shared = shared_start(requests)
    assert len(requests) == 3
    for hindsight in ("died in the ICU", "Dead bowel.", "Mesenteric ischaemia", "Lactate 7.7"):
        assert hindsight in shared
    assert shared.endswith("## WINDOW UNDER REVIEW: ")
    assert labels(bench).maker.description == "model-labelled (openai/fake)"


@pytest.mark.parametrize("reader", ["oracle", "grader"])
def test_the_record_says_what_runs_and_hides_a_great_age(tmp_path, reader):
    events = [
        event(-93 * 365 * 24, Kind.SEX, "Sex", text="F"),
        event(0, Kind.PRESCRIPTION, "NORepinephrine", order_id=5),
        event(3.7, Kind.PRESCRIPTION_END, "NORepinephrine", order_id=5),
        *infusion("Norepinephrine", {-1: 0.1, 2.2: 0.3, 3.8: 0.5}),
        *infusion("Propofol", {0: 20, 2: 0}, link=2),
    ]
    bench = benchmark(tmp_path / "bench", [stay([*events, *vitals(0, 4)], 4)])
    if reader == "oracle":
        _, requests = ask(bench)
    else:
        api.run(bench, out=tmp_path / "run", system="rules")
        with serve(lambda request: {"critical_actions": []}) as server:
            api.score(tmp_path / "run", grade="openai/fake", base_url=server.url, no_cache=True)
        requests = server.requests

    text = next(request.user for request in requests if "REVIEW: 3:30 to 4:00" in request.user)
    assert "4:00\nInfusions running at its start: Norepinephrine 0.3 mcg/kg/min\n" in text
    assert "days before" not in text
    assert "Order ended" not in text


def test_the_outline_of_a_long_stay_follows_the_glucose(tmp_path):
    events = [*vitals(0, 200), measured(150, "glucose_bedside", 38)]
    bench = benchmark(tmp_path / "bench", [stay(events, 200)])
    _, (request,) = ask(bench, windows=own_windows(bench, 1), context_tokens=12_000)
    assert "Glucose 38 mg/dL" in request.user.partition("## Outline")[2]


def test_the_oracles_replies_are_not_scored_as_a_run(bench):
    ask(bench)
    with pytest.raises(InputError, match=r"the Oracle's replies.*--labels oracle,"):
        api.score(bench / "oracle.replies", matcher="words")


def test_recommended_actions_are_critical_and_well_graded_or_missed_and_ids_are_checked(bench):
    def reply(request):
        def graded(event_id, name, critical, grade):
            return {"event_id": event_id, "name": name, "critical": critical, "grade": grade}

        ids = {n: id_of(n, request.user) for n in ("Norepinephrine", "Metoprolol", "GT", "Lactate")}
        recorded = [
            graded(ids["Norepinephrine"], "Start norepinephrine", True, "best_practice"),
            graded(ids["Metoprolol"], "Give metoprolol", True, "potentially_harmful"),
            graded(ids["GT"], "Flush the tube", False, "acceptable"),
            graded(ids["Lactate"], "Not an action of this window", True, "acceptable"),
        ]
        finding = {"reason": "Why.", "evidence": [f"[{ids['Lactate']}]", 999]}
        return STABLE | {
            "respiratory": "improving",
            "recorded_actions": [action | {"reason": ""} for action in recorded],
            "problems": [finding | {"name": "Bowel ischaemia"}],
            "missed_actions": [finding | {"name": "Call a surgeon"}],
            "red_flags": [finding | {"name": "Start feeding"}],
        }

    result, requests = ask(bench, reply, windows=own_windows(bench, 1.5))
    (label,) = labels(bench).windows.values()
    assert [(action.name, action.recommended) for action in label.actions] == [
        ("Start norepinephrine", True),
        ("Give metoprolol", False),
        ("Call a surgeon", True),
    ]
    lactate = id_of("Lactate", requests[0].user)
    assert label.problems[0].evidence == label.red_flags[0].evidence == (lactate,)
    assert dict(label.domains)["respiratory"] == "improving"
    assert (result.data["invented_citations"], result.data["ungraded_actions"]) == (4, 1)


def test_a_failed_window_is_counted_and_left_unlabelled(bench):
    result, _ = ask(bench, lambda r: "No idea." if "REVIEW: 3:30" in r.user else STABLE)
    assert [span.end_hour for span in labels(bench).windows] == [2, 6]
    assert result.data["unlabelled"] == {"unparsable": 1}
    with pytest.raises(InputError, match="delete"):
        ask(bench, retry_failed=True)


def test_no_label_set_is_written_when_every_window_fails(bench):
    with pytest.raises(InputError, match="labelled none of 3 windows"):
        ask(bench, lambda request: "No idea.")
    assert not (bench / "oracle").exists()
    assert ask(bench, retry_failed=True)[0].data["windows"] == 3


def test_it_resumes_without_paying_twice(bench):
    quota = error(429, "You exceeded your current quota", code="insufficient_quota")
    with pytest.raises(StoppedError):
        ask(bench, lambda request: STABLE if "REVIEW: 1:30" in request.user else quota)
    assert not (bench / "oracle").exists()
    assert len(ask(bench)[1]) == 2
    assert len(labels(bench).windows) == 3
    assert ask(bench)[1] == []


def test_a_dry_run_counts_and_sends_nothing(bench):
    result, requests = ask(bench, dry_run=True)
    assert (result.data["calls"], requests) == (3, [])
    assert not (bench / "oracle").exists()


def test_batch_files_make_the_label_set_that_the_command_would(bench, tmp_path):
    def answered(line):
        request = json.loads(line)
        body = respond(Request("", {}, request["body"]), STABLE).body
        return json.dumps({**request, "response": {"status_code": 200, "body": body}}) + "\n"

    choice = {"windows": own_windows(bench, 0.5, 1.5, 5), "context_tokens": 20_000}
    ask(bench, dry_run=True, **choice)
    sent = []
    while len(sent) < 3 and not (bench / "oracle").exists():
        requests, replies = tmp_path / f"requests-{len(sent)}.jsonl", tmp_path / "replies.jsonl"
        sent.append(api.batch_export(bench / "oracle.replies", requests).data["requests"])
        replies.write_text("".join(map(answered, requests.read_text().splitlines())))
        imported = api.batch_import(bench / "oracle.replies", replies)

    assert (sum(sent), imported.data["status_counts"]) == (3, {"stable": 3})
    assert [span.start_hour for span in labels(bench).windows] == [0.5, 1.5, 5]
    assert ask(bench, **choice)[1] == []


def test_a_users_template_replaces_the_oracles(bench, tmp_path):
    (tmp_path / "system.j2").write_text("Judge in French.")
    _, requests = ask(bench, prompts=tmp_path)

    assert {request.system for request in requests} == {"Judge in French."}
    with pytest.raises(InputError, match="made differently"):
        ask(bench)


def test_rules_refuse_the_options_of_a_model(bench):
    with pytest.raises(InputError, match="Leave out --budget"):
        api.realicu_label(bench, by="rules", budget=5)


def test_a_taken_name_is_refused_before_any_call(bench):
    api.realicu_label(bench, by="rules", name="oracle")
    with serve() as server, pytest.raises(InputError, match="made differently"):
        api.realicu_label(bench, by="openai/fake", base_url=server.url)
    assert server.requests == []


def test_restricted_data_needs_leave_to_go_to_another_host(tmp_path, monkeypatch):
    bench = benchmark(tmp_path / "bench", [stay(vitals(0, 4), 4)], Access.RESTRICTED)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it tried to connect"))
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("it looked a host up"))
    with pytest.raises(InputError, match="--allow-remote"):
        api.realicu_label(bench, by="openai/fake", base_url="https://models.invalid/v1")


@pytest.fixture(scope="module")
def long_stay():
    spikes = [measured(3, "lactate", 9.1), measured(1795, "lactate", 6.3)]
    summary = "\n".join(f"Line {n} of a long summary." for n in range(500))
    return stay([*vitals(0, 1800), *spikes], 1800, summary=summary)


def test_an_1800_hour_stay_fits_and_the_prompt_says_how(tmp_path, long_stay):
    bench = benchmark(tmp_path / "bench", [long_stay])
    windows = own_windows(bench, 0, 900, 1799.5)
    result, requests = ask(bench, windows=windows, context_tokens=12_000, max_tokens=1000)
    sizes = [estimate_tokens(request.text) for request in requests]
    assert len(sizes) == 3
    assert all(10_000 < size <= 11_000 for size in sizes)

    shared = shared_start(requests)
    for stated in ("Outline of the whole stay", "Lactate 9.1", "Lactate 6.3", "lines are left out"):
        assert stated in shared
    (middle,) = (request.user for request in requests if "REVIEW: 900:00" in request.user)
    assert all(f"\n{hour}:15 Bedside: [" in middle for hour in range(890, 910))
    assert (result.data["outlined"], result.data["shortened"]) == (3, {"Discharge summary": 3})


def test_a_prompt_that_the_server_finds_too_long_is_fitted_again(tmp_path, long_stay):
    bench = benchmark(tmp_path / "bench", [long_stay])
    too_long = error(400, "maximum context length", code="context_length_exceeded")
    result, requests = ask(
        bench,
        lambda request: too_long if len(request.text) > 30_000 else STABLE,
        windows=own_windows(bench, 10, 900, 1700),
        context_tokens=40_000,
    )
    assert (result.data["windows"], result.data["refitted"]) == (3, 3)
    assert len(requests) == 2 + 3  # only the first window has to find the size


def test_a_context_with_no_room_for_the_record_is_refused(bench):
    with pytest.raises(InputError, match="Lower --max-tokens"):
        ask(bench, context_tokens=4096)


def test_the_real_model_labels_a_real_window(demo_store, llm_url, tmp_path):
    bench = tmp_path / "bench"
    api.realicu_build(demo_store, out=bench, stays="38275267")
    (bench / "own").mkdir()
    (bench / "own/windows.csv").write_text("stay,start_hour,end_hour\n38275267,1.5,2\n")
    options = {"base_url": llm_url, "context_tokens": 4400, "max_tokens": 2400}
    result = api.realicu_label(bench, by="openai/small", windows="own", **options)
    assert result.data["outcomes"] == {"ok": 1}
    (label,) = labels(bench).windows.values()
    assert len(label.domains) == 4


def test_an_edited_function_is_not_told_that_its_labels_are_made(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))

    def label(reason):
        notebook.REPLY = STABLE | {"reason": reason}
        exec("def answer(messages): return REPLY", vars(notebook))
        api.realicu_label(bench, by="python/notebook:answer", allow_remote="python")

    label("Calm.")
    label("Calm.")
    with pytest.raises(InputError, match=r"change to notebook.REPLY\['reason'\]"):
        label("Edited.")
