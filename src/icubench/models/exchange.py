"""One request to a model and its reply, in the same terms for every provider."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from icubench.models.interface import Outcome, Prompt, estimate_tokens
from icubench.models.schemas import Json as Json
from icubench.models.schemas import lengths_in_words


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    reply_type: type[BaseModel]

    @property
    def estimated_tokens(self) -> int:
        lengths = lengths_in_words(self.reply_type)
        return sum(map(estimate_tokens, (self.prompt.system, self.prompt.user, lengths)))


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
    cache_write_tokens: int = 0  # the part of the input that it bills extra to keep
    reasoning_tokens: int = 0
    model: str = ""  # who answered, as far as the server tells
    weights: str = ""  # their digest or their file's name, where the server tells that too
    seconds: float = 0.0  # from sending to the whole reply; 0 in a batch file
    at: str = ""  # when it arrived, in UTC


@dataclass(frozen=True)
class Exchange:
    """What a run keeps of one call: its own reading, and both bodies as they crossed the wire."""

    reply: Reply
    sent: Json
    received: Any
    server: str
    rewordings: tuple[str, ...] = ()  # how the request was reworded before the server took it
    reused: bool = False  # paid for by another run, and taken from the cache
    set_aside: bool = False  # paid for, but given by another model than the run's

    @property
    def prompt(self) -> Prompt:
        """The prompt as it was sent, wherever in the body the provider wants it."""
        if "contents" in self.sent:
            return Prompt(self.sent["config"].get("system_instruction", ""), self.sent["contents"])
        said = {message["role"]: message["content"] for message in self.sent.get("messages", ())}
        system = said.get("system") or self.sent.get("system", "")
        return Prompt(_as_text(system), _as_text(said.get("user", "")))


def _as_text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(block["text"] for block in content)
