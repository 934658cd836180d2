"""Each provider through its real SDK, against a loopback server that speaks its protocol."""

import json
import sys

import pytest

from icubench.core.errors import InputError, StoppedError
from icubench.core.manifest import Access
from icubench.models.interface import Prompt
from icubench.runs.folder import open_run, paid_for
from icubench.runs.judge import Judge
from icubench.runs.options import RunOptions
from support.fake_server import HANG_UP, Response, completion, error, serve
from support.toy_work import (
    GOOD,
    PROMPT,
    Questions,
    Verdict,
    answers,
    ask_one,
    in_turn,
    questions,
    run_toy,
)

KEY = "dummy-key-0123456789"
KEY_VARIABLES = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")


@pytest.fixture(autouse=True)
def _dummy_keys(_quick_and_keyless, monkeypatch):
    for name in KEY_VARIABLES:
        monkeypatch.setenv(name, KEY)


def claude(stop_reason="end_turn"):
    blocks = [
        {"type": "thinking", "thinking": "hm", "signature": ""},
        {"type": "text", "text": GOOD},
    ]
    usage = {"input_tokens": 4, "cache_read_input_tokens": 6, "output_tokens": 7}
    return Response(
        {"type": "message", "content": blocks, "stop_reason": stop_reason, "usage": usage}
    )


def gemini(finish_reason="STOP"):
    content = {"role": "model", "parts": [{"text": "hm", "thought": True}, {"text": GOOD}]}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 4, "thoughtsTokenCount": 3}
    candidate = {"content": content, "finishReason": finish_reason}
    return Response({"candidates": [candidate], "usageMetadata": usage})


def gpt(request):
    response = completion(request, GOOD, reasoning_content="hm")
    response.body["usage"] = {"prompt_tokens": 10, "completion_tokens": 7}
    return response


PROTOCOLS = {
    "openai": (gpt, "/chat/completions", "authorization"),
    "azure": (
        gpt,
        "/openai/deployments/m/chat/completions?api-version=2025-03-01-preview",
        "api-key",
    ),
    "anthropic": (claude(), "/v1/messages", "authorization"),
    "google": (gemini(), "/v1beta/models/m:generateContent", "x-goog-api-key"),
}


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_a_call_after_passing_faults(tmp_path, provider):
    reply, path, key_header = PROTOCOLS[provider]
    faults = error(529, "Overloaded"), HANG_UP, Response(b'{"cut')
    with serve(in_turn(*faults, reply)) as server:
        summary = run_toy(questions(1), tmp_path / "run", server.origin, f"{provider}/m")
    assert [request.path for request in server.requests] == [path] * 4  # the SDK adds no retry
    assert KEY in server.requests[0].headers[key_header]
    assert summary.tokens == {"input": 10, "output": 7}
    (answer,) = answers(tmp_path / "run")
    exchange = open_run(tmp_path / "run").exchange(answer["key"])
    assert (answer["reason"], exchange.reply.reasoning) == ("lactate", "hm")
    assert exchange.prompt.system == PROMPT.system
    assert exchange.prompt.user.startswith("stay0 step 0 ")


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_a_key_that_the_server_echoes_reaches_no_file_or_message(tmp_path, capfd, provider):
    script = in_turn(
        error(500, f"Failed for {KEY}"),
        PROTOCOLS[provider][0],
        error(400, f"Invalid for {KEY}"),
        error(401, f"Incorrect key {KEY}"),
    )
    with serve(script) as server, pytest.raises(StoppedError, match="key was refused") as stop:
        run_toy(questions(3), tmp_path / "run", server.origin, f"{provider}/m", concurrency=1)
    saved = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert "Invalid for [key]" in saved
    assert KEY not in saved + str(stop.value) + "".join(capfd.readouterr())


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_a_redirect_is_not_followed(tmp_path, provider):
    with serve() as elsewhere:
        moved = Response(b"", 307, {"Location": f"{elsewhere.url}/chat/completions"})
        with serve(in_turn(moved)) as server, pytest.raises(StoppedError, match="redirect"):
            ask_one(tmp_path, server.origin, f"{provider}/m")
    assert not elsewhere.connections


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_proxy_variables_do_not_divert_a_loopback_call(tmp_path, monkeypatch, provider):
    with serve() as proxy, serve(in_turn(PROTOCOLS[provider][0])) as server:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.origin)
        assert ask_one(tmp_path, server.origin, f"{provider}/m").outcome == "ok"
    assert not proxy.connections


