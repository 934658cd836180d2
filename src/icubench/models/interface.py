"""What a job knows of a model: it asks, and gets a typed answer or a counted failure."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

ReplyT = TypeVar("ReplyT", bound=BaseModel)

Vectors = NDArray[np.float32]
"""One unit-length row per text."""

WANTED_LENGTH = "wantedLength"  # our own keyword in a schema, which is never sent
LOOSENESS = 3  # how many times its wanted length a text or a list may be before it is cut

_LOWER_CASE = 0x20  # the bit that makes an ASCII letter small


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
    if not text:
        return 0
    content = np.frombuffer(text.encode(errors="replace"), np.uint8)
    # Bytes wrap around below 0, so one comparison tests both ends of a range.
    is_letter, is_digit = (content | _LOWER_CASE) - ord("a") < 26, content - ord("0") < 10
    is_space = content == ord(" ")
    prose = np.count_nonzero(is_letter | is_space) - np.count_nonzero(is_space[:-1] & is_digit[1:])
    dense = len(content) - int(prose)
    return dense + (len(content) - dense + 3) // 4
