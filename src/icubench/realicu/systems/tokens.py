"""How much of a record fits in the model's context: the meaning of `--context-tokens`."""

from icubench.core.errors import InputError
from icubench.models.interface import estimate_tokens

ASSUMED_CONTEXT = 128_000  # where the user gives no --context-tokens

_USABLE_SHARE = 0.95  # of a context: the count may be a little low, and the chat template adds some
_LEAST_ROOM = 500


def room_for_record(context_tokens: int | None, reply_tokens: int, instructions: str) -> int:
    """What the model's context leaves for the record, beside the instructions and a reply."""
    context = context_tokens or ASSUMED_CONTEXT
    room = int(_USABLE_SHARE * (context - reply_tokens)) - estimate_tokens(instructions)
    if room < _LEAST_ROOM:
        raise InputError(
            f"A context of {context} tokens leaves no room for the record beside the instructions "
            f"and a reply of {reply_tokens}. Lower --max-tokens or raise --context-tokens."
        )
    return room
