"""Making a reply what a grammar would have made it, since only some servers enforce a schema."""

import re
from typing import Any

from icubench.models.exchange import Json
from icubench.models.interface import LOOSENESS, WANTED_LENGTH

_DECORATION = re.compile(r"""^[\s*_`"'.]+|[\s*_`"'.!]+$""")
_LONGEST_CLOSED_ANSWER = 200


def tidied(schema: Json, said: Any) -> tuple[Any, bool]:
    """The value with closed answers in the schema's spelling, and whether it reached a cap."""
    reached_a_cap = False

    def tidy(schema: Json, value: Any) -> Any:
        nonlocal reached_a_cap
        for option in schema.get("anyOf", ()):
            value = tidy(option, value)
        if WANTED_LENGTH in schema and isinstance(value, str | list):
            cap = schema[WANTED_LENGTH] * LOOSENESS
            reached_a_cap |= len(value) >= cap
            value = value[:cap]
        match value:
            case dict():
                fields = schema.get("properties", {})
                return {name: tidy(fields.get(name, {}), held) for name, held in value.items()}
            case list():
                return [tidy(schema.get("items", {}), item) for item in value]
            case str() if len(value) <= _LONGEST_CLOSED_ANSWER:
                return _closed_answer(schema, value)
        return value

    return tidy(schema, said), reached_a_cap


def _closed_answer(schema: Json, text: str) -> str:
    """`**Not enough data.**` is `not_enough_data`, if that is one of the options."""
    if schema.get("type") == "boolean":
        return _plain(text)  # pydantic reads yes, no, true and false
    if schema.get("type") in ("number", "integer"):
        return text.strip("*_` ")
    options = schema.get("enum", [schema["const"]] if "const" in schema else [])
    meant = [option for option in options if _plain(str(option)) == _plain(text)]
    return meant[0] if len(meant) == 1 else text


def _plain(word: str) -> str:
    return re.sub(r"[\s_-]+", " ", _DECORATION.sub("", word)).casefold()
