"""The TOML tables of this folder."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

TABLES = (
    *("organ_function", "problems", "contraindications", "interventions"),
    *("diagnoses", "implausible"),
)


@cache
def table(name: str) -> Mapping[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))
