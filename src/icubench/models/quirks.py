"""Ways to reword a request for a server that refuses part of it. Errors choose them, not names."""

import json
import re
from enum import StrEnum

from icubench.models.exchange import Request
from icubench.models.interface import Prompt
from icubench.models.schemas import LIMITS, reply_schema


class Quirk(StrEnum):
    """The values are stored in logs and in the cache."""

    COMPLETION_TOKENS = "completion_tokens"
    NO_TEMPERATURE = "no_temperature"
    NO_SYSTEM_ROLE = "no_system_role"
    NO_LIMITS = "no_limits"
    NO_SCHEMA = "no_schema"
    NO_JSON_MODE = "no_json_mode"


Quirks = frozenset[Quirk]

IN_WORDS: dict[str, str] = {
    Quirk.COMPLETION_TOKENS: "max_completion_tokens was sent in place of max_tokens",
    Quirk.NO_TEMPERATURE: "no temperature was sent, so the server chose its own",
    Quirk.NO_SYSTEM_ROLE: "the system text was sent as part of the user's message",
    Quirk.NO_LIMITS: "the schema was sent without its length limits",
    Quirk.NO_SCHEMA: "plain JSON was asked for, with the schema in the prompt",
    Quirk.NO_JSON_MODE: "no response format was sent",
}

_FORMAT = "response.?format|output_config|schema|grammar|guided|structured|json.(mode|object)|mime"
_COMPLAINTS = {
    Quirk.COMPLETION_TOKENS: "max_completion_tokens|unsupported.{0,20}max_tokens",
    Quirk.NO_SYSTEM_ROLE: "system (role|message)|roles must alternate|developer instruction",
    Quirk.NO_LIMITS: "|".join((*LIMITS, "too many states")),
    Quirk.NO_SCHEMA: _FORMAT,
    Quirk.NO_JSON_MODE: _FORMAT,
    # Last: it changes the answers most, and a complaint may quote a patient's temperature.
    Quirk.NO_TEMPERATURE: "temperature",
}


def next_quirk(complaint: str, tried: Quirks) -> Quirk | None:
    """The mildest rewording that the complaint points to and that has not been tried."""
    for quirk, pattern in _COMPLAINTS.items():
        if quirk not in tried and re.search(pattern, complaint, re.IGNORECASE):
            return quirk
    return None


def worded(request: Request, quirks: Quirks) -> Prompt:
    system, user = request.prompt.system, request.prompt.user
    if Quirk.NO_SCHEMA in quirks:
        schema = json.dumps(reply_schema(request.reply_type))
        system = f"{system}\n\nReply with one JSON object that fits this schema: {schema}".lstrip()
    if Quirk.NO_SYSTEM_ROLE in quirks:
        return Prompt("", f"{system}\n\n{user}".lstrip())
    return Prompt(system, user)
