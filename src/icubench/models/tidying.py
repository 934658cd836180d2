"""Making a reply what a grammar would have made it, since only some servers enforce a schema."""

import re
from typing import Any

from icubench.models.exchange import Json
from icubench.models.interface import LOOSENESS, WANTED_LENGTH

_DECORATION = re.compile(r"""^[\s*_`"'.]+|[\s*_`"'.!]+$""")
_LONGEST_CLOSED_ANSWER = 200


def tidied(schema: Json, said: Any) -> tuple[Any, bool]:
    """The value with closed answers in the schema's spelling, and whether it reached a cap."""
    capped: list[object] = []
    return _tidy(schema, said, capped), bool(capped)


def _tidy(schema: Json, value: Any, capped: list[object]) -> Any:
    """Adds to `capped` each text or list that reached its cap."""
    for option in schema.get("anyOf", ()):
        value = _tidy(option, value, capped)
    if isinstance(value, dict):
        fields = schema.get("properties", {})
        return {name: _tidy(fields.get(name, {}), held, capped) for name, held in value.items()}
    if not isinstance(value, (str, list)):
        return value
    if WANTED_LENGTH in schema and len(value) >= (cap := schema[WANTED_LENGTH] * LOOSENESS):
        capped.append(value := value[:cap])
    if isinstance(value, list):
        of_items = schema.get("items", {})
        return [_tidy(of_items, item, capped) for item in value]
    return _closed_answer(schema, value) if len(value) <= _LONGEST_CLOSED_ANSWER else value


def _closed_answer(schema: Json, text: str) -> str:
    """`**Not enough data.**` is `not_enough_data`, if that is one of the options."""
    if (kind := schema.get("type")) == "boolean":
        return _plain(text)  # pydantic reads yes, no, true and false
    if kind in ("number", "integer"):
        return text.strip("*_` ")
    options = [schema["const"]] if "const" in schema else schema.get("enum")
    if not options or text in options:
        return text
    meant = [option for option in options if _plain(str(option)) == _plain(text)]
    return meant[0] if len(meant) == 1 else text


def _plain(word: str) -> str:
    return re.sub(r"[\s_-]+", " ", _DECORATION.sub("", word)).casefold()
