"""Reading what a short clinical phrase claims: which things, and for or against them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from icubench.realicu.matching.vocabulary import Token, includes, listed_in, tokens

LONGEST_PHRASE = 2000  # characters; a runaway reply must not stall scoring
_END_OF_A_FINDING = re.compile(r"[.:;,]\s|\s[-–]\s|[—→]|->")
_DO, _NOT, _SWITCH = (Token("cue", name) for name in ("do", "not", "switch"))


class Stance(StrEnum):
    DO = "do"  # give, start or order it; of a problem, it is present
    KEEP = "keep"
    RAISE = "raise"
    LOWER = "lower"
    STOP = "stop"  # stop, hold or avoid it; of a problem, it is absent
    MEASURE = "measure"


FOR = frozenset({Stance.DO, Stance.KEEP, Stance.RAISE})
AGAINST = frozenset({Stance.LOWER, Stance.STOP})


class Claim(NamedTuple):
    stance: Stance
    term: str


@dataclass(frozen=True)
class Reading:
    """ "Hold Lasix for AKI" claims (stop, furosemide); kidney injury is only its context."""

    stance: Stance  # of the first clause
    claims: tuple[Claim, ...]
    context: frozenset[str]
    qualifiers: frozenset[Token]
    words: tuple[str, ...]  # what it is about, in standard names, without verbs or context
    first_words: tuple[str, ...]  # those before the first "and", "or" or comma


class _Said(NamedTuple):
    stance: Stance
    token: Token
    is_first: bool  # said before any "and", "or" or comma


class _Clause(NamedTuple):
    link: str  # what joins it to the clause before
    tokens: list[Token]


@lru_cache(maxsize=100_000)
def read(phrase: str) -> Reading:
    """Go through the clauses; one without a verb takes the stances of the clause before."""
    said: list[_Said] = []
    context: set[str] = set()
    stances, in_context, is_first = [Stance.DO], False, True
    for clause in _clauses(tokens(phrase[:LONGEST_PHRASE])):
        verbs = _stances(clause.tokens)
        earlier = [item.token for item in said]
        is_first = is_first and clause.link not in ("and", "or")
        if clause.link == "to" and _SWITCH in earlier and _terms(earlier):  # "switch A to B"
            said = [item._replace(stance=Stance.STOP) for item in said]
            stances = verbs or [Stance.DO]
        elif clause.link in ("to", "context"):
            in_context = _is_a_reason(verbs, _terms(earlier))
            if verbs and stances == [Stance.DO]:
                stances = verbs
        elif clause.link == "without":
            stances = [Stance.STOP]
        elif clause.link == "or" and stances == [Stance.STOP]:
            pass  # "do not give A or start B" bans both
        elif verbs:
            stances = verbs
            in_context = in_context and clause.link in ("or", "with")
        elif clause.link == "with" and _NOT not in earlier:  # "lower the pressure with nicardipine"
            stances = [Stance.DO]
        if in_context:
            context.update(_terms(clause.tokens))
        else:
            said += [_Said(s, token, is_first) for token in clause.tokens for s in stances]
    return _reading(said, context)


@lru_cache(maxsize=100_000)
def read_action(phrase: str) -> Reading:
    """Like `read`, past an opening finding: "Pulmonary oedema - furosemide" claims furosemide."""
    opening, *rest = _END_OF_A_FINDING.split(phrase[:LONGEST_PHRASE], maxsplit=1)
    found = tokens(opening)
    has_a_verb, terms = any(token.kind == "cue" for token in found), _terms(found)
    names_problems = bool(terms) and all(listed_in("problems", term) for term in terms)
    if rest and names_problems and not has_a_verb and read(rest[0]).claims:
        return read(rest[0])
    return read(phrase)


@lru_cache(maxsize=100_000)
def narrowest(claims: tuple[Claim, ...]) -> list[Claim]:
    """ "Antibiotics (vancomycin)" means vancomycin, and is no match for cefepime."""
    return [a for a in claims if not any(_narrows(b, a) for b in claims)]


def _narrows(narrow: Claim, broad: Claim) -> bool:
    below = includes(broad.term, narrow.term) and not includes(narrow.term, broad.term)
    return below and narrow.stance == broad.stance


def agree(a: Stance, b: Stance) -> bool:
    both = {a, b}
    return a == b or both == AGAINST or (Stance.DO in both and both <= FOR)


def wording(stance: Stance, thing: str) -> str:
    return thing if stance is Stance.DO else f"{stance} {thing}"


def differing(a: Sequence[str], b: Sequence[str]) -> tuple[str, str]:
    """What two phrases share hides their difference from an encoder, so give it the rest: "fat"
    and "air", not "fat embolism" and "air embolism"."""
    only_a, only_b = [word for word in a if word not in b], [word for word in b if word not in a]
    if only_a and only_b:
        return " ".join(only_a), " ".join(only_b)
    return " ".join(a), " ".join(b)


def _is_a_reason(verbs: Sequence[Stance], named: Sequence[str]) -> bool:
    """After "for" or "to" comes a reason, unless the point is still to come, as it is after
    "take to theatre for" and "ask surgery to place"."""
    asks_someone = verbs == [Stance.DO] and all(listed_in("tests", term) for term in named)
    return bool(named) and not asks_someone


def _reading(said: Sequence[_Said], context: set[str]) -> Reading:
    found = [item.token for item in said]
    terms = _terms(found)
    problems = {term for term in terms if listed_in("problems", term)}
    if _DO in found and problems < set(terms):  # "treat hyperkalemia with calcium"
        context, terms = context | problems, [term for term in terms if term not in problems]
    claims = [
        Claim(Stance.DO if _measuring_is_naming(stance, name) else stance, name)
        for stance, (kind, name, _), _ in said
        if kind == "term" and name in terms
    ]
    return Reading(
        stance=(claims or said)[0].stance if said else Stance.DO,
        claims=tuple(dict.fromkeys(claims)),
        context=frozenset(context),
        qualifiers=frozenset(token for token in found if token.kind == "qualifier"),
        words=_content(found),
        first_words=_content(item.token for item in said if item.is_first),
    )


def _measuring_is_naming(stance: Stance, term: str) -> bool:
    """To order a test and to check it are the same thing."""
    return stance is Stance.MEASURE and (listed_in("tests", term) or listed_in("problems", term))


def _terms(found: Iterable[Token]) -> list[str]:
    return [token.name for token in found if token.kind == "term"]


def _content(found: Iterable[Token]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(t.name for t in found if t.kind in ("term", "qualifier", "word")))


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
