"""What a job knows of a model: it asks, and gets a typed answer or a counted failure."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

ReplyT = TypeVar("ReplyT", bound=BaseModel)

Vectors = NDArray[np.float32]
"""One unit-length row per text."""

WANTED_LENGTH = "wantedLength"  # our own keyword in a schema, which is never sent
LOOSENESS = 3  # how many times its wanted length a text or a list may be before it is cut

_PROSE = f"{string.ascii_letters} ".encode()
_DIGITS_AS_0 = bytes.maketrans(string.digits.encode(), b"0" * 10)
_BLOCK = 8192  # characters


class Outcome(StrEnum):
    OK = "ok"
    TRUNCATED = "truncated"  # the reply ran out of output tokens
    REFUSED = "refused"  # the model declined
    FILTERED = "filtered"  # the provider's content filter stepped in
    OVERFLOW = "overflow"  # the prompt did not fit, or the server cut it
    UNPARSABLE = "unparsable"
    REJECTED = "rejected"  # the server would not serve this one request
    MISSING = "missing"  # no reply is on record


@dataclass(frozen=True)
class Prompt:
    """Put what many prompts share first, so that a server can cache the prefix."""

    system: str
    user: str


@dataclass(frozen=True)
class Answer(Generic[ReplyT]):
    """`value` is set exactly when the outcome is OK; otherwise `detail` says what went wrong."""

    outcome: Outcome
    value: ReplyT | None
    detail: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    key: str = ""  # finds the request and its reply in the run's log
    capped: bool = False  # a text or a list in the value reached its cap, and may be cut there


class Model(Protocol):
    """A job's only way out to the world. Calls may overlap; the run limits how many."""

    async def ask(self, prompt: Prompt, reply: type[ReplyT], *, purpose: str) -> Answer[ReplyT]:
        """Ask for JSON of the type `reply`. Tokens are accounted by `purpose`."""

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """Embed with the run's retriever."""


def short_text(characters: int) -> Any:
    """Annotate a reply's text with the length that the prompt asks for.

    A longer text never fails a reply. It is cut at a looser cap, on every provider alike.
    """
    lengths: Any = {WANTED_LENGTH: characters, "maxLength": characters * LOOSENESS}
    return Field(json_schema_extra=lengths)


def short_list(items: int) -> Any:
    """As `short_text`, for a list."""
    lengths: Any = {WANTED_LENGTH: items, "maxItems": items}
    return Field(json_schema_extra=lengths)


def estimate_tokens(text: str) -> int:
    """A count without the model's tokenizer, meant to err high.

    Many tokenizers spend a token on each digit, each sign and the space before a number, and a
    record is full of them. The rest counts as four characters a token. Prompts are cut to length
    by this count, so a change to it changes what runs ask.
    """
    dense = size = 0
    for start in range(0, len(text), _BLOCK):
        block = text[start : start + _BLOCK]
        counts = _counted_once(block) if len(block) == _BLOCK else _counted(block)
        is_split_number = text[start - 1 : start] == " " and block[0] in string.digits
        dense, size = dense + counts[0] + is_split_number, size + counts[1]
    return dense + (size - dense + 3) // 4


def _counted(text: str) -> tuple[int, int]:
    """The bytes that cost a token each, and all bytes."""
    content = text.encode(errors="replace")
    dense = len(content.translate(None, _PROSE)) + content.translate(_DIGITS_AS_0).count(b" 0")
    return dense, len(content)


_counted_once = lru_cache(maxsize=1024)(_counted)  # a growing prompt begins with the same blocks
