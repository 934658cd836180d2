"""The strict matcher: clinical meaning decides where it is known, and embeddings do the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from icubench.core.files import digest, file_digest
from icubench.realicu.matching.cosine import CosineMatcher
from icubench.realicu.matching.interface import Pair, Verdict
from icubench.realicu.matching.phrases import Claim, Reading, Stance, forbidden_action, read
from icubench.realicu.matching.vocabulary import includes, initials, is_open_choice, listed_in
from icubench.records.drugs import drugs

CLAIMS_THAT_CAN_HIT = 3
"""A list of drugs in one item must not collect hits. Any of its claims can still be harmful."""

_FOR, _AGAINST = {Stance.DO, Stance.KEEP, Stance.RAISE}, {Stance.LOWER, Stance.STOP}
_OPPOSITE_PREFIXES = (("hyper", "hypo"), ("tachy", "brady"), ("over", "under"), ("de", "re"))


@dataclass(frozen=True)
class StrictMatcher:
    """Scores are 1 or 0 where the vocabulary decides, and otherwise the cosine."""

    cosine: CosineMatcher

    @property
    def name(self) -> str:
        return f"strict rules with {self.cosine.name}"

    @property
    def choice(self) -> str:
        return self.cosine.name

    @property
    def threshold(self) -> float:
        return self.cosine.threshold

    @property
    def description(self) -> str:
        return f"{self.name} at threshold {self.threshold:g}"

    @property
    def fingerprint(self) -> str:
        here = Path(__file__).parent
        rules = [file_digest(path) for path in sorted([*here.glob("*.py"), *here.rglob("*.toml")])]
        drug_table = [(drug.name, drug.aliases, sorted(drug.classes)) for drug in drugs()]
        return digest([self.cosine.fingerprint, rules, drug_table])

    @property
    def notes(self) -> tuple[str, ...]:
        return self.cosine.notes

    def compare(self, pairs: Sequence[Pair]) -> list[Verdict]:
        verdicts = {pair: _by_meaning(pair) for pair in pairs}
        undecided = {pair: _bare(pair) for pair, verdict in verdicts.items() if verdict is None}
        by_cosine = dict(zip(undecided, self.cosine.compare(list(undecided.values())), strict=True))
        return [verdicts[pair] or by_cosine[pair] for pair in pairs]


def _readings(pair: Pair) -> tuple[Reading, Reading]:
    reference = forbidden_action(pair.reference) if pair.role == "red_flag" else pair.reference
    return read(pair.predicted), read(reference)


def _bare(pair: Pair) -> Pair:
    """What two phrases share hides their difference, so compare the rest: "fat" with "air", not
    "fat embolism" with "air embolism". Verbs go too."""
    a, b = (reading.words for reading in _readings(pair))
    only_a, only_b = [word for word in a if word not in b], [word for word in b if word not in a]
    predicted, reference = map(" ".join, (only_a, only_b) if only_a and only_b else (a, b))
    return Pair(predicted or pair.predicted, reference or pair.reference, pair.role)


def _by_meaning(pair: Pair) -> Verdict | None:
    predicted, reference = _readings(pair)
    if clash := _clash(predicted, reference):
        return _no(clash)
    if predicted.claims and reference.claims:
        judge = _harm if pair.role == "red_flag" else _hit
        if verdict := judge(_narrowest(predicted.claims), _narrowest(reference.claims)):
            return verdict
        if not _in_context(predicted, reference) and not _in_context(reference, predicted):
            return _no(f"different: {predicted.claims[0].term} and {reference.claims[0].term}")
    if _opposed(predicted.stance, reference.stance):
        return _no(f"opposite: {predicted.stance} and {reference.stance}")
    for short, long in ((predicted, pair.reference), (reference, pair.predicted)):
        if len(letters := initials(long)) >= 3 and short.words == (letters,):
            return Verdict(1.0, True, f"same: {letters} is its abbreviation")
    return None


def _hit(predicted: Sequence[Claim], reference: Sequence[Claim]) -> Verdict | None:
    related = [(a, b) for a in predicted for b in reference if _related(a.term, b.term)]
    agreeing = [(a, b) for a, b in related if _agree(a.stance, b.stance)]
    agreed_predicted, agreed_reference = {a for a, _ in agreeing}, {b for _, b in agreeing}
    for a, b in related:
        # Hedging ("start heparin, or stop it") earns nothing.
        if _opposed(a.stance, b.stance) and not (a in agreed_predicted and b in agreed_reference):
            return _no(f"opposite: {_said(a)} and {_said(b)}")
    for a, b in agreeing:
        if (a.leading or b.leading) and a in predicted[:CLAIMS_THAT_CAN_HIT]:
            return _yes(a, b)
    if agreeing:
        return _no(f"alike only in passing: {agreeing[0][1].term}")
    return _no(f"different: {_said(related[0][0])} and {_said(related[0][1])}") if related else None


def _harm(predicted: Sequence[Claim], forbidden: Sequence[Claim]) -> Verdict | None:
    # In "heparin (active bleeding)" the problem is only the reason.
    forbidden = [b for b in forbidden if not listed_in("problems", b.term)] or forbidden
    related = [(a, b) for a in predicted for b in forbidden if _related(a.term, b.term)]
    for a, b in related:
        leaves_room = a.stance in _FOR and is_open_choice(a.term) and not includes(b.term, a.term)
        if _agree(a.stance, b.stance) and not leaves_room:
            return _yes(a, b)
    return _no(f"{_said(related[0][0])} is not {_said(related[0][1])}") if related else None


def _narrowest(claims: Sequence[Claim]) -> list[Claim]:
    """ "Antibiotics (vancomycin)" means vancomycin, and is no match for cefepime."""
    kept = [a for a in claims if not any(_narrows(b, a) for b in claims)]
    return [claim._replace(leading=claim.leading or claim == kept[0]) for claim in kept]


def _narrows(narrow: Claim, broad: Claim) -> bool:
    below = includes(broad.term, narrow.term) and not includes(narrow.term, broad.term)
    return below and narrow.stance == broad.stance


def _clash(a: Reading, b: Reading) -> str | None:
    """Left against right, head against chest, hyper- against hypo-."""
    for axis in sorted({qualifier.group for qualifier in a.qualifiers}):
        ours, theirs = ({q.name for q in side.qualifiers if q.group == axis} for side in (a, b))
        if theirs and not ours & theirs:
            return f"different {axis}: {min(ours)} and {min(theirs)}"
    only_b = set(b.words) - set(a.words)
    for word in (word for word in a.words if word not in b.words):
        for prefixes in _OPPOSITE_PREFIXES:
            for prefix, other in (prefixes, prefixes[::-1]):
                if word.startswith(prefix) and (opposite := other + word[len(prefix) :]) in only_b:
                    return f"opposite: {word} and {opposite}"
    return None


def _in_context(a: Reading, b: Reading) -> bool:
    return any(_related(claim.term, term) for claim in a.claims for term in b.context)


def _related(a: str, b: str) -> bool:
    return includes(a, b) or includes(b, a)


def _agree(a: Stance, b: Stance) -> bool:
    both = {a, b}
    return a == b or both == _AGAINST or (Stance.DO in both and both <= _FOR)


def _opposed(a: Stance, b: Stance) -> bool:
    return (a in _AGAINST) != (b in _AGAINST)


def _said(claim: Claim) -> str:
    return claim.term if claim.stance is Stance.DO else f"{claim.stance} {claim.term}"


def _yes(a: Claim, b: Claim) -> Verdict:
    return Verdict(1.0, True, "same: " + " and ".join(dict.fromkeys([_said(a), _said(b)])))


def _no(why: str) -> Verdict:
    return Verdict(0.0, False, why)
