"""Reading a server's error: is it passing, this request's own, or the end of the run?"""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from icubench.models.interface import Outcome

KEY_REFUSED = "The key was refused. Check it."
_LONGEST_MESSAGE = 400
_LONGEST_READ = 4000  # what follows in an error is the request, quoted back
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


# Every server words it in its own way, and rewords it between releases: what was sent, and
# then that there is too much of it; or too much, and then of the context.
_WHAT_WAS_SENT = r"\b(prompts?|inputs?|messages?|sequence|conversation|text|request|context)(\b|_)"
_TOO_MUCH = (
    r"too[ _](long|large|big|many)|exceed|overflow|(longer|larger|greater|more) than"
    r"|(less|fewer) than \d+ tokens|(does not|doesn't|cannot|won't) fit"
)
_THE_CONTEXT = r"context|\bn_ctx|num_ctx|max_(model|seq)_len|(model|sequence|prompt|input) length"
_OVERFLOW = re.compile(
    rf"{_WHAT_WAS_SENT}[^{{}}\":]{{0,60}}?({_TOO_MUCH})"
    rf"|({_TOO_MUCH}|maximum|beyond|\bover\b|reached)[^{{}}\"]{{0,60}}?({_THE_CONTEXT})"
    r"|context (length|window|size|limit) (is|of) |context is full|too many (\w+ )?tokens"
    r"|reduce the (length|size)|token[ _]limit[ _](is )?(exceeded|reached)|tokens_limit_reached"
    r"|maximum number of tokens|max_tokens must be at least 1|range of input length"
    r"|token(s| count)\W* \+ \W*max_(new_)?tokens\W* (parameter )?must",
    re.IGNORECASE,
)
# These use the same words, and say nothing of the prompt's length.
_NOT_AN_OVERFLOW = re.compile(
    r"deadline|timed? ?out|rate.?limit|per.?minute|too many requests|quota|concurren|overloaded"
    r"|schema|grammar",
    re.IGNORECASE,
)
_WRONG_PATH = re.compile(
    r"(unexpected|unknown|invalid|unsupported|unrecogni[sz]ed|no such|wrong) "
    r"(request |api )?(endpoint|route|path|url|method|model)|not[ _]found|does not exist"
    r"|no (route|handler)|cannot post|method not allowed|\b404\b",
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
    said = f"HTTP {status}: {quoted(body)}"
    if status == 200:  # gateways send errors so, with the real status inside or with none
        status = _status_inside(body)
    if status in (404, 405):
        return FaultError(Kind.NOT_FOUND, f"{said} {_CHECK_THE_NAMES}", body)
    if cure := _cure(status, body):
        return FaultError(Kind.FATAL, f"{said} {cure}", body)
    if status == 413 or (status != 429 and _is_overflow(body)):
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


def quoted(body: str) -> str:
    return "".join(filter(str.isprintable, " ".join(body.split())[:_LONGEST_MESSAGE]))


def _status_inside(body: str) -> int:
    if stated := re.search(r'"(?:code|status|status_?[cC]ode)":\s*"?([45]\d\d)\b', body):
        return int(stated[1])
    is_a_page = re.match(r"\s*<(!doctype|html)", body, re.IGNORECASE)
    is_a_proxys_page = re.search(r"\b5\d\d\b|gateway|unavailable", body[:2000], re.IGNORECASE)
    return 404 if _WRONG_PATH.search(body[:2000]) or (is_a_page and not is_a_proxys_page) else 500


def _is_overflow(body: str) -> bool:
    message = body[:_LONGEST_READ]
    return bool(_OVERFLOW.search(message)) and not _NOT_AN_OVERFLOW.search(message)


def _cure(status: int, body: str) -> str | None:
    if 300 <= status < 400:
        return "A redirect is never followed. Give the final address with --base-url."
    if status == 402 or _QUOTA.search(body) or (status == 429 and _DAILY.search(body)):
        return "The quota is spent. Top it up or wait for it to renew."
    about_the_prompt = _FILTERED.search(body) or _is_overflow(body)  # some send these as 403
    if (status in (401, 403) and not about_the_prompt) or _BAD_KEY.search(body):
        return KEY_REFUSED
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
