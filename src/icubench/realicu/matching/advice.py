"""What advice says to do with each thing that it names.

A treatment that is named counts as advised, unless something says otherwise: a verb or a negation
that governs it, a judgement against it, or a sign that it is history or a circumstance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from icubench.realicu.matching.clauses import ASIDES, FOR_IT, VERBS, Clause, clauses
from icubench.realicu.matching.phrases import AGAINST, Stance
from icubench.realicu.matching.verbs import (
    action_of,
    are_measured,
    asks_for_a_level,
    has_no_object,
    is_history,
    is_negated,
    is_replaced,
    verbs_among,
)
from icubench.realicu.matching.vocabulary import Token, includes, listed_in, table

_REACH = 12  # clauses: how far a verb is looked for, which keeps a runaway reply quick to read
_NEGATED = {
    Stance.DO: Stance.STOP,
    Stance.KEEP: Stance.STOP,
    Stance.STOP: Stance.KEEP,
    Stance.LOWER: Stance.KEEP,
}


@dataclass(frozen=True)
class Step:
    """One clause. "Do not stop heparin" is the action `stop`, banned, with the term `heparin`."""

    clause: Clause
    terms: tuple[str, ...]  # treatments and tests
    action: Stance | None  # None where they are only mentioned
    banned: bool = False
    assumed: bool = False  # no verb says so: the terms are advised because they are named
    replaced_by: tuple[str, ...] = ()

    @property
    def stance(self) -> Stance | None:
        """What comes of the action and the ban together. "Do not increase it" advises nothing."""
        return _NEGATED.get(self.action) if self.banned and self.action else self.action

    @property
    def qualifiers(self) -> list[Token]:
        return [token for token in self.clause.tokens if token.kind == "qualifier"]


@lru_cache(maxsize=100_000)
def steps(advice: str) -> tuple[Step, ...]:
    """Read each clause in turn. A later one may overrule what was only assumed of an earlier."""
    found, read = clauses(advice), list[Step]()
    for place, clause in enumerate(found):
        earlier, ahead = read[-_REACH:], found[place + 1 : place + _REACH]
        step = _step(clause, earlier, ahead)
        if has_no_object(clause) and _is_main(clause) and not step.assumed:
            earlier, step = _given_an_object(step, earlier, ahead)
        elif step.terms and step.action and not verbs_among(clause.cues_around()[0]):
            earlier = _sharing_a_predicate(step, earlier)
        if not step.banned and _is_put_off(earlier, ahead):
            step = replace(step, action=None)
        read[-_REACH:] = [*earlier, step]
    return tuple(read)


def _step(clause: Clause, earlier: Sequence[Step], ahead: Sequence[Clause]) -> Step:
    terms = tuple(clause.names("term"))
    governor = _governor(clause, earlier)
    if clause.link in ASIDES or is_history(clause):
        return Step(clause, terms, None)
    before, after = clause.cues_around()
    # "Anything except heparin" leaves it out; "hold all except heparin" does not.
    is_left_out = clause.link == "except" and not (governor and governor.stance in AGAINST)
    if clause.link == "without" or is_left_out:
        before = ["stop", *(cue for cue in before if cue != "raise")]  # "rather than more fluid"
    if is_replaced(clause, ahead):
        return Step(clause, terms, Stance.STOP, replaced_by=tuple(ahead[0].names("term")))
    if asks_for_a_level(clause):
        return Step(clause, terms, Stance.MEASURE)
    if verbs_among([*before, *after]):
        banned = is_negated(before) or is_negated(after)
        if clause.link == "or" and governor and governor.banned:  # "do not give A or start B"
            banned = True
        step = Step(clause, terms, action_of(before, after), banned)
        is_a_goal = clause.link in ("to", "for") and governor and governor.terms
        # "Give fluid to reduce the pressors" does not say to reduce them.
        return replace(step, action=None) if is_a_goal and step.action is Stance.LOWER else step
    if earlier and _continues_an_aside(clause, earlier[-1]):
        return Step(clause, terms, None)
    if governor and _shares_the_verb(clause, governor, earlier[-1].clause, ahead):
        return replace(governor, clause=clause, terms=terms)
    return Step(clause, terms, Stance.DO, assumed=True)


def _is_main(clause: Clause) -> bool:
    return clause.link not in ASIDES and clause.link not in ("to", "for", "without")


def _governor(clause: Clause, earlier: Sequence[Step]) -> Step | None:
    """The latest clause of this sentence whose verb could reach `clause`."""
    if clause.link == "sentence":
        return None
    for step in reversed(earlier):
        is_out_of_reach = step.clause.bracketed and not clause.bracketed
        is_a_remark = not step.terms and (not _is_main(step.clause) or step.clause.bracketed)
        is_left_out = step.clause.link == "without" and clause.link != "or"
        is_passed_over = is_out_of_reach or is_a_remark or is_left_out
        if step.clause.tokens and step.clause.link not in ASIDES and not is_passed_over:
            return step
        if step.clause.link == "sentence":
            break
    return None


def _is_listed(clause: Clause, ahead: Sequence[Clause]) -> bool:
    """Whether it goes on a list that "and" or "or" closes. A bare comma may start a new order."""
    for member in (clause, *ahead):
        if member.link != "comma" or (
            member is not clause and verbs_among(member.cues_around()[0])
        ):
            return member.link in ("and", "or") and not verbs_among(member.cues_around()[0])
    return False


def _continues_an_aside(clause: Clause, previous: Step) -> bool:
    """ "Despite fluids and norepinephrine", or "naloxone for opioids"."""
    if not previous.terms or clause.is_dosed or previous.replaced_by:
        return False
    if clause.link == "for":
        is_a_referral = all(listed_in("tests", term) for term in previous.terms)
        return previous.action is Stance.MEASURE or not is_a_referral
    return previous.action is None and clause.link in ("and", "or", "example")


def _shares_the_verb(
    clause: Clause, governor: Step, previous: Clause, ahead: Sequence[Clause]
) -> bool:
    """Whether a clause without a verb takes that of `governor`, as in "hold A and B"."""
    terms, link = clause.names("term"), clause.link
    if clause.is_dosed and not governor.clause.is_dosed and link not in ("or", "example"):
        return False
    stands_alone = any(term in table("advice")["with_their_verb"] for term in governor.terms)
    before, after = map(verbs_among, governor.clause.cues_around())
    if (stands_alone and not governor.banned) or (after and not before and link != "open"):
        return False  # "NPO and fluids", "fluid restriction and diuretics"
    if governor.action is Stance.MEASURE and terms and not are_measured(clause):
        return link in ("or", "example")
    is_a_kind = any(includes(broad, term) for broad in governor.terms for term in terms)
    if link == "example" or (is_a_kind and link in ("with", "colon", "dash", "open")):
        return True
    if link in ("colon", "dash", "open"):  # "avoid: A", "hold the offending drugs (A)"
        is_a_lone_verb = link == "colon" and has_no_object(governor.clause)
        is_a_heading = is_a_lone_verb or "placeholder" in governor.clause.kinds
        return is_a_heading and not governor.terms and "problem" not in previous.kinds
    if _is_listed(clause, ahead):
        return not ("not" in governor.clause.cues and not governor.terms and link != "or")
    has_a_purpose = bool(ahead) and ahead[0].link == "for" and ahead[0].has_subject
    lists_loosely = governor.banned or governor.action in (Stance.STOP, Stance.MEASURE)
    follows_a_member = bool(governor.terms) or not (before or after)
    says_more = has_a_purpose or (bool(terms) and clause.tokens[-1].kind == "word")
    return link == "comma" and lists_loosely and follows_a_member and not says_more


def _given_an_object(
    verb: Step, earlier: list[Step], ahead: Sequence[Clause]
) -> tuple[list[Step], Step]:
    """A lone verb acts on what follows ("check and replace K") or precedes ("Heparin: hold")."""
    following = ahead[0] if ahead else Clause("sentence")
    has_a_second_verb = following.link in ("and", "or") and bool(following.cues & VERBS)
    if has_a_second_verb and "term" in following.kinds and not (earlier and earlier[-1].terms):
        return earlier, replace(verb, terms=tuple(following.names("term")))
    if following.link in ("colon", "to") and "term" in following.kinds:
        return earlier, verb
    if verb.clause.cues == {"not"} and following.link in ("in", "on"):
        return earlier, verb  # "lorazepam; not in pain"
    is_conditional = following.link in ("if", "once")
    for place, step in reversed(list(enumerate(earlier))):
        lacks = [table("advice")["replaced"].get(name) for name in step.clause.names("problem")]
        if any(lacks) and verb.clause.cues & FOR_IT:
            return earlier, replace(verb, terms=tuple(filter(None, lacks)))
        if not step.terms or _is_only_a_reading(step):
            continue
        if step.action not in (None, Stance.MEASURE):
            # "Metoprolol 25 mg, hold for bradycardia" gives it.
            has_a_limit = step.clause.is_dosed and following.link in ("for", "reason", "on", "in")
            if is_conditional or has_a_limit or verb.action is Stance.MEASURE:
                return earlier, verb
        # "I would give heparin, but not now."
        takes_it_back = verb.clause.link == "but" and verb.banned and not verb.clause.cues & VERBS
        # "Furosemide, then stop" and "furosemide, though it may worsen the AKI" give it.
        comes_after = verb.clause.link in ("then", "and", "or")
        is_a_concession = verb.clause.link == "but" and verb.clause.has_subject
        if (step.assumed or takes_it_back) and not (comes_after or is_a_concession):
            overruled = replace(step, action=None, assumed=False)
            before = _sharing_a_predicate(replace(verb, clause=step.clause), earlier[:place])
            earlier = [*before, overruled, *earlier[place + 1 :]]
        elif verb.banned and not verb.clause.cues & (VERBS - {"do"}) and step.action:
            return earlier, verb  # "stop heparin: unsafe" only gives the reason
        return earlier, replace(verb, terms=step.terms)
    return earlier, verb


def _is_only_a_reading(step: Step) -> bool:
    """The second clause of "on norepinephrine, MAP 80; stop it"."""
    watched, has_no_verb = table("advice")["watched"], not step.clause.cues & VERBS
    return has_no_verb and all(term in watched for term in step.terms)


def _sharing_a_predicate(last: Step, earlier: list[Step]) -> list[Step]:
    """ "A, B and C should be held" holds all three."""
    shared, link = list(earlier), last.clause.link
    if not (last.banned or last.action in (Stance.STOP, None)):  # "diuretics and fluid restriction"
        return shared
    is_listed = link in ("and", "or") or last.clause.bracketed or link == "example"
    for place, step in reversed(list(enumerate(earlier))):
        joins = link in ("and", "or", "comma", "open", "close", "example")
        if not ((is_listed or link == "close") and joins and step.assumed) or step.clause.is_dosed:
            break
        shared[place] = replace(step, action=last.action, banned=last.banned, assumed=False)
        link, is_listed = step.clause.link, True
    return shared


def _is_put_off(earlier: Sequence[Step], ahead: Sequence[Clause]) -> bool:
    """ "Restart heparin once the bleeding has stopped" advises nothing for now."""
    opening = [step.clause for step in earlier[-2:]]
    neighbours = list(ahead[:1])
    if len(opening) == 2 and opening[0].link == "sentence" and not opening[0].tokens:
        neighbours.append(opening[1])
    return any(
        clause.link == "only_once"
        or (clause.link == "once" and bool(clause.cues & {"outcome", "stop", "verdict"}))
        for clause in neighbours
    )
