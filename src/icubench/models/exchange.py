"""One request to a model and its reply, in the same terms for every provider."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from icubench.models.interface import Outcome, Prompt, estimate_tokens

Json = dict[str, Any]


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

    reply: Reply
    sent: Json
    received: Any
    server: str
    rewordings: tuple[str, ...] = ()  # how the request was reworded before the server took it
    reused: bool = False  # paid for by another run, and taken from the cache

    @property
    def prompt(self) -> Prompt:
        """The prompt as it was sent, wherever in the body the provider wants it."""
        if "contents" in self.sent:
            return Prompt(self.sent["config"].get("system_instruction", ""), self.sent["contents"])
        said = {message["role"]: message["content"] for message in self.sent["messages"]}
        return Prompt(said.get("system") or self.sent.get("system", ""), said["user"])
