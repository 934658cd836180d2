"""Parsing a user's JSON within the limit of nesting, which holds for TOML and for flags too."""

import json
from typing import Any

from icubench.core.errors import InputError

MOST_LEVELS = 100


def too_deep(source: object) -> InputError:
    return InputError(f"{source} is nested deeper than the limit of {MOST_LEVELS} levels.")


def check_nesting(value: object, source: object) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MOST_LEVELS):
        members = (outer.values() if isinstance(outer, dict) else outer for outer in level)
        level = [inner for group in members for inner in group if type(inner) in (dict, list)]
        if not level:
            return
    raise too_deep(source)


def parse_json(text: str, source: object) -> Any:
    """`json.loads`, within the limit of nesting."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep(source) from None
    if text.count("[") + text.count("{") > MOST_LEVELS:
        check_nesting(value, source)
    return value
