"""How to reach and drive a model: the options shared by every command that asks one."""

import json
import math
from dataclasses import dataclass

from icubench.core.errors import InputError
from icubench.models.spec import Settings

_POSITIVE = (
    "concurrency",
    "max_tokens",
    "context_tokens",
    "repeats",
    "requests_per_minute",
    "tokens_per_minute",
    "timeout",
)
_NOT_NEGATIVE = ("temperature", "budget", "retries")
_TEXT_EXAMPLES = {
    "base_url": "'http://127.0.0.1:8000/v1,http://127.0.0.1:8001/v1'",
    "extra_body": """'{"top_p": 0.9}'""",
    "price": "'0.5,2'",
    "allow_remote": "'HOST,HOST'",
}
_NOT_IN_EXTRA_BODY = {
    "Remove it.": {"model", "messages", "stream", "n"},
    # A budget counts on the longest reply that --max-tokens allows.
    "Give --max-tokens.": {
        "max_tokens",
        "max_completion_tokens",
        "max_output_tokens",
        "max_new_tokens",
    },
    "It is saved with the run, so put keys in the provider's environment variable.": {
        "api_key",
        "http_options",
        "extra_headers",
    },
}


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How to reach and drive the model.

    Attributes:
        base_url: Address of the model's server. Separate replicas with commas.
        concurrency: Most requests in flight at once. Fewer are sent while the server is busy.
        max_tokens: Most output tokens in a reply, reasoning included.
        context_tokens: The model's context window, which the Oracle and full-truncated fit their
            prompts to. Default: 128,000.
        temperature: Sampling temperature.
        reasoning: Reasoning effort, in the provider's words (low, medium, high).
        extra_body: A JSON object laid over every request. A null removes a parameter.
        repeats: How many independent times to predict. Labellers and judges work once.
        dry_run: Count calls, tokens and price without calling the model.
        budget: Most US dollars that the output folder may cost, earlier attempts included.
        price: US dollars for a million input tokens and a million output tokens, as IN,OUT.
        retry_failed: Ask again wherever an earlier attempt ended in a failure.
        no_cache: Neither read nor write the cache that runs share.
        allow_remote: Hosts that may receive restricted data, with commas between them.
        requests_per_minute: Most requests to start in a minute.
        tokens_per_minute: Most input and output tokens to use in a minute.
        timeout: Seconds to wait for one reply.
        retries: How many times to repeat a request after a passing fault.
        ray: Address of a Ray cluster to spread the jobs over.
    """

    base_url: str | None = None
    concurrency: int = 8
    max_tokens: int = 4096
    context_tokens: int | None = None
    temperature: float = 0.0
    reasoning: str | None = None
    extra_body: str | None = None
    repeats: int = 1
    dry_run: bool = False
    budget: float | None = None
    price: str | None = None
    retry_failed: bool = False
    no_cache: bool = False
    allow_remote: str | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    timeout: float = 600.0
    retries: int = 8
    ray: str | None = None

    def __post_init__(self) -> None:
        for name in _POSITIVE + _NOT_NEGATIVE:
            value = getattr(self, name)
            if value is None or 0 < value < math.inf or (value == 0 and name in _NOT_NEGATIVE):
                continue
            least = "above 0" if name in _POSITIVE else "of 0 or more"
            raise InputError(f"--{name.replace('_', '-')} is {value}. Give a number {least}.")
        for name, example in _TEXT_EXAMPLES.items():
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"{name} is text, as on the command line. Write it as {example}.")


DEFAULT_OPTIONS = RunOptions()


def reply_settings(options: RunOptions) -> Settings:
    """The options that shape a reply, as opposed to how it is fetched."""
    try:
        extra = json.loads(options.extra_body or "{}")
    except ValueError:
        extra = None
    if not isinstance(extra, dict):
        example = _TEXT_EXAMPLES["extra_body"]
        raise InputError(f"--extra-body is not a JSON object. Write it as {example}.")
    for cure, keys in _NOT_IN_EXTRA_BODY.items():
        if taken := extra.keys() & keys:
            raise InputError(f"--extra-body cannot set '{min(taken)}'. {cure}")
    return Settings(options.max_tokens, float(options.temperature), options.reasoning, extra)
