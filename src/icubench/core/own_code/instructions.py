"""Reading compiled Python, which is all that there is of a function from a notebook."""

import dis
import inspect
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

_ASSIGNING_OUTSIDE = ("STORE_GLOBAL", "STORE_DEREF")
_LOADING_A_NAME = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD")
_IMPORTING_BY_CALL = ("import_module", "__import__")
_NEW_IN_EACH_PROCESS = {
    *("time", "time_ns", "monotonic", "perf_counter", "strftime", "now", "utcnow", "today"),
    *("uuid1", "uuid4", "token_hex", "getpid", "gethostname"),
    *("mkdtemp", "mkstemp", "mktemp", "TemporaryDirectory", "NamedTemporaryFile"),
    *("getsockname", "server_port", "server_address"),  # a port that the system chose
}


class Names(NamedTuple):
    """What a piece of code mentions, inner functions included."""

    imported: tuple[str, ...]  # modules, or things in them. Relative ones begin with dots
    globals_read: tuple[str, ...]
    attributes: tuple[str, ...]
    assigned: frozenset[str]  # outer variables
    never_the_same: frozenset[str]  # assigned from the clock, the process's number or the like


@lru_cache(maxsize=1024)
def names_in(code: CodeType) -> Names:
    steps = [
        step
        for inner in _nested(code)
        for step in dis.get_instructions(inner)
        if step.opname != "EXTENDED_ARG"
    ]

    def named_by(*operations: str) -> tuple[str, ...]:
        return tuple(sorted({step.argval for step in steps if step.opname in operations}))

    return Names(
        imported=tuple(_imported(steps)),
        globals_read=named_by("LOAD_GLOBAL"),
        attributes=named_by("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"),
        assigned=frozenset(named_by(*_ASSIGNING_OUTSIDE)),
        never_the_same=_never_the_same(steps),
    )


def as_text(code: CodeType) -> str:
    """The same wherever the code stands in its file, and in every process."""
    return repr([(c.co_code, c.co_names, c.co_varnames, _constants(c)) for c in _nested(code)])


def _imported(steps: list[dis.Instruction]) -> Iterator[str]:
    for at, step in enumerate(steps[:-1]):
        if step.opname == "IMPORT_NAME":  # its level and its `from` list are loaded just before
            module = "." * steps[at - 2].argval + step.argval
            yield module
            between = "." if step.argval else ""
            yield from (f"{module}{between}{name}" for name in steps[at - 1].argval or ())
        elif step.opname in _LOADING_A_NAME and step.argval in _IMPORTING_BY_CALL:
            argument = steps[at + 2 if steps[at + 1].opname == "PUSH_NULL" else at + 1]
            if argument.opname == "LOAD_CONST" and isinstance(argument.argval, str):
                yield argument.argval


def _never_the_same(steps: list[dis.Instruction]) -> frozenset[str]:
    found, is_new = set[str](), False
    for step, following in pairwise(steps):
        if step.opname in _LOADING_A_NAME:
            is_new |= step.argval in _NEW_IN_EACH_PROCESS or step.argval in found
        elif step.opname.startswith(("STORE_", "POP_", "RETURN_")):  # the end of an expression
            if is_new and step.opname in ("STORE_NAME", "STORE_GLOBAL", "STORE_ATTR"):
                found.add(step.argval)
            is_new &= following.opname.startswith("STORE_")  # as in `handle, path = mkstemp()`
    return frozenset(found)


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
