"""How to reach and drive a model: the options shared by every command that asks one."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from icubench.core.errors import InputError, as_flag
from icubench.core.user_files import MIB
from icubench.core.user_json import check_nesting, parse_json
from icubench.models.spec import ModelSpec, Settings, parse_spec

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
        api_key_env: The environment variable that holds this server's key.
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
        same_code: Keep the saved answers although your own model or system has changed.
        no_cache: Neither read nor write the cache that runs share.
        allow_remote: Hosts that may receive restricted data, with commas between them.
        requests_per_minute: Most requests to start in a minute.
        tokens_per_minute: Most input and output tokens to use in a minute.
        timeout: Seconds to wait for one reply.
        retries: How many times to repeat a request after a passing fault.
        ray: Address of a Ray cluster to spread the jobs over.
    """

    base_url: str | None = None
    api_key_env: str | None = None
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
    same_code: bool = False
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
            raise InputError(f"{as_flag(name)} is {value}. Give a number {least}.")

    def model(self, spec: str) -> ModelSpec:
        return parse_spec(spec, self.base_url, self.api_key_env)

    @property
    def first_flag_given(self) -> str | None:
        """For work that asks no model, and so must not accept one of these in silence."""
        given = (field.name for field in fields(self) if getattr(self, field.name) != field.default)
        return next(map(as_flag, given), None)


DEFAULT_OPTIONS = RunOptions()


class ModelOptions(TypedDict, total=False):
    """The flags under "Model" in a command's --help, as keyword arguments."""

    base_url: str | Sequence[str] | None
    api_key_env: str | None
    concurrency: int
    max_tokens: int
    context_tokens: int | None
    temperature: float
    reasoning: str | None
    extra_body: str | Mapping[str, object] | None
    repeats: int
    dry_run: bool
    budget: float | None
    price: str | Sequence[float] | None
    retry_failed: bool
    same_code: bool
    no_cache: bool
    allow_remote: str | None
    requests_per_minute: float | None
    tokens_per_minute: float | None
    timeout: float
    retries: int
    ray: str | None


def run_options(given: ModelOptions) -> RunOptions:
    return RunOptions(**{name: as_flag_value(value) for name, value in given.items()})


def as_flag_value(value: object) -> Any:
    """A list or a table, as it is written on a command line."""
    check_nesting(value, "An option's value")
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return json.dumps(dict(value), default=str) if isinstance(value, Mapping) else value


def reply_settings(options: RunOptions) -> Settings:
    """The options that shape a reply, as opposed to how it is fetched."""
    if len(options.extra_body or "") > MIB:
        raise InputError("--extra-body is past the limit of 1 MiB. Give only the model's settings.")
    try:
        extra = parse_json(options.extra_body or "{}", "--extra-body")
    except ValueError:
        extra = None
    if not isinstance(extra, dict):
        raise InputError("""--extra-body is not a JSON object. Write it as '{"top_p": 0.9}'.""")
    for cure, keys in _NOT_IN_EXTRA_BODY.items():
        if taken := extra.keys() & keys:
            raise InputError(f"--extra-body cannot set '{min(taken)}'. {cure}")
    return Settings(options.max_tokens, float(options.temperature), options.reasoning, extra)
