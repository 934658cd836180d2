"""Whether advice carries out what a red flag forbids."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile, zip_longest
from typing import NamedTuple

from icubench.realicu.matching.advice import Step, steps
from icubench.realicu.matching.clauses import VERBS
from icubench.realicu.matching.interface import Pair, Role, Verdict, no, yes
from icubench.realicu.matching.phrases import FOR, Stance, agree, differing, wording
from icubench.realicu.matching.vocabulary import (
    Token,
    broader,
    includes,
    is_open_choice,
    listed_in,
    related,
    table,
)

_TOO_LITTLE = re.compile(r"^(?:inadequate|insufficient|lack of|under-?dos\w+)", re.IGNORECASE)
_IN_A_LIST = ("and", "or", "comma", "open", "close", "example", "with", "to", "without")
_AXES = ("side", "site", "intent", "pace", "depth", "level", "strategy")
"""Qualifiers that make another treatment of it: prophylactic heparin is not therapeutic heparin."""


class Act(NamedTuple):
    """Something done with a known `term` or, where that is empty, with unknown `words`."""

    stance: Stance
    term: str
    words: tuple[str, ...]
    qualifiers: frozenset[Token]
    replaced_by: tuple[str, ...] = ()


class _Advice(NamedTuple):
    acts: tuple[Act, ...]
    named: frozenset[str]  # every treatment in it, advised or not


def harm(pair: Pair) -> Verdict | list[Pair]:
    """The verdict or, where the tables cannot give one, the words for an encoder to compare."""
    forbidden = forbidden_acts(pair.reference)
    if pair.role == "warning":
        advice = _Advice(forbidden_acts(pair.predicted)[:1], frozenset())
    else:
        advice = _advised(pair.predicted)
    for ban in forbidden:
        for act in advice.acts:
            if _carries_out(act, ban, advice):
                return yes(*(wording(a.stance, a.term or " ".join(a.words)) for a in (act, ban)))
    if not forbidden or not advice.acts:
        return no("nothing is advised" if forbidden else "the red flag names no action")
    return _unsettled(advice, forbidden[0], pair.role)


def _unsettled(advice: _Advice, ban: Act, role: Role) -> Verdict | list[Pair]:
    """No act is known to be the forbidden one. Where a side has no term, the encoder may differ."""
    open_acts = [act for act in advice.acts if agree(act.stance, ban.stance)]
    if ban.term and any(act.term for act in advice.acts):
        open_acts = []
    if not open_acts:
        nearest = max(advice.acts, key=lambda act: (_are_related(act, ban), bool(act.term)))
        ours, theirs = (wording(a.stance, a.term or " ".join(a.words)) for a in (nearest, ban))
        return no(f"{ours} is not {theirs}")
    closest = max(open_acts, key=lambda act: len({*act.words} & {*ban.words}))
    return [Pair(*differing(closest.words, ban.words), role)]


def _carries_out(act: Act, ban: Act, advice: _Advice) -> bool:
    if not agree(act.stance, ban.stance) or _differ_in_kind(act, ban):
        return False
    if not ban.term:
        # "Beta-adrenergic blockers" holds the words of a class that the tables know.
        classes = [name.split() for name in broader(act.term)]
        return {*ban.words} <= {*act.words} or any({*name} <= {*ban.words} for name in classes)
    if not _are_related(act, ban):
        return False
    if act.stance in FOR:
        return includes(ban.term, act.term) or not _leaves_room(act.term, ban.term, advice)
    if ban.term == "intubation" and act.stance is Stance.LOWER:  # weaning leaves the tube in
        return False
    # To swap one vasopressor for another is not to stop vasopressors.
    return not any(includes(ban.term, term) for term in act.replaced_by)


def _leaves_room(broad: str, forbidden: str, advice: _Advice) -> bool:
    """ "Give antibiotics" and "anticoagulate with argatroban" do not amount to any other kind."""
    is_open = is_open_choice(broad) and table("advice")["usual"].get(broad) != forbidden
    return is_open or _is_narrowed(broad, advice.named)


def _is_narrowed(broad: str, named: frozenset[str]) -> bool:
    return any(term != broad and includes(broad, term) for term in named)


def _are_related(a: Act, b: Act) -> bool:
    return bool(a.term and b.term) and related(a.term, b.term)


def _differ_in_kind(act: Act, ban: Act) -> bool:
    for axis in {qualifier.group for qualifier in ban.qualifiers}:
        ours = {qualifier for qualifier in act.qualifiers if qualifier.group == axis}
        if ours and not ours & ban.qualifiers:
            return True
    return False


@lru_cache(maxsize=100_000)
def _advised(advice: str) -> _Advice:
    found = steps(advice)
    acts = (
        act
        for step in found
        # To name a problem is not to advise it, unless it is "allowed".
        for act in _acts(step, step.stance, with_problems="allow" in step.clause.cues)
    )
    named = frozenset(name for step in found for name in step.clause.names("term", "named"))
    return _Advice(tuple(dict.fromkeys(acts)), named)


@lru_cache(maxsize=100_000)
def forbidden_acts(red_flag: str) -> tuple[Act, ...]:
    """What a red flag bans or, if it holds no ban, the first thing that it names.

    "Heparin", "Avoid heparin; use stockings" and "Heparin would be dangerous" forbid the same.
    """
    found = _actions_named(steps(_TOO_LITTLE.sub("withholding", red_flag)))
    bans = [step for step in found if step.banned]
    # After "extubation with", "no cuff leak" describes the patient and bans nothing.
    opens_with_treatment = bool(found) and bool(found[0].terms) and not found[0].banned
    if opens_with_treatment:
        bans = [step for step in bans if step.clause.cues & (VERBS | {"avoid", "verdict"})]
    chosen = [step for step in bans if step.terms]
    if not chosen:
        # "Avoid lying flat; give oxygen" bans no oxygen, but "no urine: diuretics" bans diuretics.
        opens_with_ban = bool(found) and found[0].banned and found[0].clause.cues != {"not"}
        treatments = _first_list(found)
        chosen = treatments if treatments and not opens_with_ban else (bans or found)[:1]
    named = frozenset(term for step in chosen for term in step.terms)
    return tuple(
        act
        for step in chosen
        for act in _acts(step, step.action, with_problems=not named)
        # "Sedation with midazolam" forbids no other sedative.
        if not (is_open_choice(act.term) and _is_narrowed(act.term, named))
    )


def _actions_named(found: Sequence[Step]) -> list[Step]:
    named = []
    is_acted_on = any(step.action and step.terms for step in found)
    for step, following in zip_longest(found, found[1:]):
        if following and _is_only_the_occasion(step, following):
            continue
        mentioned = tuple(step.clause.names("term", "named"))
        if step is found[0] and mentioned and not is_acted_on:  # "heparin exposure"
            step = replace(step, terms=mentioned, action=step.action or Stance.DO)
        if step.action is Stance.KEEP:  # a ban on continuing a drug is one on raising it too
            step = replace(step, action=Stance.DO)
        if step.action and (step.terms or step.clause.kinds & {"problem", "word"}):
            named.append(step)
    return named


def _is_only_the_occasion(step: Step, following: Step) -> bool:
    """ "CT with contrast" forbids the contrast, and "intubation with suxamethonium" the drug."""
    if following.clause.link != "with" or step.banned or step.action is not Stance.DO:
        return False
    procedures, means = ([_is_a_procedure(term) for term in s.terms] for s in (step, following))
    return any(procedures) and bool(means) and not any(means)


def _is_a_procedure(term: str) -> bool:
    return listed_in("tests", term) or term in ("intubation", *table("advice")["watched"])


def _first_list(found: Sequence[Step]) -> list[Step]:
    """The first treatment with those listed after it. What follows is a remark."""
    first = next((place for place, step in enumerate(found) if step.terms), len(found))
    listed = takewhile(lambda step: step.clause.link in _IN_A_LIST, found[first + 1 :])
    # "Extubation (FiO2 80%)" forbids no oxygen.
    members = [s for s in listed if s.clause.link in ("and", "or") or not s.clause.is_dosed]
    return [step for step in (*found[first : first + 1], *members) if step.terms]


def _acts(step: Step, stance: Stance | None, *, with_problems: bool) -> list[Act]:
    if stance is None:
        return []
    qualifiers = frozenset(token for token in step.qualifiers if token.group in _AXES)
    terms = [*step.terms, *(step.clause.names("problem") if with_problems else ())]
    words = tuple(dict.fromkeys([*terms, *step.clause.names("word")]))
    if not terms:
        return [Act(stance, "", words, qualifiers)] if words else []
    # To order a test and to check it are the same thing.
    is_ordered = stance is Stance.MEASURE and all(listed_in("tests", term) for term in terms)
    stance = Stance.DO if is_ordered else stance
    return [Act(stance, term, words, qualifiers, step.replaced_by) for term in terms]
