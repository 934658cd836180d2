"""The command that is being carried out, in a form that can be saved and called again."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

_Value = TypeVar("_Value")


class Call(NamedTuple):
    command: str  # the name of a function of `icubench.api`
    arguments: Sequence[Any]
    keywords: Mapping[str, Any]


CURRENT_CALL = ContextVar[Call | None]("current_call", default=None)


@contextmanager
def holding(variable: ContextVar[_Value], value: _Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
