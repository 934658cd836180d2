"""Whatever a server sends back ends in the right counted outcome."""

import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from icubench.core.errors import StoppedError
from icubench.models.exchange import Reply
from icubench.models.interface import Outcome, Prompt, estimate_tokens
from icubench.models.parsing import parse_reply
from icubench.runs.folder import open_run
from support.fake_server import Response, completion, error, serve
from support.toy_work import GOOD, Verdict, answers, ask_one, in_turn, questions, run_toy

DRAFT = '{"sick": false, "reason": "draft"}'


def parsed(text):
    return parse_reply(Reply(Outcome.OK, text), Verdict)


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{GOOD}\n```",
        f"Here it is: {GOOD} I hope {{this}} helps.",
        f"<think>Perhaps {DRAFT}</think>{GOOD}",
        f'Perhaps {{"sick": fal</think>\n{GOOD}',  # the template swallowed the opening tag
        f"[THINK]{DRAFT}[/THINK]{GOOD}",
        f"The note says {DRAFT}, but my verdict is {GOOD}",
        f"I cannot provide a diagnosis, but: {GOOD}",
    ],
)
def test_the_final_answer_is_found(text):
    assert parsed(text).value == Verdict(sick=True, reason="lactate")


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (f"<think>It might be {DRAFT}", "truncated"),
        (f"{DRAFT}</think>", "unparsable"),
        (f'{{"options": [{DRAFT}, {{"sick": tr', "unparsable"),
        (f'{DRAFT} is quoted. Mine is {{"sick": true, "reas', "unparsable"),
        ('{"sick": "perhaps", "reason": ""}', "unparsable"),
        ('{"sick": true, "reason": "\\ud800"}', "unparsable"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "unparsable"),
        ("", "unparsable"),
        ("I’m sorry, but I can’t help with medical decisions.", "refused"),
    ],
    ids=lambda value: value[:30],
)
def test_a_draft_or_a_fragment_is_never_an_answer(text, outcome):
    assert (parsed(text).outcome, parsed(text).value) == (outcome, None)


@given(st.lists(st.sampled_from(['"', "\\", "{", "}", "</think>", DRAFT, "\n", "é"])).map("".join))
def test_any_reason_survives_and_no_cut_of_it_parses(reason):
    text = json.dumps({"sick": True, "reason": reason})
    assert parsed(text).value == Verdict(sick=True, reason=reason)
    assert all(parsed(text[:end]).value is None for end in range(len(text)))


def says(text, finish_reason="stop", **more):
    return partial(completion, text=text, finish_reason=finish_reason, **more)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (says(GOOD, reasoning_content=DRAFT), "ok"),
        (says([{"type": "thinking"}, {"type": "text", "text": GOOD}]), "ok"),
        (says(GOOD, "length"), "truncated"),
        (says(None, "length", reasoning="so"), "truncated"),
        (says(None, reasoning_content=f"{DRAFT} Or is it"), "truncated"),
        (says(None, refusal="No."), "refused"),
        (says(None, "content_filter"), "filtered"),
        (error(400, "The prompt triggered a policy.", code="content_filter"), "filtered"),
        (error(400, "Could not finish: max_tokens or model output limit was reached"), "truncated"),
        (error(403, "Input token count + max_tokens parameter must be less than 8"), "overflow"),
        (error(422, "`inputs` tokens + `max_new_tokens` must be <= 4097"), "overflow"),
        (error(400, "Too long.", code="context_length_exceeded"), "overflow"),
        (error(400, "This model's maximum context length is 8; max_completion_tokens"), "overflow"),
        (error(400, "max_tokens must be at least 1, got -4."), "overflow"),
        (error(500, "No room.", type="exceed_context_size_error"), "overflow"),
        (error(200, "This endpoint's maximum context length is 8", code=400), "overflow"),
        (Response(b"<html>Too large</html>", 413), "overflow"),
    ],
)
def test_outcomes_that_take_one_request(tmp_path, reply, outcome):
    with serve(in_turn(reply)) as server:
        answer = ask_one(tmp_path, server.url)
    assert (answer.outcome, answer.value is not None) == (outcome, outcome == "ok")
    assert len(server.requests) == 1
    assert "stop" not in server.requests[0].body


def test_an_unparsable_reply_is_asked_for_again_with_the_reason(tmp_path):
    with serve(in_turn('{"sick": true}', GOOD)) as server:
        answer = ask_one(tmp_path, server.url)
    assert answer.value.reason == "lactate"
    assert "reason: Field required" in server.requests[1].user
    assert answer.input_tokens == sum(len(request.text) // 4 for request in server.requests)


def test_asking_again_is_bounded(tmp_path):
    with serve(in_turn(says(None))) as server:
        assert ask_one(tmp_path, server.url).outcome == "unparsable"
    assert len({request.user for request in server.requests}) == len(server.requests) == 3


@pytest.mark.parametrize(("reported", "outcome"), [(2048, "overflow"), (9000, "ok"), (0, "ok")])
def test_a_prompt_that_the_server_cut_is_an_overflow(tmp_path, reported, outcome):
    with serve(says(GOOD, prompt_tokens=reported)) as server:
        answer = ask_one(tmp_path, server.url, prompt=Prompt("", "HR 101 bpm\n" * 2500))
    assert answer.outcome == outcome


def test_tokens_are_estimated_for_digits_as_well_as_prose():
    line = "[412] 03:15 Heart rate 101 bpm; SpO2 94 %; lactate 4.2 mmol/L\n"
    assert estimate_tokens(line) == pytest.approx(39, rel=0.1)  # SmolLM2's count of it
    assert estimate_tokens("the patient is comfortable") == 7


def test_a_complaint_that_quotes_the_prompt_keeps_the_temperature(tmp_path):
    def reply(request):
        if request.reply_type:
            return error(400, "json_schema is not supported. Input: 'Temperature 39 C'")
        return GOOD

    with serve(reply) as server:
        assert ask_one(tmp_path, server.url).outcome == "ok"
    assert server.requests[-1].body["temperature"] == 0


def fussy(request):
    body = request.body
    if "max_tokens" in body:
        return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
    if "temperature" in body:
        return error(400, "Unsupported value: 'temperature' does not support 0.0 with this model.")
    if request.system:
        return error(400, "System role not supported")
    if "response_format" in body:
        return error(400, "Invalid parameter: 'response_format' is not supported with this model.")
    return f"```json\n{GOOD}\n```"


def test_refused_parameters_are_adapted_once_and_recorded(tmp_path):
    with serve(fussy) as server:
        summary = run_toy(questions(4), tmp_path / "run", server.url, concurrency=1, max_tokens=77)
    assert summary.outcomes == {"ok": 4}
    assert len(server.requests) == 4 + 5
    assert server.requests[3].body["response_format"]["type"] == "json_schema"
    assert server.requests[4].body["response_format"] == {"type": "json_object"}
    sent = open_run(tmp_path / "run").exchange(answers(tmp_path / "run")[3]["key"]).sent
    assert sent == server.requests[-1].body
    assert sent.keys() == {"model", "messages", "max_completion_tokens", "store"}
    assert sent["max_completion_tokens"] == 77
    assert '"required": ["sick", "reason"]' in server.requests[-1].user
    assert any("no temperature was sent" in note for note in summary.as_result().notes)


def test_refused_limits_cost_only_the_limits(tmp_path):
    def reply(request):
        if "maxLength" in json.dumps(request.schema):
            return error(400, "Invalid schema for response_format: 'maxLength' is not permitted.")
        return None

    with serve(reply) as server:
        assert ask_one(tmp_path, server.url).outcome == "ok"
    assert server.requests[-1].schema["properties"]["reason"] == {"type": "string"}


def test_a_complaint_that_mentions_temperature_by_chance_changes_no_other_request(tmp_path):
    def reply(request):
        return (
            error(400, "Bad input: 'temperature 39 C, 1 g per day'")
            if "stay1" in request.user
            else None
        )

    with serve(reply) as server:
        summary = run_toy(questions(3), tmp_path / "run", server.url, concurrency=1)
    assert summary.outcomes == {"ok": 2, "rejected": 1}
    assert server.requests[-1].body["temperature"] == 0
    assert summary.rewordings == ()


def test_reasoning_settings_pass_through_and_are_never_dropped(tmp_path):
    extra = '{"top_k": 20, "temperature": null}'
    with (
        serve(in_turn(error(400, "Unknown parameter: 'reasoning_effort'."))) as server,
        pytest.raises(StoppedError, match="reasoning_effort"),
    ):
        ask_one(tmp_path, server.url, reasoning="high", extra_body=extra)
    for body in (request.body for request in server.requests):
        assert (body["reasoning_effort"], body["top_k"]) == ("high", 20)
        assert "temperature" not in body
