"""Where keys and restricted data may go. Every other host's name is answered by loopback."""

import socket

import pytest

from icubench.core.errors import InputError, StoppedError
from icubench.core.manifest import Access
from icubench.runs.execute import execute
from icubench.runs.options import RunOptions
from support.fake_server import error, ollama, serve
from support.toy_work import ask_one, in_turn, questions, work_of

SECRETS = {
    "OPENAI_API_KEY": "dummy-openai-key",
    "OPENAI_ORG_ID": "dummy-organisation",
    "AZURE_OPENAI_API_KEY": "dummy-azure-key",
    "AZURE_OPENAI_AD_TOKEN": "dummy-azure-token",
    "ANTHROPIC_API_KEY": "dummy-anthropic-key",
    "ANTHROPIC_AUTH_TOKEN": "dummy-anthropic-token",
    "GEMINI_API_KEY": "dummy-gemini-key",
}
PROVIDERS = ["openai", "azure", "anthropic", "google"]


@pytest.fixture
def gateway(monkeypatch):
    """A server that refuses every key, under a name that is not loopback."""
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: look_up("127.0.0.1", *a, **k))
    for name, value in {**SECRETS, "GATEWAY_KEY": "dummy-gateway-key"}.items():
        monkeypatch.setenv(name, value)
    with serve(in_turn(error(401, "Who are you?"))) as server:
        server.address = f"http://gateway.invalid:{server.server_port}"
        yield server


def keys_sent(server, folder, provider, address, **options):
    with pytest.raises(StoppedError) as stopped:
        ask_one(folder, address, f"{provider}/m", allow_remote="gateway.invalid", **options)
    headers = str([request.headers for request in (*server.requests, *server.questions)])
    sent = {key for key in (*SECRETS.values(), "dummy-gateway-key") if key in headers}
    return sent, str(stopped.value)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_another_host_gets_none_of_a_providers_keys(gateway, tmp_path, provider):
    sent, message = keys_sent(gateway, tmp_path, provider, gateway.address)
    assert not sent
    assert "--api-key-env" in message


@pytest.mark.parametrize("provider", PROVIDERS)
def test_another_host_gets_the_key_that_is_named(gateway, tmp_path, provider):
    sent, _ = keys_sent(gateway, tmp_path, provider, gateway.address, api_key_env="GATEWAY_KEY")
    assert sent == {"dummy-gateway-key"}
    assert "dummy-gateway-key" in str(gateway.requests[0].headers)


def test_the_address_in_the_providers_variable_gets_its_key(gateway, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{gateway.address}/v1")
    assert "dummy-openai-key" in keys_sent(gateway, tmp_path, "openai", None)[0]


def test_a_key_given_in_place_of_its_variable_is_not_echoed(tmp_path):
    with serve() as server, pytest.raises(InputError, match="is not set") as refused:
        ask_one(tmp_path, server.url, api_key_env="dummy-key-itself")
    assert "dummy-key-itself" not in str(refused.value)
    assert not server.requests


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize(
    ("name", "tells"),
    [
        ("big:cloud", None),
        ("big:120b-CLOUD", None),
        ("renamed", ollama("renamed", remote_host="https://ollama.com:443")),
        ("renamed", {"/api/show": {"remote_host": "https://ollama.com"}}),
    ],
)
def test_restricted_data_does_not_reach_ollamas_cloud(tmp_path, provider, name, tells):
    with serve(tells=tells) as server, pytest.raises(InputError, match=r"-remote ollama\.com"):
        ask_one(tmp_path, server.url, f"{provider}/{name}")
    assert not server.requests


def test_nor_does_it_through_an_embeddings_endpoint(tmp_path):
    class Embedding:
        name = system = "toy"

        async def run(self, model, repeat):
            await model.embed(["Lactate 5"])

    plan = work_of([Embedding()], retriever="openai/renamed")
    tells = ollama("renamed", remote_host="https://ollama.com")
    with serve(tells=tells) as server, pytest.raises(InputError, match="ollama"):
        execute(plan, tmp_path / "run", "openai/fake", RunOptions(base_url=server.url))
    assert not server.requests


def test_consent_or_open_data_lets_a_cloud_model_answer(tmp_path):
    with serve(tells=ollama("big:cloud", remote_host="https://ollama.com")) as server:
        named = ask_one(tmp_path / "a", server.url, "openai/big:cloud", allow_remote="ollama.com")
        plan, options = work_of(questions(1), Access.OPEN), RunOptions(base_url=server.url)
        summary = execute(plan, tmp_path / "b", "openai/big:cloud", options)
        server.tells = ollama("word-cloud")
        local = ask_one(tmp_path / "c", server.url, "openai/word-cloud")
    assert (named.outcome, summary.outcomes, local.outcome) == ("ok", {"ok": 1}, "ok")
    assert summary.calls == 1  # its digest is of no weights, so nothing is shared
