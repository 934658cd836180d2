"""The strict matcher: clinical meaning decides where it is known, and embeddings do the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from icubench.core.files import digest, file_digest
from icubench.realicu.matching.cosine import CosineMatcher
from icubench.realicu.matching.diagnoses import (
    different_parts,
    is_a_fragment,
    is_vague,
    read_problem,
    similarity,
)
from icubench.realicu.matching.doses import wrong_amount
from icubench.realicu.matching.harm import harm
from icubench.realicu.matching.interface import Pair, Verdict, no, yes
from icubench.realicu.matching.phrases import (
    AGAINST,
    LONGEST_PHRASE,
    Claim,
    Reading,
    Stance,
    agree,
    differing,
    narrowest,
    read_action,
    wording,
)
from icubench.realicu.matching.vocabulary import initials, related, table
from icubench.records.drugs import drugs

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
        found = {pair: _by_meaning(pair) for pair in dict.fromkeys(pairs)}
        undecided = {pair: words for pair, words in found.items() if isinstance(words, list)}
        by_cosine = self._by_cosine(set(chain.from_iterable(undecided.values())))
        verdicts = {
            pair: min(by_cosine[words] for words in result) if isinstance(result, list) else result
            for pair, result in found.items()
        }
        return [verdicts[pair] for pair in pairs]

    def _by_cosine(self, pairs: set[Pair]) -> dict[Pair, Verdict]:
        problems = [pair for pair in pairs if pair.role == "problem"]
        others = [pair for pair in pairs if pair.role != "problem"]
        names = {name for a, b, _ in problems for name in (a, b)}
        vectors = self.cosine.vectors(names | {word for name in names for word in name.split()})
        verdicts = [self.cosine.verdict(similarity(a, b, vectors)) for a, b, _ in problems]
        return dict(zip(problems + others, verdicts + self.cosine.compare(others), strict=True))


def _by_meaning(pair: Pair) -> Verdict | list[Pair]:
    """The verdict or, where the tables cannot give one, the words for the encoder to compare."""
    if pair.role in ("red_flag", "warning"):
        return harm(pair)
    reader = read_problem if pair.role == "problem" else read_action
    predicted, reference = reader(pair.predicted), reader(pair.reference)
    if clash := _clash(predicted, reference):
        return no(clash)
    verdict = _by_terms(predicted, reference)
    if verdict and not verdict.matched:
        return verdict
    is_dosed = pair.role == "action" and Stance.STOP not in (predicted.stance, reference.stance)
    if is_dosed and (amounts := wrong_amount(pair.predicted, pair.reference)):
        return no(f"different amounts: {amounts[0].written} and {amounts[1].written}")
    if verdict:
        return verdict
    if _opposed(predicted.stance, reference.stance):
        return no(f"opposite: {predicted.stance} and {reference.stance}")
    for short, long in ((predicted, pair.reference), (reference, pair.predicted)):
        if len(short.words) == 1 and len(short.words[0]) >= 3 and short.words[0] == initials(long):
            return yes(f"{short.words[0]} is its abbreviation")
    if pair.role == "problem" and (parts := different_parts(predicted, reference)):
        return no(f"different sites: {parts[0]} and {parts[1]}")
    if pair.role == "problem" and is_a_fragment(predicted, reference):
        return no("only part of a name")
    if not pair.predicted.strip() or not pair.reference.strip():
        return no("blank")
    # The whole item must be alike, and so must its first claim alone.
    claimed = dict.fromkeys([predicted.words, predicted.first_words or predicted.words])
    return [_for_the_encoder(pair, words, reference.words) for words in claimed]


def _for_the_encoder(pair: Pair, predicted: Sequence[str], reference: Sequence[str]) -> Pair:
    if pair.role == "problem":
        ours, theirs = " ".join(predicted), " ".join(reference)
    else:
        ours, theirs = differing(predicted, reference)
    # A phrase of nothing but verbs and filler is compared as it was written.
    written = [phrase.strip()[:LONGEST_PHRASE] for phrase in (pair.predicted, pair.reference)]
    return Pair(ours or written[0], theirs or written[1], pair.role)


def _by_terms(predicted: Reading, reference: Reading) -> Verdict | None:
    if not predicted.claims or not reference.claims:
        return None
    if verdict := _hit(narrowest(predicted.claims), narrowest(reference.claims)):
        is_open = verdict.matched and is_vague(predicted) and is_vague(reference)
        return None if is_open else verdict
    if _in_context(predicted, reference) or _in_context(reference, predicted):
        return None
    return no(f"different: {predicted.claims[0].term} and {reference.claims[0].term}")


def _hit(predicted: Sequence[Claim], reference: Sequence[Claim]) -> Verdict | None:
    """Only the first thing named can hit, so that a list in one item collects nothing."""
    akin = [(a, b) for a in predicted for b in reference if related(a.term, b.term)]
    agreeing = [(a, b) for a, b in akin if agree(a.stance, b.stance)]
    agreed_predicted, agreed_reference = {a for a, _ in agreeing}, {b for _, b in agreeing}
    for a, b in akin:
        if a.term != predicted[0].term and (_is_a_precaution(a) or _is_a_precaution(b)):
            continue
        # Hedging ("start heparin, or stop it") earns nothing.
        if _opposed(a.stance, b.stance) and not (a in agreed_predicted and b in agreed_reference):
            return no(f"opposite: {wording(*a)} and {wording(*b)}")
    for a, b in agreeing:
        if a.term == predicted[0].term:  # with any of its verbs: "check and replace potassium"
            return yes(wording(*a), wording(*b))
    if agreeing:
        return no(f"{agreeing[0][0].term} is not the item's first claim")
    if akin:
        return no(f"different: {wording(*akin[0][0])} and {wording(*akin[0][1])}")
    return None


def _is_a_precaution(claim: Claim) -> bool:
    """ "Hold for SBP < 90" says when to pause a drug, and is no advice against a pressure goal."""
    return claim.stance is Stance.STOP and claim.term in table("advice")["watched"]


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
    return any(related(claim.term, term) for claim in a.claims for term in b.context)


def _opposed(a: Stance, b: Stance) -> bool:
    return (a in AGAINST) != (b in AGAINST)
