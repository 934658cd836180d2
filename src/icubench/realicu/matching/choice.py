"""Choosing a matcher and its threshold."""

from pathlib import Path
from typing import TYPE_CHECKING

from icubench.core.errors import InputError
from icubench.models.encoders import MINILM, PUBMEDBERT, WORDS, load_encoder
from icubench.realicu.matching.cosine import CosineMatcher
from icubench.realicu.matching.interface import JUDGE as JUDGE
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.matching.strict import StrictMatcher

if TYPE_CHECKING:
    from icubench.runs.judge import Judge

PAPER_THRESHOLD = 0.5
_CALIBRATED = {
    (PUBMEDBERT, False): PAPER_THRESHOLD,  # the paper's Table 8
    (MINILM, True): 0.6,  # on model-labelled pairs; see docs/matching.md
}
"""Thresholds by (encoder, strict)."""


def default_encoder(*, strict: bool) -> str:
    """The encoder with which the protocol's threshold was calibrated."""
    return MINILM if strict else PUBMEDBERT


def load_matcher(
    name: str | None,
    *,
    strict: bool,
    threshold: float | None = None,
    judge: "Judge | None" = None,
    run_folder: Path | None = None,
) -> Matcher:
    """`name` is an embedding model (None for the default), or "judge".

    A judge's verdicts are kept in `run_folder`, and read from there when `judge` is None.
    """
    if name == JUDGE:
        from icubench.realicu.matching.judged import JudgedMatcher

        if threshold is not None:
            raise InputError("A judge says yes or no, so it has no threshold. Drop --threshold.")
        return JudgedMatcher(judge, run_folder)
    if threshold is not None and not 0 < threshold <= 1:
        raise InputError(f"--threshold is {threshold}. Give a cosine above 0 and at most 1.")

    name = name or default_encoder(strict=strict)
    name = next((full for full in (MINILM, PUBMEDBERT) if full.endswith(f"/{name}")), name)
    calibrated = _CALIBRATED.get((name, strict))
    notes = []
    if name == WORDS:
        notes.append("Phrases were compared by word overlap, not by an embedding model.")
    elif name != PUBMEDBERT and not strict:
        notes.append(f"Phrases were embedded with {name}; the paper uses PubMedBERT.")
    if threshold is None and calibrated is None:
        notes.append(
            f"The threshold {PAPER_THRESHOLD} is uncalibrated for {name} under this protocol. "
            "Choose one with `icubench realicu calibrate`, and pass it as --threshold."
        )
    threshold = threshold or calibrated or PAPER_THRESHOLD
    cosine = CosineMatcher(load_encoder(name), threshold, tuple(notes))
    return StrictMatcher(cosine) if strict else cosine


def matcher_flags(matcher: Matcher) -> dict[str, str]:
    """The flags that choose this matcher again."""
    if matcher.choice == JUDGE:
        return {"--matcher": JUDGE}
    return {"--matcher": matcher.choice, "--threshold": str(matcher.threshold)}


def check_judge_matches(has_judge: bool, matcher: str | None) -> None:
    """For work in which deciding matches is all that a judge could do."""
    if has_judge and matcher != JUDGE:
        raise InputError(
            "--judge has nothing to do here unless it decides the matches. "
            "Give --matcher judge, or leave out --judge."
        )
