"""Reading a problem's name, and comparing two that the tables of terms cannot decide."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from statistics import fmean

import numpy as np

from icubench.models.interface import Vectors
from icubench.realicu.matching.phrases import LONGEST_PHRASE, Reading, read
from icubench.realicu.matching.vocabulary import listed_in, table

# The exclusions of a code's title say what else was not recorded, and deny nothing.
# "O/E" is "on examination".
_CODING_PHRASES = re.compile(
    r"\bwithout mention of.*|\bnot (?:elsewhere classified|otherwise specified)|\(s\)|\bo/e\b|"
    r"\b(?:unspecified as|not specified|not stated as|not having achieved)\b[^,]*",
    re.IGNORECASE,
)


@lru_cache(maxsize=100_000)
def read_problem(phrase: str) -> Reading:
    """Like `read`, in standard words. Only a problem is a claim, and no test or drug."""
    reading = read(_CODING_PHRASES.sub("", phrase[:LONGEST_PHRASE]))
    claims = tuple(claim for claim in reading.claims if listed_in("problems", claim.term))
    skipped = {qualifier.name for qualifier in reading.qualifiers if qualifier.group != "site"}
    skipped.update(table("diagnoses")["noise"])
    words, first_words = (_standard(w, skipped) for w in (reading.words, reading.first_words))
    return replace(reading, claims=claims, words=words, first_words=first_words)


def is_vague(reading: Reading) -> bool:
    """Whether only the words beside its term say what it is, as in "pain in the back"."""
    terms = {claim.term for claim in reading.claims}
    return len(reading.words) > 1 and terms <= set(table("diagnoses")["vague"])


def different_parts(a: Reading, b: Reading) -> tuple[str, str] | None:
    """A part of the body from each, if both name some and none lies within another."""
    ours, theirs = ([word for word in side.words if word in _regions()] for side in (a, b))
    overlap = any(x in _regions()[y] or y in _regions()[x] for x in ours for y in theirs)
    return (ours[0], theirs[0]) if ours and theirs and not overlap else None


def is_a_fragment(a: Reading, b: Reading) -> bool:
    """ "Trauma" is not kidney injury, nor "diabetes" diabetes insipidus."""
    part, whole = (b, a) if a.claims else (a, b)
    if part.claims or len(part.words) != 1:
        return False
    return any(part.words[0] in _standard([claim.term], set()) for claim in whole.claims)


def similarity(a: str, b: str, vectors: Mapping[str, Vectors]) -> float:
    """How alike two names are, as a cosine, given the embeddings of both and of their words.

    Each word has a cosine with its nearest word in the other name. All are 1 for a name that the
    other only adds to ("esophagitis", "erosive esophagitis"). The result is the mean of three: the
    average and the lowest of those cosines, for the name that does better, and that of the names.
    """
    ours, theirs = a.split(), b.split()
    only_ours, only_theirs = {*ours} - {*theirs}, {*theirs} - {*ours}
    if len(only_ours) == len(only_theirs) == 1:  # "fat embolism" and "air embolism"
        return float(vectors[only_ours.pop()] @ vectors[only_theirs.pop()])
    cosines = np.array([vectors[word] for word in ours]) @ np.array([vectors[w] for w in theirs]).T
    nearest = cosines.max(axis=1).tolist(), cosines.max(axis=0).tolist()
    average, lowest = max(map(fmean, nearest)), max(map(min, nearest))
    return fmean([average, lowest, vectors[a] @ vectors[b]])


def _standard(names: Sequence[str], skipped: set[str]) -> tuple[str, ...]:
    words = (word for name in names for word in name.split() if word not in skipped)
    return tuple(dict.fromkeys(_synonyms().get(word, word) for word in words))


@cache
def _regions() -> Mapping[str, set[str]]:
    """For each part of the body, itself and every region that it lies in."""
    body = table("diagnoses")["body"]
    regions = {part: {part} for region, parts in body.items() for part in (region, *parts)}
    for region, parts in body.items():  # a region comes before those within it
        for part in parts:
            regions[part] |= regions[region]
    return regions


@cache
def _synonyms() -> Mapping[str, str]:
    same = table("diagnoses")["same"]
    return {word: standard for standard, words in same.items() for word in words}
