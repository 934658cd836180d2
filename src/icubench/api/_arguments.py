"""Argument types that read the same from a command line and from Python."""

from collections.abc import Sequence
from pathlib import Path

StrPath = str | Path
Names = str | Sequence[str]
"""A list of names, or one string with commas between them."""


def as_path(path: StrPath) -> Path:
    return Path(path).expanduser()


def as_names(names: Names) -> tuple[str, ...]:
    parts = names.split(",") if isinstance(names, str) else map(str, names)
    return tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))
