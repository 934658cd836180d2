"""Following a user's object to the functions that it calls and the variables that those read.

A file does not tell all: a notebook has none, a setting may come from the environment, and a
module that was edited after its import still runs as it was.
"""

import argparse
import functools
import hashlib
import inspect
import re
import string
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from icubench.core.files import digest
from icubench.core.own_code.instructions import Names, as_text, names_in
from icubench.core.own_code.modules import Modules, is_of_python
from icubench.core.user_code import load_object

_Named = Iterator[tuple[str, object]]
_Defined = type | FunctionType | ModuleType

_PLAIN = str | bytes | int | float | complex | PurePath | Enum | np.generic | None
_COLLECTIONS = (list, tuple, set, frozenset, deque, dict)
_HOLDERS_OF_SETTINGS = SimpleNamespace | argparse.Namespace | string.Template
_WRAPPERS: dict[Any, tuple[str, ...]] = {
    functools.partial: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
    staticmethod | classmethod: ("__func__",),
    property: ("fget",),
    functools.cached_property: ("func",),
}
_SECRET = re.compile(r"(key|token|secret|password|authorization)\W*$", re.IGNORECASE)
_ADDRESS = re.compile(r" at 0x\w+")
_MOST_VARIABLES = 5000  # the nearest to the object, since they are met breadth first
_MOST_KEYS_NAMED = 100
_LONGEST_KEY_NAMED = 30  # names are saved, and a longer one may be an API key
_CLOCK_READINGS = (1.7e9, 4e9)  # in seconds since 1970: from 2023 to 2096
_MOST_LEVELS = 20  # of collections in collections
_MOST_DOTS = 3  # in a name such as `package.module.SETTING`


