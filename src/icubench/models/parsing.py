"""From a model's text to a typed answer. Broken JSON is never repaired, and nothing is guessed."""

import json
import re
from functools import lru_cache
from typing import NoReturn

from pydantic import ValidationError

from icubench.core.manifest import first_problem
from icubench.models.exchange import Reply
from icubench.models.interface import Answer, Outcome, ReplyT
from icubench.models.schemas import whole_schema
from icubench.models.tidying import tidied

# Most families put one of these words in a tag: <think>, [THINK], <seed:think>, ◁think▷,
# <|START_THINKING|>, <|begin_of_thought|>. The others are Gemma's, gpt-oss's, Solar's and
# Apertus's. A capitalised word in square brackets, such as [Reasoning], is only a heading.
_TAG_WORD = r"[\w:|]{0,20}(?:think|thought|reasoning)[\w|]{0,50}[>\]▷]"
_REASONING_CLOSES = re.compile(
    rf"[<\[◁]\|?(?:/|end){_TAG_WORD}|<unused95>|<channel\|>|final<\|message\|>"
    r"|<\|channel\|>\s*final|<\|content\|>|<\|inner_suffix\|>|</scratchpad>",
    re.IGNORECASE,
)
_REASONING_OPENS = re.compile(
    rf"(?:[<◁]|\[(?!(?-i:[A-Z][a-z]))){_TAG_WORD}|<unused94>"
    r"|<\|channel\|?>\s*(?:analysis|thought)|<\|inner_prefix\|>|<scratchpad>",
    re.IGNORECASE,
)
_OBJECT_OPENS = re.compile(r'\{\s*"')
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.DOTALL)
_JSON_TEXT = re.compile(r'"\s*:\s*"(?:[^"\\\n]|\\.)*+"')  # a value, in which a tag is only text
_FENCE = "` \r\n\t"
_REFUSAL = re.compile(
    r"\bI(?: can(?:no|['’])t| won['’]t| will not|(?: am|['’]m) (?:unable|not able) to)"
    r" (?:help|assist|provide|give|offer|comply|fulfil|answer|diagnose|make|do that)",
    re.IGNORECASE,
)


def parse_reply(reply: Reply, reply_type: type[ReplyT]) -> Answer[ReplyT]:
    if reply.outcome is not Outcome.OK:
        return Answer(reply.outcome, None, reply.detail)
    text = _after_reasoning(reply.text)
    if reply.reasoning and not reply.text.strip():
        text = _answer_in_reasoning(reply.reasoning)
    if text is None or (reply.reasoning and not text.strip()):
        return Answer(Outcome.TRUNCATED, None, "The reply ends before its reasoning does.")
    try:
        if (found := _last_object(text)) is not None:
            return _validated(found, reply_type)
    except ValidationError as error:
        return Answer(Outcome.UNPARSABLE, None, first_problem(error))
    except (ValueError, RecursionError) as error:
        return Answer(Outcome.UNPARSABLE, None, str(error))
    if _REFUSAL.search(text):
        return Answer(Outcome.REFUSED, None, "The model declined to answer.")
    return Answer(Outcome.UNPARSABLE, None, "it holds no JSON object")


def has_reasoning_tags(text: str) -> bool:
    return bool(_REASONING_OPENS.search(text) or _REASONING_CLOSES.search(text))


def _after_reasoning(text: str) -> str | None:
    """None if the reasoning never ends. A chat template often swallows the opening tag."""
    unfenced = text.strip(_FENCE).removeprefix("json").lstrip()
    if _OBJECT_OPENS.match(unfenced) and _is_json(unfenced):
        return text  # a tag inside one of its strings is only text
    answer = _REASONING_CLOSES.split(text)[-1]
    return None if _REASONING_OPENS.search(_JSON_TEXT.sub("", answer)) else answer


def _answer_in_reasoning(reasoning: str) -> str | None:
    """Some servers file the whole reply as reasoning. An object with text after it is a draft."""
    ends_with_an_object = reasoning.rstrip(_FENCE).endswith("}")
    return _after_reasoning(reasoning) if ends_with_an_object else None


def _last_object(text: str) -> str | None:
    """The last outermost object: an earlier one may be a draft, or quoted from the prompt."""
    if _OBJECT_OPENS.match(text) and _is_json(text):  # as most are, and quick to tell
        return text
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


def _validated(text: str, reply_type: type[ReplyT]) -> Answer[ReplyT]:
    said = json.loads(
        text, strict=False, parse_constant=_not_a_number, object_pairs_hook=_once_only
    )
    tidy, capped = tidied(whole_schema(reply_type), said)
    value = reply_type.model_validate(tidy)
    if not value.model_fields_set:  # defaults alone are not the model's answer
        raise ValueError("it has none of the fields asked for")
    value.model_dump_json()  # a `ValueError` for half a Unicode pair, which no file can hold
    return Answer(Outcome.OK, value, capped=capped)


def _once_only(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Of two values for one key, neither is more the model's answer than the other."""
    found: dict[str, object] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise ValueError(f"it gives {json.dumps(key[:40])} twice, with different values")
    return found


def _not_a_number(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number")


@lru_cache(maxsize=1)  # it is asked twice of most replies
def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True
