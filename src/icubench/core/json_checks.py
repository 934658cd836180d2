"""A user's JSON, checked by pydantic, with each mistake reported by its line and place."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import GetPydanticSchema, PlainValidator, ValidationError

from icubench.core.errors import InputError
from icubench.core.user_files import column_name

_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_PROBLEMS = {  # by pydantic's type of error
    "missing": "is missing. Add it.",
    "model_type": "must be an object: {...}.",
    "list_type": "must be a list: [...], or [] for none.",
    "bool_type": "is no flag. Write true or false, without quotes.",
}


class PlacedError(Exception):
    """A mistake that no single value shows, and the keys and indices that lead to it."""

    def __init__(self, place: Sequence[str | int], cause_and_cure: str) -> None:
        super().__init__(cause_and_cure)
        self.place = place


@contextmanager
def mistakes_located(text: str, path: Path, first_line: int = 1) -> Iterator[None]:
    """For a block that parses and checks `text`, which starts on `first_line` of `path`."""
    place: Sequence[str | int] = ()
    offset = None
    try:
        yield
        return
    except PlacedError as error:
        place, problem = error.place, str(error)
    except ValidationError as error:  # whose own message would quote a patient's text
        first = error.errors(include_input=False)[0]
        said = first.get("ctx", {}).get("error") or f"is wrong. {first['msg']}."
        place, problem = first["loc"], _PROBLEMS.get(first["type"], str(said))
    except json.JSONDecodeError as error:
        offset = min(error.pos, len(text.rstrip()))
        problem = (
            f"is not valid JSON ({error.msg}, column {error.colno}). "
            "Mend it, or copy the file again if it was cut short."
        )
    except ValueError:
        offset, problem = 0, "holds a number of thousands of digits. Correct it."
    line = first_line + text.count("\n", 0, _offset_of(text, place) if offset is None else offset)
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    raise InputError(f"{path}, line {line}: {steps.lstrip('.') or 'the text'} {problem}")


def one_of(options: Sequence[str]) -> PlainValidator:
    """For a field that holds one of `options`, whatever its letter case and spacing."""

    def chosen(value: object) -> str:
        if (word := column_name(trimmed_text(value))) in options:
            return word
        raise ValueError(f"is {_quoted(value)}. Write one of: {', '.join(options)}.")

    return PlainValidator(chosen)


def trimmed_text(value: object) -> str:
    """Empty for a value that is no text."""
    return value.strip() if isinstance(value, str) else ""


def _filled_text(value: object) -> str:
    if text := trimmed_text(value):
        return text
    raise ValueError("must be a text that is not blank.")


def _time(value: object) -> datetime:
    try:
        return datetime.fromisoformat(trimmed_text(value))
    except ValueError:
        raise ValueError(
            f"is {_quoted(value)}. Write a time such as 2150-03-01T08:00:00."
        ) from None


def _quoted(value: object) -> str:
    written = json.dumps(value)
    return written if len(written) <= 40 else "a long value"


Text = Annotated[str, PlainValidator(_filled_text)]
AnyText = Annotated[str, PlainValidator(trimmed_text)]
Time = Annotated[datetime, PlainValidator(_time)]
_Item = TypeVar("_Item")
# A million wrong items are one mistake. pydantic's own `FailFast` cannot stand in a union.
_FAIL_FAST = GetPydanticSchema(lambda kind, schema_of: {**schema_of(kind), "fail_fast": True})
Items = Annotated[list[_Item], _FAIL_FAST]


def _offset_of(text: str, place: Sequence[str | int]) -> int:
    """Where the value at `place` starts in valid JSON, or else the object that lacks it."""
    decode = json.JSONDecoder().raw_decode

    def next_value(offset: int) -> int:
        gap = _BETWEEN_VALUES.match(text, offset)
        return gap.end() if gap else offset

    found = next_value(0)
    for step in place:
        if text[found] != ("{" if isinstance(step, str) else "["):
            return found
        offset, key = next_value(found + 1), -1
        while text[offset] not in "]}":
            if isinstance(step, str):
                key, offset = decode(text, offset)
                offset = next_value(offset)
            else:
                key += 1
            if key == step:
                break
            offset = next_value(decode(text, offset)[1])
        else:
            return found
        found = offset
    return found
