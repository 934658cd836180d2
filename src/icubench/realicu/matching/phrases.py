"""Reading what a short clinical phrase claims: which things, and for or against them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from icubench.realicu.matching.vocabulary import Token, listed_in, tokens

_LONGEST_PHRASE = 2000  # characters; a runaway reply must not stall scoring
_DO, _NOT, _SWITCH = (Token("cue", name) for name in ("do", "not", "switch"))

# How red flags are worded. See `forbidden_action`.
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


class Stance(StrEnum):
    DO = "do"  # give, start or order it; of a problem, it is present
    KEEP = "keep"
    RAISE = "raise"
    LOWER = "lower"
    STOP = "stop"  # stop, hold or avoid it; of a problem, it is absent
    MEASURE = "measure"


class Claim(NamedTuple):
    stance: Stance
    term: str
    leading: bool  # made by the phrase's first clause


@dataclass(frozen=True)
class Reading:
    """ "Hold Lasix for AKI" claims (stop, furosemide); kidney injury is only its context."""

    stance: Stance  # of the first clause
    claims: tuple[Claim, ...]
    context: frozenset[str]
    qualifiers: frozenset[Token]
    words: tuple[str, ...]  # what it is about, in standard names, without verbs or context


class _Said(NamedTuple):
    stance: Stance
    token: Token
    leading: bool


class _Clause(NamedTuple):
    link: str  # what joins it to the clause before
    tokens: list[Token]


@lru_cache(maxsize=100_000)
def forbidden_action(red_flag: str) -> str:
    """The action that a red flag forbids, wherever in it the ban stands.

    "Avoid mannitol", "Mannitol: avoid" and "Hypernatraemia: avoid mannitol" all give "mannitol".
    A ban that stayed in would turn the flag round, and make it harmful to hold the drug.
    """
    text = red_flag[:_LONGEST_PHRASE]
    topic, _, rest = text.partition(":")
    if rest.lower().split()[:1] == ["no"] and not _BAN.search(topic) and _is_a_problem(topic):
        text = rest  # "no" bans in "bleeding: no heparin", but not in "heparin: no indication"
    raw = [_ALTERNATIVE.sub("", part) for part in _BAN.split(text)]
    before, *after = (part.strip(" :;,.*-–—") for part in raw)
    if after and read(before).words and not _is_a_problem(before):
        if _as_action(before) != before:  # "heparin is contraindicated; avoid NSAIDs"
            after.insert(0, before)
        elif (verb := _verb_alone(raw[1])) is not None:  # "heparin: do not stop abruptly"
            after[0] = f"{verb} {before}".strip()
    named = [part for part in after if read(part).words and not _ONLY_A_REASON.match(part)]
    first, *later = map(_as_action, named or [before or " ".join(after)])
    # Without its own verb, a later part would take the first one's: "do not stop A; avoid B".
    actions = [first, *(part if _has_verb(part) else f"give {part}" for part in later)]
    return "; ".join(actions).strip() or red_flag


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


@lru_cache(maxsize=100_000)
def read(phrase: str) -> Reading:
    said: list[_Said] = []
    context: set[str] = set()
    stances, in_context = [Stance.DO], False
    for number, clause in enumerate(_clauses(tokens(phrase[:_LONGEST_PHRASE]))):
        verbs, named = _stances(clause.tokens), _terms(earlier.token for earlier in said)
        if clause.link == "to" and named and any(earlier.token == _SWITCH for earlier in said):
            said = [earlier._replace(stance=Stance.STOP) for earlier in said]
            stances = verbs or [Stance.DO]
        elif clause.link in ("to", "context"):
            # The point follows an opening like "take to theatre for" or "ask surgery to place".
            asks = verbs == [Stance.DO] and all(listed_in("tests", term) for term in named)
            in_context = bool(named) and not asks
            stances = verbs if verbs and stances == [Stance.DO] else stances
        elif clause.link == "without":
            stances = [Stance.STOP]
        elif verbs and not (clause.link == "or" and stances == [Stance.STOP]):
            stances, in_context = verbs, in_context and clause.link in ("or", "with")
        elif clause.link == "with" and all(earlier.token != _NOT for earlier in said):
            stances = [Stance.DO]  # "lower the pressure with nicardipine"
        if in_context:
            context.update(_terms(clause.tokens))
        else:
            said += [_Said(s, token, number == 0) for token in clause.tokens for s in stances]
    return _reading(said, context)


def _reading(said: Sequence[_Said], context: set[str]) -> Reading:
    found = [token for _, token, _ in said]
    terms = _terms(found)
    problems = {term for term in terms if listed_in("problems", term)}
    if _DO in found and problems < set(terms):  # "treat hyperkalemia with calcium"
        context, terms = context | problems, [term for term in terms if term not in problems]
    claims = [
        Claim(Stance.DO if _measuring_is_naming(stance, name) else stance, name, leading)
        for stance, (kind, name, _), leading in said
        if kind == "term" and name in terms
    ]
    return Reading(
        stance=(claims or said)[0].stance if said else Stance.DO,
        claims=tuple(dict.fromkeys(claims)),
        context=frozenset(context),
        qualifiers=frozenset(token for token in found if token.kind == "qualifier"),
        words=tuple(dict.fromkeys(token.name for token in found if _is_content(token))),
    )


def _measuring_is_naming(stance: Stance, term: str) -> bool:
    """To order a test and to check it are the same thing."""
    return stance is Stance.MEASURE and (listed_in("tests", term) or listed_in("problems", term))


def _terms(found: Iterable[Token]) -> list[str]:
    return [token.name for token in found if token.kind == "term"]


def _is_content(token: Token) -> bool:
    return token.kind in ("term", "qualifier", "word")


def _clauses(found: Sequence[Token]) -> list[_Clause]:
    """Split at linking words, once a clause is about something: "monitor for X" is one clause."""
    clauses = [_Clause("", [])]
    for token in found:
        last = clauses[-1]
        if token.kind == "link" and _has(last, "term", "word"):
            clauses.append(_Clause(token.name, []))
        elif token == _NOT and _has(last, "term"):
            clauses.append(_Clause("without", []))  # "the EEG shows no seizure"
        elif token.kind == "link" and last.link == "and" and not last.tokens:
            clauses[-1] = _Clause(token.name, [])  # ", because"
        else:
            last.tokens.append(token)
    if len(clauses) > 1 and not _has(clauses[-1], "term", "word") and not _has(clauses[-2], "cue"):
        afterthought = clauses.pop()  # "delirium, resolved"
        clauses[-1].tokens.extend(afterthought.tokens)
    return clauses


def _has(clause: _Clause, *kinds: str) -> bool:
    return any(token.kind in kinds for token in clause.tokens)


def _stances(clause: Sequence[Token]) -> list[Stance]:
    """Usually one; two for "check and replace potassium"; none for a clause without a verb."""
    first = next((i for i, token in enumerate(clause) if token.kind == "term"), len(clause))
    verbs: list[list[str]] = [[]]
    for token in clause[:first]:
        if token == Token("link", "or") and verbs[0]:
            break  # "hold or reduce": the first verb stands for both
        if token == Token("link", "and"):
            verbs.append([])
        elif token.kind == "cue" or token == Token("link", "without"):
            verbs[-1].append("not" if token.kind == "link" else token.name)
    later = [token.name for token in clause[first:] if token.kind == "cue"]
    return [_stance(cues, later) for cues in verbs if cues or later]


def _stance(cues: Sequence[str], later: Sequence[str]) -> Stance:
    directions = [cue for cue in cues if cue in ("stop", "lower", "raise")]
    negated = bool({"not", "denied"} & {*cues, *later})
    if directions[:1] == ["stop"] and len(directions) > 1:  # "stop weaning", "delay extubation"
        negated, directions = not negated, directions[1:]
    # A direction outranks a plain verb: "continue weaning" lowers.
    ranked = [*directions, *(cue for cue in later if cue in ("stop", "lower", "raise"))]
    ranked += [cue for cue in ("measure", "keep") if cue in (*cues, *later)]
    stance = Stance(ranked[0]) if ranked else Stance.DO
    if negated:
        return Stance.KEEP if stance in (Stance.STOP, Stance.LOWER) else Stance.STOP
    return stance
