"""Arguments that read the same from a command line and from Python."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal, ParamSpec, get_args, get_origin

from icubench.core.errors import InputError
from icubench.core.result import Result

StrPath = str | PathLike[str]
Names = str | Iterable[str | int]
"""A list of names, or one string with commas between them."""
Assignments = Mapping[str, object] | Sequence[str]
"""Settings by name, or as a list of NAME=VALUE."""

_Arguments = ParamSpec("_Arguments")


def as_path(path: StrPath) -> Path:
    return Path(path).expanduser()


def as_names(names: Names) -> tuple[str, ...]:
    one = isinstance(names, str) or not isinstance(names, Iterable)  # a stay's id may be a number
    parts = str(names).split(",") if one else map(str, names)
    return tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))


def command(function: Callable[_Arguments, Result]) -> Callable[_Arguments, Result]:
    """Refuse a word that its `Literal` does not list, as the command line does.

    Unchecked, `clock="availble"` would pass for the other clock, and show results early.
    """
    parameters = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Result:
        for name, value in (dict(zip(parameters, args, strict=False)) | kwargs).items():
            words = _words(parameters[name].annotation) if name in parameters else ()
            if words and value not in words and value is not parameters[name].default:
                raise InputError(f"{name} is {value!r}. Give one of: {', '.join(words)}.")
        return function(*args, **kwargs)

    return checked


def _words(annotation: object) -> tuple[str, ...]:
    """The words of `Literal[...]` or `Literal[...] | None`."""
    parts = (annotation, *get_args(annotation))
    return next((get_args(part) for part in parts if get_origin(part) is Literal), ())
