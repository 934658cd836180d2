"""Reading a server's error: is it passing, this request's own, or the end of the run?"""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from icubench.models.interface import Outcome

_LONGEST_MESSAGE = 400
_CHECK_THE_NAMES = "Check the model's name, and the address (most servers want it to end in /v1)."


class Kind(Enum):
    BUSY = auto()  # slow down and try again
    BROKEN = auto()  # a server error or a garbled reply: try again
    TIMED_OUT = auto()  # try again, though the server may yet finish the reply and bill it
    UNREACHABLE = auto()  # try again, on another replica if there is one
    OVERFLOW = auto()
    TRUNCATED = auto()
    FILTERED = auto()
    INVALID = auto()  # the request was not accepted; perhaps for one of its parameters
    NOT_FOUND = auto()  # no such model or path
    FATAL = auto()  # no request can succeed until the user acts


COUNTED = {
    Kind.OVERFLOW: Outcome.OVERFLOW,
    Kind.TRUNCATED: Outcome.TRUNCATED,
    Kind.FILTERED: Outcome.FILTERED,
}
"""Faults that are the request's own beyond doubt: counted, and never retried unchanged."""


class FaultError(Exception):
    """A call that brought no reply. `body` is all that the server said."""

    def __init__(self, kind: Kind, message: str, body: str = "", wait: float | None = None) -> None:
        super().__init__(message)
        self.kind, self.body, self.wait = kind, body, wait


_OVERFLOW = re.compile(
    "context_length_exceeded"  # OpenAI
    "|(prompt|input) is too long|exceed context limit"  # Anthropic
    "|maximum number of tokens"  # Gemini
    "|maximum (context|model) length|max_tokens must be at least 1"  # vLLM
    "|exceed_context_size_error"  # llama.cpp
    r"|token(s| count)\W* \+ \W*max_(new_)?tokens\W* (parameter )?must"  # Together, TGI
    "|(exceeds?|longer than) (the |this )?(model's |available )?context",  # Ollama, SGLang
    re.IGNORECASE,
)
_TRUNCATED = "max_tokens or model output limit was reached"  # OpenAI, when reasoning takes it all
_FILTERED = re.compile("content_filter|content_policy_violation|invalid_prompt|ResponsibleAIPolicy")
# Gemini words its per-minute limit as OpenAI words a spent quota, and only the id tells them apart.
_QUOTA = re.compile(
    "insufficient_quota|billing_hard_limit|credit balance is too low|API usage limits"
    "|spend_limit_reached"
    "|^(?!.*(PerMinute|retry)).*exceeded your current quota",
    re.IGNORECASE | re.DOTALL,
)
# Read in a 429 only, since elsewhere it may be a dose that the server quotes.
_DAILY = re.compile("per ?day|daily (quota|limit)", re.IGNORECASE)
_BAD_KEY = re.compile("API_KEY_INVALID|API key not valid")  # Gemini sends these as 400
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def classify(status: int, headers: Mapping[str, str], body: str) -> FaultError:
    """The body is read before the status, since llama.cpp has sent overflows as 500."""
    line = "".join(filter(str.isprintable, " ".join(body.split())[:_LONGEST_MESSAGE]))
    said = f"HTTP {status}: {line}"
    if status in (404, 405):
        return FaultError(Kind.NOT_FOUND, f"{said} {_CHECK_THE_NAMES}", body)
    if cure := _cure(status, body):
        return FaultError(Kind.FATAL, f"{said} {cure}", body)
    if status == 413 or (status != 429 and _OVERFLOW.search(body)):
        kind = Kind.OVERFLOW
    elif _TRUNCATED in body:
        kind = Kind.TRUNCATED
    elif _FILTERED.search(body):
        kind = Kind.FILTERED
    elif status == 429 and "Request too large" in body:  # more than a whole minute's tokens
        kind = Kind.INVALID
    elif status in (429, 503, 529):
        kind = Kind.BUSY
    else:
        kind = Kind.BROKEN if status in (408, 409) or status >= 500 else Kind.INVALID
    return FaultError(kind, said, body, _asked_wait(headers, body))


def _cure(status: int, body: str) -> str | None:
    if 300 <= status < 400:
        return "A redirect is never followed. Give the final address with --base-url."
    if status == 402 or _QUOTA.search(body) or (status == 429 and _DAILY.search(body)):
        return "The quota is spent. Top it up or wait for it to renew."
    about_the_prompt = _FILTERED.search(body) or _OVERFLOW.search(body)  # some send these as 403
    if (status in (401, 403) and not about_the_prompt) or _BAD_KEY.search(body):
        return "The key was refused. Check it."
    return None


def _asked_wait(headers: Mapping[str, str], body: str) -> float | None:
    """Seconds, from any of the ways in which providers state a wait."""
    if milliseconds := headers.get("retry-after-ms"):
        return _duration(f"{milliseconds}ms")
    if after := headers.get("retry-after"):
        try:
            return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
        except ValueError:
            return _duration(f"{after}s")
    if delay := re.search(r'"retryDelay":\s*"([^"]+)"', body):
        return _duration(delay[1])
    for limit in ("requests", "tokens"):
        if headers.get(f"x-ratelimit-remaining-{limit}") == "0":
            return _duration(headers.get(f"x-ratelimit-reset-{limit}", ""))
    return None


def _duration(text: str) -> float | None:
    parts = _DURATION.findall(text)
    return sum(float(number) * _SECONDS[unit] for number, unit in parts) if parts else None
