"""Arguments that read the same from a command line and from Python."""

import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from os import PathLike
from pathlib import Path
from typing import Literal, ParamSpec, get_args, get_origin

from icubench.core.calls import CURRENT_CALL, Call, holding
from icubench.core.errors import InputError, StoppedError, lack_of_room
from icubench.core.result import Result

StrPath = str | PathLike[str]
Names = str | Iterable[str | int]
"""A list of names, or one string with commas between them."""
Assignments = Mapping[str, object] | Sequence[str]
"""Settings by name, or as a list of NAME=VALUE."""

_Arguments = ParamSpec("_Arguments")


def as_path(path: StrPath) -> Path:
    return Path(path).expanduser()


def own_folder(folder: Path, contents: Set[str]) -> Path:
    """For a command that fills a folder with `contents`, and may be repeated."""
    from icubench.core.files import private_folder

    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a new or empty folder.")
    if others := sorted({path.name for path in folder.glob("[!.]*")} - contents):
        raise InputError(f"{folder} already holds other files ({others[0]}). Give another folder.")
    return private_folder(folder)


def as_names(names: Names) -> tuple[str, ...]:
    is_single = isinstance(names, str) or not isinstance(names, Iterable)  # an id may be a number
    parts = str(names).split(",") if is_single else map(str, names)
    return tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))


def command(function: Callable[_Arguments, Result]) -> Callable[_Arguments, Result]:
    """Check a Python call's arguments as the parser would, and make a full disk a clean stop."""
    parameters = inspect.signature(function).parameters
    positional = [p for p in parameters.values() if p.kind is p.POSITIONAL_ONLY]
    rest = [p for p in parameters.values() if p.kind is p.VAR_POSITIONAL]

    @functools.wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Result:
        for parameter, value in zip(positional + rest * len(args), args, strict=False):
            _check(parameter, value)
        for name in kwargs.keys() & parameters.keys():
            _check(parameters[name], kwargs[name])
        try:
            with holding(CURRENT_CALL, Call(function.__name__, args, kwargs)):
                return function(*args, **kwargs)
        except (InputError, StoppedError):
            raise
        except Exception as error:
            if message := lack_of_room(error):
                raise StoppedError(message) from error
            raise

    return checked


def _check(parameter: inspect.Parameter, value: object) -> None:
    name, annotation = parameter.name, parameter.annotation
    if value is parameter.default:
        return
    # Unchecked, clock="availble" would pass for the other clock, and show results early.
    for part in (annotation, *get_args(annotation)):
        if get_origin(part) is Literal and value not in (words := get_args(part)):
            raise InputError(f"{name} is {value!r}. Give one of: {', '.join(words)}.")
    if annotation in (StrPath, StrPath | None) and not isinstance(value, str | PathLike):
        raise InputError(f"{name} was given a {type(value).__name__}. Give a path.")
    for item in value if isinstance(value, list | tuple) else [value]:
        if inspect.isclass(item) or inspect.isfunction(item):  # a run is resumed by its names
            provider = "python/" if inspect.isfunction(item) else ""
            spelled = f"{provider}{item.__module__}:{item.__name__}"
            raise InputError(f"{name} was given an object. Give its name: '{spelled}'.")


def as_settings(assignments: Assignments) -> dict[str, object]:
    if isinstance(assignments, Mapping):
        return {name: str(v) if isinstance(v, Path) else v for name, v in assignments.items()}
    settings: dict[str, object] = {}
    for assignment in [assignments] if isinstance(assignments, str) else assignments:
        for part in re.split(r",(?=\s*[\w-]+\s*=)", assignment):
            name, is_set, value = part.partition("=")
            if not is_set:
                raise InputError(f"--set is '{part}'. Write it as NAME=VALUE.")
            settings[name.strip()] = value.strip()
    return settings
