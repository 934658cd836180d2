"""Fixtures for the tests of models and runs."""

import os
import re

import pytest

from icubench.models import client

_STEERS_AN_SDK = re.compile(r"(OPENAI|AZURE|ANTHROPIC|GOOGLE|GEMINI)_.*|.*_PROXY", re.IGNORECASE)


@pytest.fixture(autouse=True)
def quick_and_keyless(monkeypatch):
    """Retries wait for milliseconds, and no test can see the developer's keys or addresses."""
    monkeypatch.setattr(client, "FIRST_WAIT", 0.002)
    for name in filter(_STEERS_AN_SDK.fullmatch, list(os.environ)):
        monkeypatch.delenv(name)
