"""Choosing a matcher and its threshold."""

from typing import TYPE_CHECKING

from icubench.core.errors import InputError
from icubench.models.encoders import MINILM, PUBMEDBERT, WORDS, load_encoder
from icubench.realicu.matching.cosine import CosineMatcher
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.matching.strict import StrictMatcher

if TYPE_CHECKING:
    from icubench.runs.judge import Judge

JUDGE = "judge"
PAPER_THRESHOLD = 0.5
_CALIBRATED = {
    (PUBMEDBERT, False): PAPER_THRESHOLD,  # the paper's Table 8
    (MINILM, True): 0.6,  # on model-labelled pairs; see docs/matching.md
}
"""Thresholds by (encoder, strict)."""


def load_matcher(
    name: str | None, *, strict: bool, threshold: float | None = None, judge: "Judge | None" = None
) -> Matcher:
    """`name` is an embedding model (None for PubMedBERT), or "judge" to ask `judge`."""
    if name == JUDGE:
        from icubench.realicu.matching.judged import JudgedMatcher

        if judge is None:
            raise InputError("--matcher judge needs a model to ask. Name it with --judge.")
        return JudgedMatcher(judge)
    if threshold is not None and not 0 < threshold <= 1:
        raise InputError(f"--threshold is {threshold}. Give a cosine above 0 and at most 1.")

    name = name or PUBMEDBERT
    name = MINILM if MINILM.endswith(f"/{name}") else name
    calibrated = _CALIBRATED.get((name, strict))
    notes = []
    if name == WORDS:
        notes.append("Phrases were compared by word overlap, not by an embedding model.")
    elif name != PUBMEDBERT:
        notes.append(f"Phrases were embedded with {name}; the paper uses PubMedBERT.")
    if threshold is None and calibrated is None:
        notes.append(
            f"The threshold {PAPER_THRESHOLD} is uncalibrated for {name} under this protocol. "
            "Choose one with `icubench realicu calibrate`, and pass it as --threshold."
        )
    threshold = threshold or calibrated or PAPER_THRESHOLD
    cosine = CosineMatcher(load_encoder(name), threshold, tuple(notes))
    return StrictMatcher(cosine) if strict else cosine
