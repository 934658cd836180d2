"""Picking values out of a user's JSON, so that a mistake is reported with its line and place."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from icubench.core.errors import InputError
from icubench.core.user_files import column_name

_Read = TypeVar("_Read")
_Choice = TypeVar("_Choice", bound=str)
_Place = tuple[str | int, ...]

_NOT_AN_OBJECT = "must be an object: {...}."
_BETWEEN_VALUES = re.compile(r"[\s,:]*")


class FieldError(ValueError):
    def __init__(self, place: _Place, cause_and_cure: str) -> None:
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
        super().__init__(f"{path.lstrip('.') or 'the value'} {cause_and_cure}")
        self.place = place


class Field:
    """A JSON value that knows where it is. Errors never quote free text: it may be a patient's."""

    __slots__ = ("_parent", "_step", "value")

    def __init__(self, value: Any, parent: "Field | None" = None, step: str | int = "") -> None:
        self.value, self._parent, self._step = value, parent, step

    @property
    def place(self) -> _Place:
        return (*self._parent.place, self._step) if self._parent else ()

    def error(self, cause_and_cure: str) -> FieldError:
        return FieldError(self.place, cause_and_cure)

    def get(self, key: str, default: object = None) -> "Field":
        """A member that may be absent or null."""
        if not isinstance(self.value, dict):
            raise self.error(_NOT_AN_OBJECT)
        value = self.value.get(key)
        return Field(default if value is None else value, self, key)

    def __getitem__(self, key: str) -> "Field":
        try:
            return Field(self.value[key], self, key)
        except (KeyError, TypeError):
            raise self.get(key).error("is missing. Add it.") from None

    def items(self) -> list["Field"]:
        if not isinstance(self.value, list):
            raise self.error("must be a list: [...], or [] for none.")
        return [Field(item, self, index) for index, item in enumerate(self.value)]

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value.strip():
            raise self.error("must be a text that is not blank.")
        return self.value.strip()

    def first_text(self, *keys: str) -> str:
        """The first of these members that holds some text; empty if none does."""
        if not isinstance(self.value, dict):
            raise self.error(_NOT_AN_OBJECT)
        for key in keys:
            if isinstance(text := self.value.get(key), str) and (text := text.strip()):
                return text
        return ""

    def choice(self, options: Sequence[_Choice]) -> _Choice:
        """One of `options`, whatever its letter case and spacing."""
        word = self.value if self.value in options else column_name(str(self.value))
        if word not in options:
            raise self.error(f"is {self._quoted()}. Write one of: {', '.join(options)}.")
        return options[options.index(word)]

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.error(f"is {self._quoted()}. Write true or false, without quotes.")
        return self.value

    def number(self) -> float:
        if type(self.value) not in (int, float) or not 0 <= self.value < 1e15:
            raise self.error(f"is {self._quoted()}. Write a number that is not negative.")
        return float(self.value)

    def time(self) -> datetime:
        try:
            return datetime.fromisoformat(self.text())
        except ValueError:
            raise self.error(
                f"is {self._quoted()}. Write a time such as 2150-03-01T08:00:00."
            ) from None

    def _quoted(self) -> str:
        written = json.dumps(self.value)
        return written if len(written) <= 40 else "a long value"


def read_json(text: str, read: Callable[[Field], _Read], path: Path, first_line: int = 1) -> _Read:
    """Hand the JSON in `text`, which starts on `first_line` of `path`, to `read`."""
    try:
        return read(Field(json.loads(text)))
    except json.JSONDecodeError as error:
        offset = error.pos
        problem = (
            f"not valid JSON ({error.msg}, column {error.colno}). "
            "Mend it, or copy the file again if it was cut short."
        )
    except FieldError as error:
        offset, problem = _offset_of(text, error.place), str(error)
    line = first_line + text.count("\n", 0, offset)
    raise InputError(f"{path}, line {line}: {problem}")


def _offset_of(text: str, place: _Place) -> int:
    """Where the value at `place` starts in valid JSON, or else the object that lacks it."""
    decode = json.JSONDecoder().raw_decode

    def next_value(offset: int) -> int:
        gap = _BETWEEN_VALUES.match(text, offset)
        return gap.end() if gap else offset

    found = next_value(0)
    for step in place:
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
