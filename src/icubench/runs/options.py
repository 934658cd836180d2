"""How to reach and drive a model: the options shared by every command that asks one."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How to reach and drive the model.

    Attributes:
        base_url: Address of an OpenAI-compatible server. Separate replicas with commas.
        concurrency: Most requests in flight at once.
        max_tokens: Most output tokens in a reply, reasoning included.
        temperature: Sampling temperature.
    """

    base_url: str | None = None
    concurrency: int = 8
    max_tokens: int = 4096
    temperature: float = 0.0


DEFAULT_OPTIONS = RunOptions()