class Variables:
    def __init__(self, modules: Modules) -> None:
        self.digests: dict[str, str] = {}  # by a name such as `my_model.client.temperature`
        self.code_without_a_file: set[str] = set()
        self._modules = modules
        self._opened: dict[int, object] = {}  # held, so that no other object gets the same id
        self._waiting: deque[tuple[str, object]] = deque()
        self._folder = ""

    def follow(self, name: str) -> None:
        found, module = load_object(name), name.partition(":")[0]
        self._modules.add(module, even_if_installed=True)
        # Paths are told without the project's folder, so that moving it is no edit.
        file = getattr(sys.modules.get(module.partition(".")[0]), "__file__", None)
        self._folder = str(Path(file).absolute().parent if file else Path.cwd())
        self._waiting.append((name.replace(":", "."), found))
        while self._waiting and len(self.digests) < _MOST_VARIABLES:
            path, value = self._waiting.popleft()
            with suppress(Exception):  # any object may refuse to be looked at, in its own way
                if path not in self.digests and not self._is_left_out(path, value):
                    self.digests[path] = digest(self._described(path, value))[:16]

    def _is_left_out(self, path: str, value: object) -> bool:
        """A new key changes no reply, and no trace of one is saved. Nor does the time of day."""
        if isinstance(value, str) and _SECRET.search(path):
            return True
        if isinstance(value, float) and _CLOCK_READINGS[0] < value < _CLOCK_READINGS[1]:
            return True  # also one that a library took, such as a progress bar's start
        return path.rpartition(".")[2] in self._modules.never_the_same and not callable(value)

    def _described(self, path: str, value: Any, level: int = 0) -> object:
        """What the value itself holds. Its parts that have names wait for their own turn."""
        if isinstance(value, _PLAIN):
            return repr(value).replace(self._folder, "")
        if isinstance(value, re.Pattern):
            return repr((value.pattern, value.flags))
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return hashlib.sha256(np.ascontiguousarray(value).view(np.uint8).data).hexdigest()
        if isinstance(value, _COLLECTIONS) and not _has_named_keys(value):
            return self._items(path, value, level)
        parts = dict(self._parts(path, value)) if id(value) not in self._opened else {}
        self._opened[id(value)] = value
        self._waiting += parts.items()
        return self._kind(value)

    def _items(self, path: str, items: Any, level: int) -> object:
        if level > _MOST_LEVELS or (level and id(items) in self._opened):
            return None
        if not isinstance(items, tuple | frozenset):  # only the others can hold themselves
            self._opened[id(items)] = items
        if isinstance(items, set | frozenset):
            return sorted(repr(item) for item in items if isinstance(item, _PLAIN))
        listed = list(items.items() if isinstance(items, dict) else items)
        return [self._described(f"{path}[{n}]", item, level + 1) for n, item in enumerate(listed)]

    def _kind(self, value: Any) -> object:
        if isinstance(value, dict):
            return sorted(value)
        if isinstance(value, FunctionType) and self._is_own(value):
            code = as_text(value.__code__)
            if not self._modules.has_a_file(_module_of(value)):
                self.code_without_a_file.add(code)
            return code
        if isinstance(value, type) and self._is_own(value):
            fields = _ADDRESS.sub("", repr(inspect.get_annotations(value)))
            return [fields, [name for name in vars(value) if not _is_special(name)]]
        if isinstance(value, ModuleType):
            return value.__name__
        return (value if isinstance(value, type | FunctionType) else type(value)).__qualname__

    def _parts(self, path: str, value: Any) -> _Named:
        if isinstance(value, dict):
            yield from ((f"{path}[{key!r}]", item) for key, item in list(value.items()))
        elif isinstance(value, ModuleType):
            self._modules.add(value.__name__)
        elif isinstance(value, FunctionType):
            yield from self._read_by(path, value)
        elif isinstance(value, type):
            yield from self._members(value)
        else:
            attributes = dict(self._attributes(value))
            yield f"{path}.__class__", type(value)
            yield f"{path}.__dict__", sorted(attributes)  # a new one may hide the class's default
            yield from ((f"{path}.{name}", part) for name, part in attributes.items())

    def _members(self, kind: type) -> _Named:
        if self._is_own(kind):
            path = f"{kind.__module__}.{kind.__qualname__}"
            yield from ((f"{path}.__bases__[{n}]", base) for n, base in enumerate(kind.__bases__))
            for name, member in vars(kind).items():
                if isinstance(member, FunctionType) or not _is_special(name):
                    yield f"{path}.{name}", member

    def _attributes(self, value: Any) -> _Named:
        """Of a library's object only the public ones: the rest are connections and the like."""
        for wrapper, names in _WRAPPERS.items():
            if isinstance(value, wrapper):
                yield from ((name, getattr(value, name)) for name in names)
                return
        kind = type(value)
        is_own = self._is_own(kind)
        has_settings = isinstance(value, _HOLDERS_OF_SETTINGS) or not is_of_python(kind.__module__)
        slots = [name for name, slot in vars(kind).items() if inspect.ismemberdescriptor(slot)]
        held = {name: getattr(value, name, None) for name in slots}
        for name, part in {**held, **getattr(value, "__dict__", {})}.items():
            is_public = has_settings and not name.startswith("_")
            if name == "__wrapped__" or is_public or (is_own and not _is_special(name)):
                yield name, part

    def _read_by(self, path: str, function: FunctionType) -> _Named:
        """Its defaults and the outer variables that it reads, but for those it also assigns."""
        code, is_own = function.__code__, self._is_own(function)
        outer = {"__wrapped__": vars(function).get("__wrapped__")}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a cell that is still empty
                outer[name] = cell.cell_contents
        if not is_own:  # perhaps a library's decorator, around a function of the user's
            functions = ((name, f) for name, f in outer.items() if isinstance(f, FunctionType))
            yield from ((f"{path}.{name}", wrapped) for name, wrapped in functions)
            return
        names = names_in(code)
        self._modules.add_imports(names, function.__globals__.get("__package__"))
        arguments = reversed(code.co_varnames[: code.co_argcount])
        outer |= zip(arguments, reversed(function.__defaults__ or ()), strict=False)
        outer |= function.__kwdefaults__ or {}
        outer |= {name: held for name, held in vars(function).items() if not _is_special(name)}
        yield from ((f"{path}.{n}", held) for n, held in outer.items() if n not in names.assigned)
        yield from self._globals(function.__globals__, names.globals_read, names)

    def _globals(
        self, module: dict[str, Any], read: tuple[str, ...], names: Names, level: int = 0
    ) -> _Named:
        for name in read:
            if name not in module or name in names.assigned or _is_special(name):
                continue
            yield f"{module.get('__name__')}.{name}", (value := module[name])
            if isinstance(value, ModuleType) and level < _MOST_DOTS and self._is_own(value):
                yield from self._globals(vars(value), names.attributes, names, level + 1)

    def _is_own(self, defined: _Defined) -> bool:
        return self._modules.add(_module_of(defined))


def _module_of(defined: _Defined) -> str:
    """A decorator may copy a function's `__module__`, but not its globals."""
    if isinstance(defined, FunctionType):
        return str(defined.__globals__.get("__name__"))
    return defined.__name__ if isinstance(defined, ModuleType) else str(defined.__module__)


def _has_named_keys(value: object) -> bool:
    """Then each entry is a variable of its own, so that a tally hides no setting beside it."""
    if not isinstance(value, dict) or not 0 < len(value) <= _MOST_KEYS_NAMED:
        return False
    return all(isinstance(key, str) and _is_a_name(key) for key in value)


def _is_a_name(key: str) -> bool:
    return len(key) <= _LONGEST_KEY_NAMED and key.replace("-", "_").isidentifier()


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")
