"""Reading a server's error: is it passing, this request's own, or the end of the run?"""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from icubench.models.complaints import is_overflow, without_echo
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
    KEY_REFUSED = auto()
    FATAL = auto()  # for any other reason, no request can succeed until the user acts


COUNTED = {
    Kind.OVERFLOW: Outcome.OVERFLOW,
    Kind.TRUNCATED: Outcome.TRUNCATED,
    Kind.FILTERED: Outcome.FILTERED,
}
"""Faults that are the request's own beyond doubt: counted, and never retried unchanged."""


class FaultError(Exception):
    """A call that brought no reply.

    `body` is all that the server said, and `complaint` the part that does not quote the prompt.
    """

    def __init__(
        self,
        kind: Kind,
        message: str,
        body: str = "",
        wait: float | None = None,
        complaint: str | None = None,
    ) -> None:
        super().__init__(message)
        self.kind, self.body, self.wait = kind, body, wait
        self.complaint = body if complaint is None else complaint


_WRONG_PATH = re.compile(
    r"(unexpected|unknown|invalid|unsupported|unrecogni[sz]ed|no such|wrong) "
    r"(request |api )?(endpoint|route|path|url|method|model)|not[ _]found|does not exist"
    r"|no (route|handler)|cannot post|method not allowed|\b404\b",
    re.IGNORECASE,
)
_PASSING_TROUBLE = re.compile(
    r"\b5\d\d\b|gateway|unavailable|upstream|provider|internal|server.error|overload|busy|loading"
    r"|timed? ?out|deadline|temporar|again|retry|later|rate.?limit|too many|capacity|memory|crash",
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


def classify(
    status: int, headers: Mapping[str, str], body: str, sent: str = "", *, is_proven: bool = True
) -> FaultError:
    """The body is read before the status, since llama.cpp has sent overflows as 500.

    `sent` is the request's JSON, and `is_proven` says whether its address has ever given a reply.
    """
    said, complaint = f"HTTP {status}: {quoted(body)}", without_echo(body, sent)
    if status == 200:  # gateways send errors so, with the real status inside or with none
        status = _status_inside(complaint, is_proven=is_proven)
    if status in (404, 405):
        return FaultError(Kind.NOT_FOUND, f"{said} {_CHECK_THE_NAMES}", body)
    if cure := _cure(status, complaint):
        return FaultError(Kind.FATAL, f"{said} {cure}", body)
    if _refuses_the_key(status, complaint):
        return FaultError(Kind.KEY_REFUSED, f"{said} The key was refused. Check it.", body)
    if status == 413 or (status != 429 and is_overflow(complaint)):
        kind = Kind.OVERFLOW
    elif _TRUNCATED in complaint:
        kind = Kind.TRUNCATED
    elif _FILTERED.search(complaint):
        kind = Kind.FILTERED
    elif status == 429 and "Request too large" in complaint:  # more than a whole minute's tokens
        kind = Kind.INVALID
    elif status in (429, 503, 529):
        kind = Kind.BUSY
    else:
        kind = Kind.BROKEN if status in (408, 409) or status >= 500 else Kind.INVALID
    return FaultError(kind, said, body, _asked_wait(headers, complaint), complaint)


def quoted(body: str) -> str:
    return "".join(filter(str.isprintable, " ".join(body.split())[:_LONGEST_MESSAGE]))


def _status_inside(complaint: str, *, is_proven: bool) -> int:
    """Where nothing was ever served, an error with no cause that we know means a wrong address."""
    if stated := re.search(r'"(?:code|status|status_?[cC]ode)":\s*"?([45]\d\d)\b', complaint):
        return int(stated[1])
    if _WRONG_PATH.search(complaint):
        return 404
    causes = (_PASSING_TROUBLE, _FILTERED, _QUOTA)
    has_a_cause = is_overflow(complaint) or any(cause.search(complaint) for cause in causes)
    is_garbled = not complaint.lstrip().startswith(("{", "<"))
    return 500 if is_proven or has_a_cause or is_garbled else 404


def _cure(status: int, body: str) -> str | None:
    if 300 <= status < 400:
        return "A redirect is never followed. Give the final address with --base-url."
    if status == 402 or _QUOTA.search(body) or (status == 429 and _DAILY.search(body)):
        return "The quota is spent. Top it up or wait for it to renew."
    return None


def _refuses_the_key(status: int, body: str) -> bool:
    about_the_prompt = _FILTERED.search(body) or is_overflow(body)  # some send these as 403
    return (status in (401, 403) and not about_the_prompt) or bool(_BAD_KEY.search(body))


def _asked_wait(headers: Mapping[str, str], body: str) -> float | None:
    """Seconds, from any of the ways in which providers state a wait."""
    if milliseconds := headers.get("retry-after-ms"):
        return _duration(f"{milliseconds}ms")
    if after := headers.get("retry-after"):
        try:
            return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
        except ValueError:
            return _duration(f"{after}s")
    if delay := re.search(r'"retryDelay":\s*"([^"]{1,40})"', body):
        return _duration(delay[1])
    for limit in ("requests", "tokens"):
        if headers.get(f"x-ratelimit-remaining-{limit}") == "0":
            return _duration(headers.get(f"x-ratelimit-reset-{limit}", ""))
    return None


def _duration(text: str) -> float | None:
    parts = _DURATION.findall(text)
    return sum(float(number) * _SECONDS[unit] for number, unit in parts) if parts else None
