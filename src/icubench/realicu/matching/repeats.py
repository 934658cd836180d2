"""Which items of a list only say again, in other words, what another item says.

A broad item matches every reference that is a kind of it. Paired one to one, "give antibiotics" and
"start antibiotics" would collect two different antibiotics.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations
from math import inf
from typing import NamedTuple

from icubench.realicu.matching.diagnoses import is_vague, read_problem
from icubench.realicu.matching.harm import forbidden_acts
from icubench.realicu.matching.interface import Role
from icubench.realicu.matching.phrases import LONGEST_PHRASE, narrowest, read_action
from icubench.realicu.matching.vocabulary import broader, related

# Ways to give one thing that are decisions of their own. The tables read past these words.
_FORMS = re.compile(
    r"\b(?:(?P<at_once>bolus(?:es)?|push|load(?:ing)?)"
    r"|(?P<running>infusion|drip|gtt|maintenance)"
    r"|(?P<basal>basal|long.acting|glargine|lantus|nph)"
    r"|(?P<correction>sliding.scale|correctional|lispro|humalog|aspart|novolog))\b"
)


class _Subject(NamedTuple):
    terms: tuple[str, ...]  # a prediction hits by the first; none if the tables do not know it
    words: frozenset[str]


class _Nearness(NamedTuple):
    """Of an item to a reference that it matches. Greater is nearer."""

    is_quoted: bool
    level: float  # 0 for the same term, and less for each class that only one of them is in
    shares_a_form: bool
    shared_words: int


def repeats(
    predicted: Sequence[str],
    references: Sequence[str],
    role: Role,
    matches: Sequence[Sequence[int]],
) -> set[int]:
    """The positions of the repeats. `matches` gives those of each item's references.

    An item is a repeat if another about the same thing is as near to each of its references. So
    "sepsis" and "septic shock" both count only where the references tell them apart.
    """
    found: set[int] = set()
    matching = [p for p, matched in enumerate(matches) if matched]
    for p, other in permutations(reversed(matching), 2):  # of equals, the first stays
        if other in found or len(matches[other]) < 2 or not {*matches[p]} <= {*matches[other]}:
            continue
        ours, theirs = (
            {r: _nearness(predicted[item], references[r], role) for r in matches[item]}
            for item in (p, other)
        )
        is_outdone = all(theirs[r] >= nearness for r, nearness in ours.items())
        subjects = _subject(predicted[p], role), _subject(predicted[other], role)
        if is_outdone and _are_alike(*subjects, match_the_same=len(ours) == len(theirs)):
            found.add(p)
    return found


def _are_alike(a: _Subject, b: _Subject, *, match_the_same: bool) -> bool:
    if a.terms and b.terms:
        return related(a.terms[0], b.terms[0])
    return match_the_same or a.words <= b.words or b.words <= a.words


@lru_cache(maxsize=100_000)
def _nearness(item: str, reference: str, role: Role) -> _Nearness:
    ours, theirs = _subject(item, role), _subject(reference, role)
    apart = [
        len(broader(a) ^ broader(b)) for a in ours.terms[:1] for b in theirs.terms if related(a, b)
    ]
    level = -min(apart, default=inf)
    # A word that "antibiotic cover" shares with "vancomycin cover" does not name the drug.
    shared = 0 if apart and level else len(ours.words & theirs.words)
    shares_a_form = not _forms(item).isdisjoint(_forms(reference))
    return _Nearness(item.lower() == reference.lower(), level, shares_a_form, shared)


def _forms(phrase: str) -> set[str | None]:
    return {form.lastgroup for form in _FORMS.finditer(phrase[:LONGEST_PHRASE].lower())}


@lru_cache(maxsize=100_000)
def _subject(phrase: str, role: Role) -> _Subject:
    if role in ("red_flag", "warning"):
        acts = forbidden_acts(phrase)
        words = frozenset(word for act in acts for word in act.words)
        return _Subject(tuple(act.term for act in acts if act.term), words)
    reading = read_problem(phrase) if role == "problem" else read_action(phrase)
    terms = () if is_vague(reading) else tuple(claim.term for claim in narrowest(reading.claims))
    return _Subject(terms, frozenset(reading.words))
