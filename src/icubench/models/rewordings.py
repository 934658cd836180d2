"""Ways to reword a request for a server that refuses part of it. Errors choose them, not names."""

import json
import re
from enum import StrEnum

from icubench.models.exchange import Request
from icubench.models.interface import Prompt
from icubench.models.schemas import LIMITS, lengths_in_words, reply_schema


class Rewording(StrEnum):
    """The values are stored in logs and in the cache."""

    COMPLETION_TOKENS = "completion_tokens"
    NO_TEMPERATURE = "no_temperature"
    NO_SYSTEM_ROLE = "no_system_role"
    NO_LIMITS = "no_limits"
    NO_SCHEMA = "no_schema"
    NO_JSON_MODE = "no_json_mode"
    NO_STORE = "no_store"
    NO_CACHE_MARKS = "no_cache_marks"


Rewordings = frozenset[Rewording]

IN_WORDS: dict[str, str] = {
    Rewording.COMPLETION_TOKENS: "max_completion_tokens was sent in place of max_tokens",
    Rewording.NO_TEMPERATURE: "no temperature was sent, so the server chose its own",
    Rewording.NO_SYSTEM_ROLE: "the system text was sent as part of the user's message",
    Rewording.NO_LIMITS: "the schema was sent without its length limits",
    Rewording.NO_SCHEMA: "plain JSON was asked for, with the schema in the prompt",
    Rewording.NO_JSON_MODE: "no response format was sent",
    Rewording.NO_STORE: "`store: false` was left out",
    Rewording.NO_CACHE_MARKS: "no prefix was marked for caching",
}

_FORMAT = "response.?format|output_config|schema|grammar|guided|structured|json.(mode|object)|mime"
_COMPLAINTS = {
    Rewording.NO_STORE: r"""['"`]store\\?['"`]|\bstore\b.{0,30}(support|permit|allow)|: store\b""",
    Rewording.NO_CACHE_MARKS: "cache_control",
    Rewording.COMPLETION_TOKENS: "max_completion_tokens|unsupported.{0,20}max_tokens",
    Rewording.NO_SYSTEM_ROLE: "system (role|message)|roles must alternate|developer instruction",
    Rewording.NO_LIMITS: "|".join((*LIMITS, "too many states")),
    Rewording.NO_SCHEMA: _FORMAT,
    Rewording.NO_JSON_MODE: _FORMAT,
    # Last: it changes the answers most, and a complaint may quote a patient's temperature.
    Rewording.NO_TEMPERATURE: "temperature",
}


def next_rewording(complaint: str, tried: Rewordings) -> Rewording | None:
    """The mildest rewording that the complaint points to and that has not been tried."""
    for rewording, pattern in _COMPLAINTS.items():
        if rewording not in tried and re.search(pattern, complaint, re.IGNORECASE):
            return rewording
    return None


def worded(request: Request, rewordings: Rewordings) -> Prompt:
    """The prompt as it is sent. The lengths come last, so that prompts keep a common prefix."""
    system, user = request.prompt.system, request.prompt.user
    if lengths := lengths_in_words(request.reply_type):
        user = f"{user}\n\n{lengths}"
    if Rewording.NO_SCHEMA in rewordings:
        schema = json.dumps(reply_schema(request.reply_type))
        system = f"{system}\n\nReply with one JSON object that fits this schema: {schema}".lstrip()
    if Rewording.NO_SYSTEM_ROLE in rewordings:
        return Prompt("", f"{system}\n\n{user}".lstrip())
    return Prompt(system, user)
