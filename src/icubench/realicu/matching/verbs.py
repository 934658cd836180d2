"""What the verbs of a single clause of advice say."""

import re
from collections.abc import Sequence

from icubench.realicu.matching.clauses import NEGATIONS, VERBS, Clause
from icubench.realicu.matching.phrases import Stance
from icubench.realicu.matching.vocabulary import Token, table

_PARTICLES = {"off": Stance.STOP, "down": Stance.LOWER, "up": Stance.RAISE}
_VALUE = re.compile(r"\d\.\d")  # "potassium 5.3"; doses are whole numbers
_DIRECTIONS = ("stop", "lower", "raise")


def verbs_among(cues: Sequence[str]) -> list[str]:
    return [cue for cue in cues if cue in VERBS or cue in NEGATIONS or cue in _PARTICLES]


def is_negated(cues: Sequence[str]) -> bool:
    """ "Not contraindicated" and "no reason not to" cancel out."""
    is_opposed = "avoid" in cues or "verdict" in cues
    return is_opposed != (cues.count("not") % 2 == 1)


def action_of(before: Sequence[str], after: Sequence[str]) -> Stance:
    """What the cues before and after a treatment do to it, leaving negations aside."""
    cues = [*before, *after]
    verbs = [cue for cue in cues if cue in VERBS]
    if verbs[:1] == ["measure"] or verbs[:2] == ["keep", "measure"]:  # "assess for extubation"
        return Stance.MEASURE
    directions = [cue for cue in cues if cue in _DIRECTIONS]
    stops_a_change = directions[:1] == ["stop"] or "stop" in after
    if stops_a_change and len(directions) > 1:  # "stop weaning", "extubation should be delayed"
        return Stance.KEEP
    if "off" in cues and "raise" not in directions:
        return Stance.STOP
    if directions:  # a direction outranks a plain verb: "continue weaning" lowers
        return Stance(directions[0])
    particles = [_PARTICLES[cue] for cue in cues if cue in _PARTICLES]
    return particles[0] if particles else Stance.KEEP if "keep" in cues else Stance.DO


def is_history(clause: Clause) -> bool:
    """ "Heparin was stopped" is history; "restart the previous heparin" is not."""
    before, after = clause.cues_around()
    if "past" not in clause.cues or clause.cues & {"avoid", "verdict"} or after[:1] == ["not"]:
        return False
    opening = [cue for cue in before if cue == "past" or cue in VERBS | NEGATIONS]
    return opening[:1] in ([], ["past"])


def is_replaced(clause: Clause, ahead: Sequence[Clause]) -> bool:
    """The first treatment of "switch A to B" and "replace A with B"."""
    if "term" not in clause.kinds or not ahead or clause.cues & NEGATIONS:
        return False
    following = ahead[0]
    if "switch" in clause.cues and following.link in ("to", "for"):
        return bool(following.kinds & {"term", "word"})
    swaps = "replace" in clause.cues and following.link == "with" and "term" in following.kinds
    return swaps and not are_measured(clause)


def asks_for_a_level(clause: Clause) -> bool:
    """ "Get a digoxin level", "repeat potassium" and "potassium is 5.3" give nothing."""
    if clause.cues & {"replace", "raise", "lower"}:
        return False
    if "level" in clause.cues:
        return True
    is_described = "outcome" in clause.cues or any(t.group == "level" for t in clause.tokens)
    is_a_test = "order" in clause.cues or (is_described and "do" not in clause.cues)
    has_a_value = not clause.cues and any(_VALUE.fullmatch(n) for n in clause.names("number"))
    return are_measured(clause) and (has_a_value or (is_a_test and not clause.is_dosed))


def are_measured(clause: Clause) -> bool:
    """Whether a laboratory reports every treatment in it, as it does potassium."""
    terms = clause.names("term")
    return bool(terms) and all(term in table("advice")["measured"] for term in terms)


def has_no_object(clause: Clause) -> bool:
    if clause.tokens[:1] == [Token("cue", "verdict")] and "term" not in clause.kinds:
        return True  # "would worsen the bleeding"
    return not clause.has_subject and "word" not in clause.kinds
