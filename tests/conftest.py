"""Shared fixtures. Tests that need real data, a model or a browser skip where there is none.

ICUBENCH_TEST_DATA      folder with mimic-iv-demo/ and the reference files
ICUBENCH_TEST_LLM_URL   an OpenAI-compatible server on loopback
ICUBENCH_TEST_NO_SKIPS  turns every skip into a failure, for CI
"""

import json
import os
import re
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from icubench import api
from icubench.cli import main
from icubench.models import client

pytest_plugins = ["support.review_fixtures"]

# A shell starts background jobs with Ctrl-C ignored, and the commands we start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

_STEERS_AN_SDK = re.compile(r"(OPENAI|AZURE|ANTHROPIC|GOOGLE|GEMINI)_.*|.*_PROXY", re.IGNORECASE)
_MARKER_OF_FIXTURE = {
    "real_data": "real_data",
    "llm_url": "llm",
    "encoder": "encoder",
    "browser": "browser",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture, marker in _MARKER_OF_FIXTURE.items():
            if fixture in item.fixturenames:
                item.add_marker(marker)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("ICUBENCH_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session", autouse=True)
def _session_cache(tmp_path_factory):
    """Session fixtures must stay out of the user's cache too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ICUBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ICUBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def _quick_and_keyless(monkeypatch):
    """Retries wait for milliseconds, and no test can see the developer's keys or addresses."""
    monkeypatch.setattr(client, "FIRST_WAIT", 0.002)
    for name in filter(_STEERS_AN_SDK.fullmatch, list(os.environ)):
        monkeypatch.delenv(name)


@dataclass(frozen=True)
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Run the command line in this process: `cli("score", run, "--json", expect=0).json`."""

    def call(*words, expect=0):
        capfd.readouterr()
        finished = Finished(main([str(word) for word in words]), *capfd.readouterr())
        assert finished.code == expect, finished.err
        return finished

    return call


@pytest.fixture(scope="session")
def simulated_source(tmp_path_factory):
    from icubench.records.simulation import simulate

    folder = tmp_path_factory.mktemp("simulated") / "raw"
    simulate(folder, patients=40, seed=1)
    return folder


@pytest.fixture(scope="session")
def simulated_store(simulated_source):
    api.ingest(simulated_source, out=simulated_source.parent / "store")
    return simulated_source.parent / "store"


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("ICUBENCH_TEST_DATA")):
        pytest.skip("needs the MIMIC-IV demo: set ICUBENCH_TEST_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def demo_store(real_data, tmp_path_factory):
    store = tmp_path_factory.mktemp("demo") / "store"
    api.ingest(real_data / "mimic-iv-demo", out=store)
    return store


@pytest.fixture(scope="session")
def llm_url():
    if not (url := os.environ.get("ICUBENCH_TEST_LLM_URL")):
        pytest.skip("needs a served model: set ICUBENCH_TEST_LLM_URL")
    return url


@pytest.fixture(scope="session")
def encoder():
    """The name of the small embedding model, once it is on this machine."""
    from icubench.core.errors import InputError
    from icubench.models.encoders import MINILM, load_encoder

    try:
        load_encoder(MINILM)
    except InputError as error:
        pytest.skip(f"needs {MINILM}: {error}")
    return MINILM


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
