"""Where restricted data may go. Remote names here are never looked up or connected to."""

import asyncio
import json
import os
import socket
import stat
from dataclasses import replace
from pathlib import Path

import httpx2
import pytest

from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.models.faults import FaultError
from icubench.models.policy import Policy
from icubench.models.providers.transport import Transport, proxy_for
from icubench.runs.execute import execute
from icubench.runs.judge import Judge
from icubench.runs.options import RunOptions
from support import fake_server
from support.toy_work import questions, run_toy, work_of

REMOTE = "https://models.invalid/v1"


@pytest.fixture
def sent(monkeypatch):
    """The requests that would have left the machine. A transport in memory answers them."""
    requests = []

    async def answer(_, request):
        requests.append(request)
        asked = fake_server.Request(request.url.path, {}, {})
        return 200, {}, json.dumps(fake_server.respond(asked, "No JSON.").body).encode()

    def no_network(*arguments, **_):
        raise AssertionError(f"The network was reached for: {arguments}")

    monkeypatch.setattr(Transport, "send", answer)
    monkeypatch.setattr(socket, "getaddrinfo", no_network)
    monkeypatch.setattr(socket.socket, "connect", no_network)
    return requests


@pytest.mark.parametrize(
    ("model", "options", "consent"),
    [
        ("openai/m", {"base_url": REMOTE}, "models.invalid"),
        ("openai/m", {"base_url": f"http://127.0.0.1:1/v1,{REMOTE}"}, "models.invalid"),
        ("openai/m", {"base_url": REMOTE, "allow_remote": "invalid,*"}, "models.invalid"),
        ("openai/m", {"base_url": "http://127.0.0.1.invalid"}, "127.0.0.1.invalid"),
        ("openai/m", {"base_url": "http://localhost.invalid"}, "localhost.invalid"),
        ("openai/m", {"base_url": "http://192.0.2.1:8000"}, "192.0.2.1"),
        ("anthropic/m", {"base_url": REMOTE}, "models.invalid"),
        ("google/m", {"base_url": REMOTE}, "models.invalid"),
        ("azure/m", {"base_url": REMOTE}, "models.invalid"),
        ("python/json:dumps", {}, "python"),
        ("hf/m", {"ray": "ray://head.invalid:10001"}, "head.invalid"),
    ],
)
def test_restricted_data_is_refused_before_anything_happens(
    tmp_path, sent, model, options, consent
):
    with pytest.raises(InputError, match=f"PhysioNet.*--allow-remote {consent}\\."):
        execute(work_of(questions(1)), tmp_path / "run", model, RunOptions(**options))
    assert not sent
    assert not (tmp_path / "run").exists()


def test_an_address_from_the_environment_is_checked_too(tmp_path, sent, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", REMOTE)
    with pytest.raises(InputError, match=r"Nothing was sent to models\.invalid"):
        run_toy(questions(1), tmp_path / "run", None)


def test_judges_and_embeddings_are_covered(tmp_path, sent):
    with pytest.raises(InputError, match="PhysioNet"):
        Judge("openai/m", RunOptions(base_url=REMOTE), Access.RESTRICTED, tmp_path)
    work = work_of(questions(1), retriever=f"openai/vectors@{REMOTE}")
    with pytest.raises(InputError, match="PhysioNet"):
        execute(work, tmp_path / "run", "openai/m", RunOptions(base_url="http://127.0.0.1:1"))


@pytest.mark.parametrize(
    ("access", "allowed"),
    [
        (Access.RESTRICTED, "other.invalid, Models.Invalid"),
        (Access.OPEN, None),
        (Access.SIMULATED, None),
    ],
)
def test_a_named_host_or_open_data_may_go(tmp_path, sent, access, allowed):
    work = replace(work_of(questions(1)), access=access)
    execute(work, tmp_path / "run", "openai/m", RunOptions(base_url=REMOTE, allow_remote=allowed))
    assert {str(request.url) for request in sent if b"stay0" in request.content} == {
        f"{REMOTE}/chat/completions"
    }


def test_a_dry_run_needs_no_consent_and_sends_nothing(tmp_path, sent):
    assert run_toy(questions(2), tmp_path / "run", REMOTE, dry_run=True).calls == 2
    assert not sent


@pytest.mark.parametrize("address", ["http://localhost:1", "http://127.8.0.1", "http://[::1]:1"])
def test_loopback_needs_no_consent(tmp_path, sent, address):
    assert run_toy(questions(1), tmp_path / "run", address).finished


def test_an_address_with_a_login_is_refused_without_repeating_it(tmp_path, sent):
    with pytest.raises(InputError, match="login") as refusal:
        run_toy(questions(1), tmp_path / "run", "http://127.0.0.1:secret@models.invalid/v1")
    assert "secret" not in str(refusal.value)


def test_not_even_a_dry_run_saves_a_retrievers_login(tmp_path, sent):
    work = work_of(questions(1), retriever=f"openai/vectors@{REMOTE}?key=secret")
    with pytest.raises(InputError, match="login"):
        execute(work, tmp_path / "run", "openai/m", RunOptions(base_url=REMOTE, dry_run=True))
    assert not (tmp_path / "run").exists()


def test_a_connection_serves_its_own_host_alone(sent):
    transport = Transport("http://127.0.0.1:1", Policy(Access.RESTRICTED), 1, [])
    with pytest.raises(FaultError, match=r"models\.invalid"):
        asyncio.run(transport.handle_async_request(httpx2.Request("POST", REMOTE)))
    assert not sent


def test_a_proxy_gets_restricted_data_only_if_it_is_named_too(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy := "http://proxy.invalid:3128")
    assert proxy_for(REMOTE, Policy(Access.RESTRICTED, "models.invalid")) is None
    assert proxy_for(REMOTE, Policy(Access.RESTRICTED, "models.invalid,proxy.invalid")) == proxy
    assert proxy_for(REMOTE, Policy(Access.OPEN)) == proxy


def test_a_named_proxy_is_really_used(tmp_path, monkeypatch):
    with fake_server.serve() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        address, named = "http://models.invalid/v1", "models.invalid,127.0.0.1"
        monkeypatch.setattr(socket, "getaddrinfo", None)  # were it not used, no name is looked up
        run_toy(questions(1), tmp_path / "run", address, allow_remote=named)
    assert [request.path for request in proxy.requests] == [f"{address}/chat/completions"]


def test_the_run_and_the_cache_are_closed_to_other_users(tmp_path):
    (out := tmp_path / "run").mkdir(mode=0o755)
    with fake_server.serve(tells=fake_server.ollama()) as server:
        run_toy(questions(1), out, server.url)
    kept = [out, *out.rglob("*"), *Path(os.environ["ICUBENCH_CACHE"]).rglob("*")]
    assert len(kept) >= 8
    assert [path for path in kept if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)] == []
