"""What a provider does: word a request, post it once, and read the reply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any, TypeVar

from pydantic import TypeAdapter

from icubench.core.errors import missing_extra
from icubench.models.exchange import Json, Reply, Request
from icubench.models.faults import FaultError, Kind
from icubench.models.interface import Outcome, Prompt
from icubench.models.policy import Policy
from icubench.models.rewordings import Rewordings
from icubench.models.spec import ModelSpec, Settings

T = TypeVar("T")

_REPLY = TypeAdapter(Reply)


class Provider(ABC):
    one_at_a_time = False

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

    @property
    def may_cut_prompts(self) -> bool:
        """Whether the server may be one that answers the part of a prompt that fits."""
        return False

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


def finished(outcome: Outcome, ending: str | None, **parts: Any) -> Reply:
    """A reply from the parts a server gave. A part of the wrong type is a `ValueError`."""
    detail = "" if outcome is Outcome.OK else f"The server ended the reply with '{ending}'."
    given = {name: part for name, part in parts.items() if part is not None}
    return _REPLY.validate_python({"outcome": outcome, "detail": detail, **given})


def understood(read: Callable[[object], T], received: object) -> T:
    try:
        return read(received)
    except (LookupError, TypeError, AttributeError, ValueError):
        raise FaultError(Kind.BROKEN, "The reply is not in this provider's protocol.") from None