@pytest.mark.parametrize(
    ("provider", "reply", "outcome"),
    [
        ("anthropic", claude("max_tokens"), "truncated"),
        ("anthropic", claude("refusal"), "refused"),
        ("anthropic", error(400, "prompt is too long: 250000 tokens > 200000 maximum"), "overflow"),
        ("google", gemini("MAX_TOKENS"), "truncated"),
        ("google", gemini("CONTINUATION"), "truncated"),
        ("google", gemini("SAFETY"), "filtered"),
        ("google", Response({"promptFeedback": {"blockReason": "OTHER"}}), "filtered"),
        (
            "google",
            Response([error(400, "The input exceeds the maximum number of tokens").body], 400),
            "overflow",
        ),
    ],
)
def test_each_protocols_own_endings(tmp_path, provider, reply, outcome):
    with serve(in_turn(reply)) as server:
        assert ask_one(tmp_path, server.origin, f"{provider}/m").outcome == outcome
    assert len(server.requests) == 1


def test_a_placeholder_key_stays_in_an_answer_and_a_real_one_does_not(tmp_path, monkeypatch):
    for key, kept in (("anything", "anything"), (KEY, "[key]")):
        monkeypatch.setenv("OPENAI_API_KEY", key)
        with serve(in_turn({"sick": True, "reason": f"not {key}"})) as server:
            assert ask_one(tmp_path / key, server.url).value.reason == f"not {kept}"


def test_a_provider_that_never_cuts_prompts_is_not_suspected_of_it(tmp_path):
    reply = claude()
    reply.body["usage"]["input_tokens"] = 200
    with serve(in_turn(reply)) as server:
        answer = ask_one(tmp_path, server.url, "anthropic/m", Prompt("", "_" * 5000))
    assert answer.outcome == "ok"


@pytest.mark.parametrize(
    ("extra", "module", "model", "options"),
    [
        ("anthropic", "anthropic", "anthropic/m", {"url": "http://127.0.0.1:1"}),
        ("google", "google.genai", "google/m", {"url": "http://127.0.0.1:1"}),
        ("hf", "torch", "hf/m", {"url": None}),
        ("ray", "ray", "hf/m", {"url": None, "ray": "127.0.0.1:1"}),
    ],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, extra, module, model, options):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install .*\[{extra}\]"):
        run_toy(questions(1), tmp_path / "run", model=model, **options)


def test_anthropic_gets_a_schema_and_an_effort_and_falls_back(tmp_path):
    refusal = error(400, "output_config.format: this model does not support it")
    with serve(in_turn(refusal, claude())) as server:
        assert ask_one(tmp_path, server.url, "anthropic/m", reasoning="low").outcome == "ok"
    first, second = (request.body for request in server.requests)
    schema = first["output_config"]["format"]["schema"]
    assert schema["properties"]["reason"] == {"type": "string"}
    assert schema["additionalProperties"] is False
    assert (second["output_config"], second["thinking"]) == (
        {"effort": "low"},
        {"type": "adaptive"},
    )
    assert "fits this schema" in second["system"][0]["text"]


def test_anthropic_is_asked_to_keep_only_what_prompts_share(tmp_path):
    def record(lines):
        return "".join(f"[{n}] Heart rate {60 + n % 50} bpm\n" for n in range(lines))

    texts = [record(300), record(600), record(900), f"Another patient.\n{record(900)}"]
    with serve(in_turn(claude())) as server:
        options = RunOptions(base_url=server.url, concurrency=1)
        judge = Judge("anthropic/m", options, Access.OPEN, tmp_path)
        judge.ask_all([Prompt("Judge.", text) for text in texts], Verdict, "verdict")
    assert all("cache_control" in request.body["system"][0] for request in server.requests)
    first, second, third, other = (r.body["messages"][0]["content"] for r in server.requests)
    assert (type(first), type(other)) == (str, str)
    for blocks, text, earlier in ((second, texts[1], texts[0]), (third, texts[2], texts[1])):
        assert "".join(block["text"] for block in blocks).startswith(text)
        assert ["cache_control" in block for block in blocks][-2:] == [True, False]
        kept = "".join(block["text"] for block in blocks[:-1])
        assert earlier.startswith(kept)
        assert len(kept) > len(earlier) - 2100
    # The third finds what the second had kept only if that still ends a block.
    assert [block["text"] for block in second[:-1]] == [b["text"] for b in third[: len(second) - 1]]


