"""What a provider does: word a request, post it once, and read the reply."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any, TypeVar

from pydantic import TypeAdapter

from icubench.core.errors import missing_extra
from icubench.models.exchange import Json, Reply, Request
from icubench.models.faults import FaultError, Kind, quoted
from icubench.models.interface import Outcome, Prompt
from icubench.models.policy import Policy
from icubench.models.rewordings import Rewordings
from icubench.models.servers import ServerFacts
from icubench.models.spec import ModelSpec, Settings

T = TypeVar("T")

_REPLY = TypeAdapter(Reply)
_FILTER = (
    "filter|safe|sensitive|block|prohibit|recitation|guardrail|moderat|policy|censor|flagged"
    "|toxic|blacklist|violat|inappropriate|inspection|harm|risk"
)
_GAVE_UP = (
    "error|abort|fail|cancel|time.?out|interrupt|insufficient|overload|rate.?limit|terminat"
    "|exception|crash|kill|shutdown|preempt|disconnect|unavailable|memory|^oom|deadline"
)
_ENDINGS = {  # the first that fits decides, so that ERROR_TOXIC is a filter
    "refus": Outcome.REFUSED,
    _FILTER: Outcome.FILTERED,
    _GAVE_UP: None,
    "length|max|limit|exceed|truncat|incomplete|repetition": Outcome.TRUNCATED,
}


class Provider(ABC):
    one_at_a_time = False
    writes_cache = False  # whether it asks for prompts to be kept, which costs extra

    def __init__(self, spec: ModelSpec, settings: Settings, policy: Policy, timeout: float) -> None:
        self.spec, self.settings, self.policy, self.timeout = spec, settings, policy, timeout

    @abstractmethod
    def body(self, request: Request, rewordings: Rewordings) -> Json: ...

    @abstractmethod
    async def post(self, server: str, body: Json) -> Any:
        """The reply as JSON, or a `FaultError`. Retrying is the caller's business."""

    @abstractmethod
    def read(self, received: Any) -> Reply: ...

    @abstractmethod
    def check(self) -> None:
        """Say what is missing (an extra, a key), without loading weights or connecting."""

    @abstractmethod
    def prepare(self) -> None:
        """Load what calls will need, or say what is missing."""

    def is_hosted(self, server: str) -> bool:
        """Whether the server is the provider's own."""
        return False

    def may_cut_prompts(self, server: str) -> bool:
        """Whether the server may be one that answers the part of a prompt that fits."""
        return False

    def known_weights(self) -> str:
        """What shows, without asking a server, that two runs had the same weights; or nothing."""
        return ""

    def author(self) -> str:
        """Who answers, where that is known better than a reply tells."""
        return ""

    def key_advice(self) -> str:
        """What to add when a server refuses the key."""
        return ""

    async def facts(self, server: str, earlier: ServerFacts | None = None) -> ServerFacts:
        """What the server tells of itself. With `earlier`, only what may have changed is asked."""
        return ServerFacts()

    async def model_names(self, server: str) -> list[str]:
        """What a self-hosted server says that it serves."""
        return []

    async def close(self) -> None:  # noqa: B027 (only servers have connections)
        """Let go of any connections."""


def require_extra(spec: ModelSpec, *modules: str) -> None:
    """Each provider's extra has the provider's name."""
    try:
        installed = all(map(find_spec, modules))
    except ModuleNotFoundError:  # the package above it
        installed = False
    if not installed:
        raise missing_extra(spec.provider, str(spec))


def messages(prompt: Prompt) -> list[dict[str, str]]:
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    return [*system, {"role": "user", "content": prompt.user}]


def overlaid(body: Mapping[str, Any], extra: Mapping[str, Any]) -> Json:
    """`body` with `extra` merged into it, and without the keys whose value is None."""
    merged = {**body, **extra}
    for key in body.keys() & extra.keys():
        if isinstance(body[key], dict) and isinstance(extra[key], dict):
            merged[key] = overlaid(body[key], extra[key])
    return {key: value for key, value in merged.items() if value is not None}


def outcome_of(ending: object) -> Outcome:
    """Sort a finish reason by its meaning. After one that says nothing, the text decides."""
    word = str(ending).lower()
    fitting = (outcome for words, outcome in _ENDINGS.items() if re.search(words, word))
    if (outcome := next(fitting, Outcome.OK)) is None:
        raise FaultError(Kind.BROKEN, f"The server gave up in the middle of a reply ({word[:40]}).")
    return outcome


def finished(outcome: Outcome, ending: str | None, **parts: Any) -> Reply:
    """A reply from the parts a server gave. A text of the wrong type is a `ValueError`."""
    detail = "" if outcome is Outcome.OK else f"The server ended the reply with '{ending}'."
    given = {
        name: token_count(part) if name.endswith("_tokens") else part
        for name, part in parts.items()
        if part is not None
    }
    return _REPLY.validate_python({"outcome": outcome, "detail": detail, **given})


def token_count(reported: object) -> int:
    """0 for what is no count, such as the -1 that some servers report. It is then estimated."""
    return int(reported) if isinstance(reported, int | float) and 0 < reported < 10**9 else 0


def understood(read: Callable[[object], T], received: object) -> T:
    try:
        return read(received)
    except (LookupError, TypeError, AttributeError, ValueError):
        said = quoted(json.dumps(received, default=str))
        raise FaultError(
            Kind.BROKEN, f"The reply is not in this provider's protocol: {said}"
        ) from None
