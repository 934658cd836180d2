"""What changes when a user edits the function that stands in for a model."""

import dis
import functools
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from icubench.core.user_code import load_object

_INSTALLED = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)
_ASSIGNMENTS = ("STORE_GLOBAL", "STORE_DEREF")
_CONSTANT = str | bytes | int | float


def identity_of(name: str) -> list[str]:
    """The module that `name` is in, and the user's own code and constants that it leads to."""
    seen, waiting = dict[int, object](), [load_object(name)]
    identity = [_file_text(sys.modules.get(name.partition(":")[0]))]
    while waiting:
        thing = waiting.pop()
        if isinstance(thing, _CONSTANT):
            identity.append(repr(thing))
        elif id(thing) not in seen:
            seen[id(thing)] = thing
            identity += _own_code(thing)
            waiting += _parts(thing)
    return identity


def _own_code(thing: Any) -> list[str]:
    """The text of its file. A function from a notebook has none, so its instructions stand in."""
    if _is_installed(thing):
        return []
    if text := _file_text(thing):
        return [text]
    codes = _nested(thing.__code__) if isinstance(thing, FunctionType) else ()
    return [f"{code.co_code.hex()} {code.co_names} {_constants(code)}" for code in codes]


def _parts(thing: Any) -> list[object]:
    """Lists, dicts and an object's attributes are left out, since they may be tallies."""
    if isinstance(thing, tuple):
        return list(thing)
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if inspect.ismethod(thing):
        return [thing.__func__, thing.__self__]
    if inspect.ismodule(thing):
        return []
    if inspect.isclass(thing):
        members = () if _is_installed(thing) else vars(thing).items()
        methods = [member for _, member in members if callable(member)]
        texts = [text for name, text in members if isinstance(text, str) and name[:2] != "__"]
        return [*thing.__bases__, *methods, *texts]
    wrapped = [inspect.getattr_static(thing, "__wrapped__", None)]
    if not isinstance(thing, FunctionType):
        return [type(thing), *wrapped]
    return wrapped if _is_installed(thing) else [*wrapped, *_named_by(thing)]


def _named_by(function: FunctionType) -> Iterator[object]:
    """Its defaults and the outer variables that it reads, but for those that it also assigns."""
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    steps = [step for code in _nested(function.__code__) for step in dis.get_instructions(code)]
    assigned = {step.argval for step in steps if step.opname in _ASSIGNMENTS}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in assigned:
            with suppress(ValueError):  # a cell that is still empty
                yield cell.cell_contents
    has_a_file = bool(_file_text(function))  # whose text holds its constants
    for step in steps:
        if step.opname == "LOAD_GLOBAL" and step.argval not in assigned:
            value = function.__globals__.get(step.argval)
            if not has_a_file or callable(value) or inspect.ismodule(value):
                yield value


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _nested(inner)


def _constants(code: CodeType) -> list[object]:
    """A set's order, and the address of inner code, change from one process to the next."""
    return [
        sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant
        for constant in code.co_consts
        if not inspect.iscode(constant)
    ]


def _is_installed(thing: Any) -> bool:
    with suppress(OSError, TypeError):
        return inspect.getfile(thing).startswith(_INSTALLED)
    return False


def _file_text(thing: Any) -> str:
    with suppress(OSError, TypeError):
        return Path(inspect.getfile(thing)).read_text(encoding="utf-8", errors="replace")
    return ""