@pytest.mark.parametrize(
    ("model", "price"), [("anthropic/m", "3,15"), ("anthropic/claude-sonnet-4-5", None)]
)
def test_cache_writes_are_priced_and_stay_within_a_budget(tmp_path, model, price):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 1000, "output_tokens": 1}
    reply = Response(claude().body | {"usage": usage})
    jobs = [Questions(f"{number} {'word ' * 790}") for number in range(9)]  # 1,000 tokens each
    with serve(in_turn(reply)) as server, pytest.raises(StoppedError, match="budget"):
        run_toy(jobs, tmp_path / "run", server.url, model, price=price, budget=0.0147, max_tokens=1)
    assert len(server.requests) == 3  # a fourth fits only at the plain price
    assert paid_for(tmp_path / "run") == pytest.approx(3 * (1000 * 3.75 + 15) / 1e6)


def test_gemini_gets_a_schema_and_a_thinking_level(tmp_path):
    with serve(in_turn(gemini())) as server:
        ask_one(tmp_path, server.origin, "google/m", reasoning="low", extra_body='{"top_k": 3}')
    config = server.requests[0].body["generationConfig"]
    assert config["responseJsonSchema"]["required"] == ["sick", "reason"]
    assert "LOW" in json.dumps(config["thinkingConfig"])
    assert config["topK"] == 3


def test_vertex_signs_in_and_names_the_project(tmp_path, monkeypatch):
    from google.oauth2.credentials import Credentials

    monkeypatch.setattr("google.auth.default", lambda **_: (Credentials("dummy-token"), "ward"))
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "ward")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "europe-west4")
    with serve(in_turn(gemini())) as server:
        assert ask_one(tmp_path, server.origin, "google/m").outcome == "ok"
    (request,) = server.requests
    assert "/projects/ward/locations/europe-west4/publishers/google/models/m:" in request.path
    assert request.headers["authorization"] == "Bearer dummy-token"


def test_azure_takes_an_entra_token(tmp_path, monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "dummy-token")
    with serve() as server:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.origin)
        ask_one(tmp_path, None, "azure/m")
    assert server.requests[0].headers["authorization"] == "Bearer dummy-token"


OWN_MODELS = """
def plain(messages):
    return {"sick": True, "reason": messages[-1]["content"][:7]}

async def with_settings(messages, schema, max_tokens):
    return '{"sick": true, "reason": "%s %d"}' % (schema["required"][0], max_tokens)

tries = []
def meddling(messages, schema):
    tries.append([messages.pop(0)["role"], schema.pop("type")])
    if len(tries) == 1:
        raise ConnectionError
    return {"sick": True, "reason": " ".join(tries[1])}

def broken(messages):
    raise KeyError("weights")
"""


@pytest.fixture
def own_model(tmp_path, monkeypatch):
    (tmp_path / "own_models.py").write_text(OWN_MODELS)
    monkeypatch.syspath_prepend(tmp_path)
    return lambda name: ask_one(
        tmp_path / name, None, f"python/own_models:{name}", allow_remote="python"
    )


def test_a_users_own_function(own_model):
    assert own_model("plain").value.reason == "Lactate"
    assert own_model("with_settings").value.reason == "sick 4096"
    assert own_model("meddling").value.reason == "system object"
    with pytest.raises(StoppedError, match="KeyError: 'weights'"):
        own_model("broken")
    with pytest.raises(InputError, match="Cannot load own_models:absent"):
        own_model("absent")


def test_a_real_server_gives_a_typed_answer_and_a_counted_overflow(tmp_path, llm_url):
    assert ask_one(tmp_path, llm_url, max_tokens=100).outcome == "ok"
    long = Prompt("", "HR 101 bpm\n" * 6000)
    assert ask_one(tmp_path, llm_url, prompt=long).outcome == "overflow"


@pytest.mark.usefixtures("llm_url")  # the same weights, so it runs wherever the served model does
def test_real_weights_in_this_process(tmp_path):
    model = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
    prompts = [PROMPT, Prompt("", "HR 101 bpm\n" * 3000)]
    judge = Judge(model, RunOptions(max_tokens=6), Access.RESTRICTED, tmp_path)
    short, long = judge.ask_all(prompts, Verdict, "verdict")
    assert (short.outcome, short.output_tokens) == ("truncated", 6)
    assert long.outcome == "overflow"
