"""From a model's text to a typed answer. Nothing is repaired, and nothing is guessed."""

import json
import re
from typing import NoReturn

from pydantic import ValidationError

from icubench.core.manifest import first_problem
from icubench.models.exchange import Reply
from icubench.models.interface import Answer, Outcome, ReplyT

# The tags of Qwen and DeepSeek, Magistral, MedGemma and gpt-oss.
_REASONING_OPENS = re.compile(r"\s*(<think(ing)?>|\[THINK]|<unused94>|<\|channel\|>analysis)")
_REASONING_CLOSES = re.compile(r"</think(?:ing)?>|\[/THINK]|<unused95>|final<\|message\|>")
_OBJECT_OPENS = re.compile(r'\{\s*"')
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.DOTALL)
_REFUSAL = re.compile(
    r"\bI(?: can(?:no|['’])t| won['’]t| will not|(?: am|['’]m) (?:unable|not able) to)"
    r" (?:help|assist|provide|give|offer|comply|fulfil|answer|diagnose|make|do that)",
    re.IGNORECASE,
)


def parse_reply(reply: Reply, reply_type: type[ReplyT]) -> Answer[ReplyT]:
    if reply.outcome is not Outcome.OK:
        return Answer(reply.outcome, None, reply.detail)
    text = _after_reasoning(reply.text)
    if text is None or (reply.reasoning and not text.strip()):
        return Answer(Outcome.TRUNCATED, None, "The reply ends before its reasoning does.")
    try:
        if (found := _last_object(text)) is not None:
            return Answer(Outcome.OK, _validated(found, reply_type))
    except ValidationError as error:
        return Answer(Outcome.UNPARSABLE, None, first_problem(error))
    except (ValueError, RecursionError) as error:
        return Answer(Outcome.UNPARSABLE, None, str(error))
    if _REFUSAL.search(text):
        return Answer(Outcome.REFUSED, None, "The model declined to answer.")
    return Answer(Outcome.UNPARSABLE, None, "it holds no JSON object")


def _after_reasoning(text: str) -> str | None:
    """None if the reasoning never ends. A chat template often swallows the opening tag."""
    if _OBJECT_OPENS.match(text.lstrip()) and _is_json(text):
        return text  # a tag inside one of its strings is only text
    *reasoning, answer = _REASONING_CLOSES.split(text)
    return None if not reasoning and _REASONING_OPENS.match(text) else answer


def _last_object(text: str) -> str | None:
    """The last outermost object: an earlier one may be a draft, or quoted from the prompt."""
    found, position = None, 0
    while opening := _OBJECT_OPENS.search(text, position):
        depth = 0
        for token in _STRING_OR_BRACE.finditer(text, opening.start()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                found, position = text[opening.start() : token.end()], token.end()
                break
        else:
            raise ValueError("its JSON is cut off")
    return found


def _validated(text: str, reply_type: type[ReplyT]) -> ReplyT:
    value = reply_type.model_validate(json.loads(text, strict=False, parse_constant=_not_a_number))
    if not value.model_fields_set:  # defaults alone are not the model's answer
        raise ValueError("it has none of the fields asked for")
    value.model_dump_json()  # a `ValueError` for half a Unicode pair, which no file can hold
    return value


def _not_a_number(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number")


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True
