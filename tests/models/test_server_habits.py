"""How real servers answer, as public bug reports show it. The server here is a script."""

import json
import socket
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel

from icubench.core.errors import InputError
from icubench.models.exchange import Reply
from icubench.models.faults import Kind, classify
from icubench.models.interface import Outcome, Prompt, short_list, short_text
from icubench.models.parsing import parse_reply
from icubench.runs.folder import open_run
from icubench.supmimic.systems import Verification
from support.fake_server import Response, completion, error, serve
from support.toy_work import GOOD, answers, ask_one, in_turn, questions, run_toy


def says(text, **more):
    return lambda request: completion(request, text, **more)


def parsed(said, reply_type):
    return parse_reply(Reply(Outcome.OK, json.dumps(said)), reply_type)


@pytest.mark.parametrize(
    ("message", "outcome"),
    [
        ({"reasoning_content": GOOD}, "ok"),
        ({"reasoning": f"Lactate is high.\n```json\n{GOOD}\n```\n"}, "ok"),
        ({"thinking": GOOD}, "ok"),
        ({"thought_signature": "c2ln", "reasoning": {"content": GOOD}}, "ok"),
        ({"provider_specific_fields": {"reasoning_content": GOOD}}, "ok"),
        ({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": GOOD}]}]}, "ok"),
        ({"finish_reason": "context_length_exceeded"}, "overflow"),
        ({"reasoning_details": [{"type": "reasoning.text", "text": GOOD}]}, "ok"),
        ({"reasoning_content": f"Perhaps {GOOD}, but wait"}, "truncated"),
        ({"reasoning_content": GOOD, "finish_reason": "length"}, "truncated"),
    ],
)
def test_an_answer_filed_as_reasoning(tmp_path, message, outcome):
    with serve(says(None, **message)) as server:
        assert ask_one(tmp_path, server.url).outcome == outcome


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        ("<|channel>thought\n", "<channel|>"),
        ("<seed:think>", "</seed:think>"),
        ("◁think▷", "◁/think▷"),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<thought>", "</thought>"),
        ("[THINK]", "[/THINK]"),
        ("<|think|>", "<|end|><|begin|>assistant<|content|>"),
        ("<|inner_prefix|>", "<|inner_suffix|>"),
        ("<|channel|>analysis<|message|>", "<|channel|>final <|constrain|>JSON<|message|>"),
        ("Sure. <reasoning>", "</reasoning>"),
        ("<|start|>assistant<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    ],
)
def test_a_draft_inside_any_familys_reasoning_is_no_answer(opens, closes):
    class Sick(BaseModel):
        sick: bool

    def read(text):
        return parse_reply(Reply(Outcome.OK, text), Sick)

    draft = f'{opens} A draft: {{"sick": false}}'
    assert read(draft).outcome == "truncated"
    assert read(f'{draft}{closes}{{"sick": true}}').value.sick
    assert read(f'{draft}{closes}{{"sick": true}}{draft}').outcome == "truncated"
    assert read(f'```json\n{{"sick": true, "why": {json.dumps(opens)}}}\n```').value.sick
    assert read(f'```json\n{{"sick": true, "why": [{json.dumps(closes)}]}}\n```').value.sick
    assert read('[Reasoning]\nLactate is high.\n[Answer]\n{"sick": true}').value.sick


@pytest.mark.parametrize(
    ("endings", "outcome"),
    [
        (["eos", "eos_token", "end_turn", "COMPLETE", "stop_sequence", None], "ok"),
        (["MAX_TOKENS", "max_output_tokens", "token_limit", "repetition"], "truncated"),
        (["sensitive", "SAFETY", "guardrail_intervened", "content_filtered"], "filtered"),
        (["ERROR_TOXIC", "data_inspection_failed", "blacklist"], "filtered"),
        (["refusal"], "refused"),
    ],
)
def test_finish_reasons_are_sorted_by_meaning(tmp_path, endings, outcome):
    with serve(in_turn(*(says(GOOD, finish_reason=ending) for ending in endings))) as server:
        summary = run_toy(questions(len(endings)), tmp_path / "run", server.url)
    assert summary.outcomes == {outcome: len(endings)}


@pytest.mark.parametrize("ending", ["insufficient_system_resource", "network_error", "preempted"])
def test_a_reply_that_the_server_gave_up_on_is_asked_again(tmp_path, ending):
    draft = '{"sick": false, "reason": "draft"}'
    with serve(in_turn(says(draft, finish_reason=ending), GOOD)) as server:
        assert ask_one(tmp_path, server.url).value.reason == "lactate"


@pytest.mark.parametrize(
    "message",
    [
        "You passed 9000 input tokens. However, the model's context length is only 8192 tokens",
        "This model's maximum context length is 4096 tokens.",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "Trying to keep the first 9000 tokens when context the overflows.",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "Input validation error: `inputs` must have less than 4096 tokens. Given: 9000",
        "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
        "Please reduce the length of the messages or completion.",
        "too many tokens: total number of tokens in the prompt cannot exceed 4081",
        "input is too large to process. increase the physical batch size",
        "Range of input length should be [1, 30720]",
        "Your request exceeded model token limit: 8192",
        "Requested tokens (9000) exceed context window of 2048",
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
        "n_keep: 9000 >= n_ctx: 4096, the prompt does not fit",
        "Token count 9000 exceeds the maximum of 8192",
        "This model supports at most 8,192 tokens, and you sent 9,000.",
        "Your 9000 tokens cannot be served with a context window set to 8192.",
        "The prompt, with its schema, exceeds the context window",
        "Input exceeds the limit of 4096",
        "The model ran out of context",
    ],
)
@pytest.mark.parametrize("status", [400, 422, 500, 200])
def test_an_overflow_in_any_words(message, status):
    assert classify(status, {}, json.dumps({"error": {"message": message}})).kind is Kind.OVERFLOW


@pytest.mark.parametrize(
    "message",
    [
        "context deadline exceeded",
        "max_tokens is too large: 9000. This model supports at most 4096 completion tokens.",
        "Request rate limit exceeded",
        "The request's schema is too large",
        "context canceled",
        "Request failed after max retries exceeded",
        "The request took too long",
        "This request would exceed your spending cap",
        "The request queue has exceeded its size",
        "messages must not hold more than 1 system message",
        "Invalid input, top_p is greater than 1",
        "Failed to load the model with a context size of 32768",
        "Unknown parameter: 'top_k'.",
    ],
)
def test_like_words_that_are_no_overflow(message):
    assert classify(400, {}, json.dumps({"error": {"message": message}})).kind is not Kind.OVERFLOW


@pytest.mark.parametrize(
    ("said", "outcome"), [("Bad request", "rejected"), ("The prompt is too long", "overflow")]
)
@pytest.mark.parametrize("form", ["{said}: {prompt}", "In {prompt!r}: {said}"])
def test_an_echoed_prompt_is_not_read_as_the_cause(tmp_path, said, outcome, form):
    notes = "Fluid input exceeds 4000 ml at 37 °C.\nWeaning timed out in that context window.\n"

    def reply(request):
        echo = form.format(said=said, prompt=request.user)
        return error(400, echo) if "Fluid" in request.user else GOOD

    with serve(reply) as server:
        assert ask_one(tmp_path, server.url, prompt=Prompt("", notes * 200)).outcome == outcome


@pytest.mark.parametrize("first", ["Upstream is busy", None])
def test_an_error_sent_as_200_may_pass(tmp_path, first):
    replies = [error(200, first), GOOD] if first else [GOOD, error(200, "Oops"), GOOD]
    with serve(in_turn(*replies)) as server:
        summary = run_toy(questions(2), tmp_path / "run", server.url, concurrency=1)
    assert summary.outcomes == {"ok": 2}


@pytest.mark.parametrize(
    ("body", "quote"),
    [
        ({"error": "Nothing lives at /chat/completions"}, "Nothing lives"),
        ({"status": "error", "reason": "bad route"}, "bad route"),
        ({"error": "Unexpected endpoint or method. Returning 200 anyway"}, "Returning 200 anyway"),
        ({"detail": "Not Found"}, "Not Found"),
        ({"code": 404, "msg": "nothing here"}, "nothing here"),
        (b"<!DOCTYPE html><title>Chat with models</title>", "Chat with models"),
    ],
)
def test_a_wrong_path_that_is_answered_with_200_stops_at_once(tmp_path, body, quote):
    with serve(in_turn(Response(body))) as server, pytest.raises(InputError, match=quote):
        ask_one(tmp_path, server.origin)
    assert len(server.requests) == 1


def test_closed_answers_are_read_however_they_are_dressed():
    class Row(BaseModel):
        grade: Literal["best_practice", "harmful"] | None

    class Closed(BaseModel):
        status: Literal["stable", "insufficient_data"]
        is_sick: bool
        rows: list[Row]

    said = {"status": "Insufficient data.", "is_sick": "**Yes.**"}
    rows = [{"grade": "**Best-Practice**"}, {"grade": None}]
    assert parsed({**said, "rows": rows}, Closed).value == Closed(
        status="insufficient_data", is_sick=True, rows=[Row(grade="best_practice"), Row(grade=None)]
    )
    assert parsed({**said, "status": "not stable", "rows": []}, Closed).outcome == "unparsable"


@pytest.mark.parametrize(
    ("verdict", "given", "probability"),
    [("yes", 95, 0.95), ("no", 1, 0.01), ("**No**", "1", 0.01), ("no", 1.5, 0.015), ("yes", 1, 1)],
)
def test_one_beside_a_no_is_a_percentage(verdict, given, probability):
    said = {"rationale": "", "verdict": verdict, "probability": given}
    assert parsed(said, Verification).value.probability == pytest.approx(probability)


def test_a_key_with_two_values_is_asked_again(tmp_path):
    twice = '{"sick": true, "reason": "a", "sick": false}'
    alike = '{"sick": true, "reason": "b", "sick": true}'
    with serve(in_turn(twice, alike)) as server:
        assert ask_one(tmp_path, server.url).value.reason == "b"
    assert '"sick" twice' in server.requests[1].user


def test_token_counts_that_are_no_counts_are_estimated(tmp_path):
    def reply(request):
        usage = {"prompt_tokens": -1, "completion_tokens": "many", "total_tokens": -2}
        return Response(completion(request, GOOD).body | {"usage": usage})

    with serve(reply) as server:
        summary = run_toy(questions(1), tmp_path / "run", server.url, price="1,1")
    assert min(*summary.tokens.values(), summary.cost) > 0


@pytest.mark.parametrize(
    "beside", [{"usage": "n/a"}, {"usage": {"prompt_tokens_details": [1]}}, {"model": 7}]
)
def test_an_answer_is_not_lost_to_what_comes_beside_it(tmp_path, beside):
    with serve(lambda request: Response(completion(request, GOOD).body | beside)) as server:
        assert (ask_one(tmp_path, server.url).outcome, len(server.requests)) == ("ok", 1)


def test_an_error_inside_a_choice_is_read(tmp_path):
    choice = {"finish_reason": "error", "error": {"message": "The prompt is too long"}}
    with serve(in_turn(Response({"choices": [choice]}))) as server:
        assert ask_one(tmp_path, server.url).outcome == "overflow"


def test_lengths_are_said_in_the_prompt_and_capped_loosely_on_any_server(tmp_path):
    def reason(length):
        return {"sick": True, "reason": "x" * length}

    with serve(in_turn(reason(200), reason(2_000_000), GOOD)) as server:
        summary = run_toy(questions(1, steps=3, chained=True), tmp_path / "run", server.url)
    assert server.requests[0].user.endswith("Most characters in a text: reason 80.")
    assert server.requests[0].schema["properties"]["reason"] == {"type": "string", "maxLength": 240}
    assert [len(answer["reason"]) for answer in answers(tmp_path / "run")] == [200, 240, 7]
    assert len(server.requests[2].user) < 400
    assert summary.usage[0].capped == 1
    assert "1 answers had a text or a list of 3 times" in " ".join(summary.as_result().notes)


def test_an_endless_list_is_capped_too():
    class Listed(BaseModel):
        names: Annotated[list[Annotated[str, short_text(5)]], short_list(2)]

    answer = parsed({"names": ["a"] * 1000}, Listed)
    assert (answer.value.names, answer.capped) == (["a"] * 6, True)


def test_a_run_records_when_it_ran_its_latency_and_its_reasoning_tokens(tmp_path):
    def reply(request):
        body = completion(request, GOOD).body
        body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 5}
        return Response(body)

    with serve(reply) as server:
        run_toy(questions(2), tmp_path / "run", server.url)
    run = open_run(tmp_path / "run")
    replies = [run.exchange(answer["key"]).reply for answer in answers(tmp_path / "run")]
    [usage] = run.summary.usage
    assert usage.reasoning_tokens == 10
    assert 0 < usage.seconds == pytest.approx(sum(reply.seconds for reply in replies))
    times = sorted(reply.at for reply in replies)
    assert [run.summary.first_reply_at, run.summary.last_reply_at] == times
    assert times[0].endswith("+00:00")


def test_nothing_is_to_be_stored_unless_a_server_refuses_the_word(tmp_path):
    def fussy(request):
        return (
            error(400, 'Unknown name "store": no such field') if "store" in request.body else GOOD
        )

    with serve(fussy) as server:
        summary = run_toy(questions(1), tmp_path / "run", server.url)
    assert [request.body.get("store") for request in server.requests] == [False, None]
    assert summary.rewordings == ("no_store",)


def test_an_echoed_prompt_changes_no_setting(tmp_path):
    with serve(in_turn(lambda request: error(500, f"Failed on: {request.user}"), GOOD)) as server:
        assert ask_one(tmp_path, server.url).outcome == "ok"
    assert "temperature" in server.requests[0].user
    assert server.requests[1].body == server.requests[0].body


def test_a_connection_is_kept_alive_while_the_model_thinks(tmp_path, monkeypatch):
    kept_alive, connect = [], socket.socket.connect

    def noting(connection, address):
        kept_alive.append(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        return connect(connection, address)

    monkeypatch.setattr(socket.socket, "connect", noting)
    with serve() as server:
        ask_one(tmp_path, server.url, prompt=Prompt("", "Think."))
    assert kept_alive
    assert all(kept_alive)
