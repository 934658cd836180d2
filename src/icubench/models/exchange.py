"""One request to a model and its reply, in the same terms for every provider."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from icubench.models.interface import Outcome, Prompt, estimate_tokens

Json = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    """What the user asks for. A server may refuse some of it; `Exchange.sent` is what went out."""

    max_tokens: int
    temperature: float
    reasoning: str | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    reply_type: type[BaseModel]

    @property
    def estimated_tokens(self) -> int:
        return estimate_tokens(self.prompt.system) + estimate_tokens(self.prompt.user)


@dataclass(frozen=True)
class Reply:
    """`outcome` is OK if the model finished its turn, whether or not `text` can be parsed."""

    outcome: Outcome
    text: str = ""
    reasoning: str = ""
    detail: str = ""
    input_tokens: int = 0
    output_tokens: int = 0  # reasoning included
    cached_tokens: int = 0  # the part of the input that the provider bills at its cache rate


@dataclass(frozen=True)
class Exchange:
    """What a run keeps of one call: its own reading, and both bodies as they crossed the wire."""

    prompt: Prompt
    reply: Reply
    sent: Json
    received: Any
    server: str
    reused: bool = False  # paid for by another run, and taken from the cache
