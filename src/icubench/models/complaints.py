"""Reading the words of a server's error. Each server has its own, and changes them over time."""

import re
from collections.abc import Sequence

_LONGEST_SEARCHED = 500_000  # characters of an error, its echo of the prompt included
_LONGEST_COMPLAINT = 4000
_WORDS_OF_AN_ECHO = 5
_WORD_OR_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})|(\w+)", re.ASCII)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')

_CONTEXT_SIZE = re.compile(
    r"context[ _-]?(length|window|size|limit)|\bn(um)?_ctx|max_(model|seq)_len", re.IGNORECASE
)
_NOT_ABOUT_A_PROMPT = re.compile(
    r"\bload|allocat|initiali[sz]|unknown (param|field|name|arg)|unrecogni[sz]ed", re.IGNORECASE
)
_WHAT_WAS_SENT = (
    r"\b(prompts?|inputs?|messages?|sequence|conversation|text|request|context|payload"
    r"|(?<!completion )(?<!output )tokens?)(\b|_)"
)
_TOO_MUCH = (
    r"too[ _](long|large|big|many)|exceed|overflow|(longer|larger|greater|more) than|\babove\b"
    r"|over the|(less|fewer) than \d+ tokens|(does not|doesn't|cannot|won't) fit"
)
_THE_LIMIT = r"context|(model|sequence|prompt|input) (length|size)|token limit"
# A match runs on to the end of its sentence, where the size is often named.
_EXCESS = re.compile(
    rf"({_WHAT_WAS_SENT}[^{{}}\":]{{0,60}}?({_TOO_MUCH})"
    rf"|({_TOO_MUCH}|maximum|beyond|\bover\b|reached)[^{{}}\"]{{0,60}}?({_THE_LIMIT})"
    r"|context is full|out of context|too many (\w+ )?tokens|(reduce|shorten) the (length|size)"
    r"|(at most|up to|limited to|only|limit of|limit is) [\d,]+ (input |prompt )?tokens"
    r"|tokens?[ _]limit[ _](is )?reached|maximum number of tokens|max_tokens must be at least 1"
    r"|range of input length|token(s| count)\W{0,3} \+ \W{0,3}max_(new_)?tokens\W{0,3} "
    r'(parameter )?must)[^{}"]{0,60}',
    re.IGNORECASE,
)
_A_SIZE = re.compile(
    r"token|context|length|too[ _](long|large|big)|size|character|\bfit\b|window|\d,?\d{3}",
    re.IGNORECASE,
)
_ANOTHER_EXCESS = re.compile(
    r"deadline|timed? ?out|time limit|\bt(ook|aking)\b|seconds|retries|rate.?limit|per.?min"
    r"|too many requests|quota|concurren|queue|overloaded|schema|grammar",
    re.IGNORECASE,
)


def without_echo(error: str, sent: str) -> str:
    """The server's own words. It may quote the prompt in `sent`, which would read as a cause."""
    prose = " ".join(text for text in _JSON_STRING.findall(sent) if " " in text)
    error = error[:_LONGEST_SEARCHED]
    words = [word for word in _WORD_OR_ESCAPE.finditer(error) if word[1]]
    phrases = _phrases([word[1] for word in words])
    echoed = set(phrases).intersection(_phrases([*filter(None, _WORD_OR_ESCAPE.findall(prose))]))
    kept, position = [], 0
    for number, phrase in enumerate(phrases):
        if phrase in echoed:
            kept.append(error[position : words[number].start()])
            position = words[number + _WORDS_OF_AN_ECHO - 1].end()
    return "".join([*kept, error[position:]])[:_LONGEST_COMPLAINT]


def is_overflow(complaint: str) -> bool:
    """Whether it names the context's size, or says that what was sent is too much in size."""
    if _CONTEXT_SIZE.search(complaint) and not _NOT_ABOUT_A_PROMPT.search(complaint):
        return True
    is_too_much = any(_A_SIZE.search(excess[0]) for excess in _EXCESS.finditer(complaint))
    return is_too_much and not _ANOTHER_EXCESS.search(complaint)


def _phrases(words: Sequence[str]) -> list[tuple[str, ...]]:
    return list(zip(*(words[start:] for start in range(_WORDS_OF_AN_ECHO)), strict=False))
