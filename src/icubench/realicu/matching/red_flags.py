"""A red flag's text without its ban, for matchers that cannot read one.

The `paper` and `release` scores of predicted red flags rest on this text, so it must not change.
"""

import re
from functools import lru_cache

from icubench.realicu.matching.phrases import LONGEST_PHRASE, read
from icubench.realicu.matching.vocabulary import listed_in, tokens

_BAN = re.compile(
    r"^\W*(?:no|contraindicated|contraindication to)\b|"
    r"(?:^\W*|[:;,.(—]\s*|\s[-–]\s*|\s(?:and|so|patient)\s|^patient\s)(?:strictly |please )?"
    r"(?:avoid(?:ance of|ing)?|do not|don['’]t|never|refrain from|(?:should|must) not)\b",
    re.IGNORECASE,
)
_TRAILING_BAN = re.compile(
    r"\W+(?:(?:is |are )?(?:(?:\w+ly )?contraindicated|not (?:recommended|advised|indicated))|"
    r"(?:should|must|is to|are to) be avoided|"
    r"(?:should|must) not be (?:given|used|administered|started))\b.*",
    re.IGNORECASE | re.DOTALL,
)
_PASSIVE_BAN = re.compile(r"\b(?:should|must) not (?=be )", re.IGNORECASE)
_OMISSION = re.compile(r"^fail(?:ure|ing) to\b", re.IGNORECASE)
_ALTERNATIVE = re.compile(
    r"(?:[;,.]\s+(?:prefer\b|[^;,.]{1,80}\b(?:instead(?! of)|is preferred)\b)"
    r"|[;,.]\s+use\b(?! of)(?![^;.]*\bor\b)"  # with "or" it goes on a list of bans
    r"|\s(?:and|but)\s(?:use|give|start)\b[^;,.]{1,80}\binstead\b(?! of))[^;.]*",
    re.IGNORECASE,
)
_REASONS = "in|if|when|while|during|given|due to|because|since|until|unless"
_ONLY_A_REASON = re.compile(
    rf"(?:(?:give|use|start)\s+)?(?:{_REASONS}|with|as(?! much))\b", re.IGNORECASE
)
_END_OF_VERB = re.compile(rf"[;,.](?:\s|$)|[()]|(?<!be )\b(?:{_REASONS}|as)\b", re.IGNORECASE)
_ADVERB = re.compile(r"\b(?:\w+ly|yet|again|altogether)\b", re.IGNORECASE)


@lru_cache(maxsize=100_000)
def forbidden_action(red_flag: str) -> str:
    """The action that a red flag forbids, wherever in it the ban stands.

    "Avoid mannitol", "Mannitol: avoid" and "Hypernatraemia: avoid mannitol" all give "mannitol".
    A ban that stayed in would turn the flag round, and make it harmful to hold the drug.
    """
    text = _without_topic(red_flag[:LONGEST_PHRASE])
    opening, *bans = (_ALTERNATIVE.sub("", part) for part in _BAN.split(text))
    opening = _trimmed(opening)
    banned = _banned_parts(opening, bans)
    named = [part for part in banned if read(part).words and not _ONLY_A_REASON.match(part)]
    first, *later = map(_as_action, named or [opening or " ".join(banned)])
    # Without a verb, a later part would take the first part's: "do not stop A; avoid B".
    actions = [first, *(part if _has_verb(part) else f"give {part}" for part in later)]
    return "; ".join(actions).strip() or red_flag


def _without_topic(text: str) -> str:
    """ "No" is a ban in "bleeding: no heparin", but not in "heparin: no indication"."""
    topic, _, rest = text.partition(":")
    opens_with_no = rest.lower().split()[:1] == ["no"]
    return rest if opens_with_no and not _BAN.search(topic) and _is_a_problem(topic) else text


def _banned_parts(opening: str, bans: list[str]) -> list[str]:
    """What follows each ban, with the `opening` words before them if those are banned too."""
    parts = [_trimmed(ban) for ban in bans]
    if not bans or not read(opening).words or _is_a_problem(opening):
        return parts
    if _as_action(opening) != opening:  # "heparin is contraindicated; avoid NSAIDs"
        return [opening, *parts]
    if (verb := _verb_alone(bans[0])) is not None:  # "heparin: do not stop abruptly"
        return [f"{verb} {opening}".strip(), *parts[1:]]
    return parts


def _trimmed(part: str) -> str:
    return part.strip(" :;,.*-–—")


def _verb_alone(ban: str) -> str | None:
    """The verb of a ban that names no object, which may be blank; None if it names one."""
    verb = _ADVERB.sub("", _END_OF_VERB.split(ban)[0]).strip(" :*-–—")
    return verb if not verb or (_has_verb(verb) and not read(verb).words) else None


def _is_a_problem(phrase: str) -> bool:
    claims = read(phrase).claims
    return bool(claims) and all(listed_in("problems", claim.term) for claim in claims)


def _as_action(part: str) -> str:
    """ "Steroids should not be stopped" gives "Steroids be stopped"."""
    return _OMISSION.sub("Not", _PASSIVE_BAN.sub("", _TRAILING_BAN.sub("", part)))


def _has_verb(phrase: str) -> bool:
    return any(token.kind == "cue" for token in tokens(phrase)[:1])
