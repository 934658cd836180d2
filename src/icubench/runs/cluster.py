"""Spreading jobs over a Ray cluster."""

from contextlib import AbstractContextManager
from typing import Any

from icubench.core.errors import InputError

Cluster = Any


def joined(address: str, policy: object) -> AbstractContextManager[Cluster]:
    raise InputError("--ray is not available yet.")
